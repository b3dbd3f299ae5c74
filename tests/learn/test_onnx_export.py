"""The exported file, read with ONNX Runtime alone, against the torch networks that it came from."""

import json

import numpy as np
import onnx
import onnxruntime
import pytest
import torch
from training_cases import config, trainer

from sim2real.learn.export import export_policy
from sim2real.shipped import asset

# The Microduck's mirror, as Pollen Robotics' trainer has it.
SOURCE, SIGN = np.r_[9:14, 5:9, 0:5], np.r_[[-1] * 5, 1, 1, [-1] * 7]
OBS_SOURCE = np.r_[0:6, 6 + SOURCE, 20 + SOURCE, 34 + SOURCE, 48:61]
OBS_SIGN = np.r_[-1, 1, -1, 1, -1, 1, SIGN, SIGN, SIGN, 1, -1, -1, 1, 1, -1, -1, 1, -1, 1, -1, 1, -1]


def exported(**changes):
    """With every weight, bias included, far from its start."""
    changes = {"algorithm.weight_averaging": 0.0, "randomization.daemon_share": 0.0, "task.action_scale": 0.7} | changes
    learner = trainer(changes=changes)
    with torch.no_grad():
        for weight in learner.ppo.actor.mlp.parameters():
            weight += torch.randn_like(weight) * 0.05
    learner.iterate()
    return learner, export_policy(learner.networks())


@pytest.fixture(scope="module")
def default():
    return exported()


def act(content, obs):
    return onnxruntime.InferenceSession(content).run(["actions"], {"obs": np.float32(obs)})[0]


def observations(count=200):
    obs = np.random.default_rng(0).normal(size=(count, 61)) * np.geomspace(0.01, 3, count)[:, None]
    obs[:, 5] = -0.9 - np.abs(obs[:, 5])  # The robot is not down.
    return obs


def test_a_walker_that_is_down_leaves_its_joints_nearly_where_they_are_unless_it_gets_up(default):
    obs = observations().clip(-0.3, 0.3)
    obs[:, 5] = np.linspace(-0.81, 1, len(obs))
    np.testing.assert_allclose(act(default[1], obs) * 0.7, 0.8 * obs[:, 6:20], atol=1e-6)
    assert not config("task=velstand").task.rests_when_down()


@pytest.mark.parametrize("changes", [{}, {"algorithm.symmetric": False, "algorithm.actor_hidden": [33, 17, 9]}])
def test_it_equals_torch_with_the_clip_inside(changes):
    learner, content = exported(**changes, **{"task.action_clip": 1.5, "task.limit_targets": True})
    with torch.no_grad():
        encoded = learner.ppo.encoders["actor"](torch.tensor(observations(), dtype=torch.float32))
        expected = learner.ppo.actor({"actor": encoded}).numpy()
    clip, robot = learner.config.task.action_clip, learner.env.sim.robot
    stops = (robot.model.jnt_range[robot.joint_ids(robot.joints)].T - robot.home) / 0.7
    assert 0 < (abs(expected) > clip).mean() < 0.8
    np.testing.assert_allclose(act(content, observations()), expected.clip(-clip, clip).clip(*stops), atol=5e-5)


def test_it_is_one_file_that_the_robot_can_load_and_names_no_local_path(default):
    model = onnx.load_from_string(content := default[1])
    ends = [*model.graph.input, *model.graph.output]
    shapes = {end.name: [d.dim_param or d.dim_value for d in end.type.tensor_type.shape.dim] for end in ends}
    assert shapes == {"obs": ["batch", 61], "actions": ["batch", 14]}
    assert model.ir_version <= 10 and [opset.version for opset in model.opset_import] == [18]
    assert not any(tensor.external_data for tensor in model.graph.initializer)
    assert str(asset().parent).encode() not in content


def test_targets_rebuilt_from_the_file_alone_match_training(default):
    learner, content = default
    env, metadata = learner.env, onnxruntime.InferenceSession(content).get_modelmeta().custom_metadata_map
    home = np.array(metadata["default_joint_pos"].split(","), float)
    assert home.tolist() == env.sim.robot.home.tolist()  # Not rounded.
    assert tuple(metadata["joint_names"].split(",")) == env.sim.robot.joints
    obs = env.get_observations()["actor"]
    with torch.no_grad():
        env.step(learner.ppo.actor({"actor": learner.ppo.encoders["actor"](obs)}))
    targets = home + float(metadata["action_scale"]) * act(content, obs.numpy())
    np.testing.assert_allclose(targets, env.sim.actuators.signals.command.numpy(), atol=1e-5, rtol=0)


def test_it_records_the_servos_and_the_voltages_that_it_was_trained_on(default):
    metadata = onnxruntime.InferenceSession(default[1]).get_modelmeta().custom_metadata_map
    training = json.loads(metadata["sim2real"])["training"]
    assert training["actuator"]["params"] == json.loads(asset("servos", "xl330", "m6.json").read_text())
    assert training["randomization"]["vin_range"] == list(default[0].config.randomization.vin_range)


def test_a_mirrored_observation_gives_the_mirrored_action(default):
    obs = observations()
    mirrored = act(default[1], obs[:, OBS_SOURCE] * OBS_SIGN)
    np.testing.assert_allclose(mirrored, act(default[1], obs)[:, SOURCE] * SIGN, atol=5e-5)


def test_commands_that_training_never_drew_do_no_more_than_those_that_it_did(default):
    learner, content = default
    _, highest = learner.config.task.commands.twist_limits()
    beyond, edge, inside = (observations(8) * 0.1 - (np.arange(61) == 5) for _ in range(3))
    beyond[:, 48:51], edge[:, 48:51], inside[:, 48:51] = 5 * highest, highest, 0.9 * highest
    beyond[:, 55:] = 1.0
    np.testing.assert_allclose(act(content, beyond), act(content, edge), atol=1e-6)
    assert abs(act(content, inside) - act(content, edge)).max() > 1e-3
