"""Targets stay within the ranges of the model's own file, wherever a policy runs."""

import xml.etree.ElementTree as ET
from pathlib import Path

import numpy as np
import onnx
import pytest
import torch
from foreign_policies import mjlab_metadata, with_metadata
from made_policies import linear_policy, with_role
from training_cases import trainer

from sim2real.errors import InputError
from sim2real.evaluate.foreign import on_robot
from sim2real.interface import Readings
from sim2real.learn.export import export_policy
from sim2real.robot import Robot, RobotConfig
from sim2real.runtime import ControlLoop, Policy
from sim2real.runtime.graph import limit_actions
from sim2real.shipped import asset

WRITTEN = ET.parse(asset("robots", "microduck", "microduck.xml")).iter("joint")
LOW, HIGH = np.array([joint.get("range").split() for joint in WRITTEN if joint.get("name")], float).T
ROUNDING = 1e-6
STORED = Path(__file__).parents[1] / "stored"


def wild(count=200, voltage=6.0):
    """Robots in any pose within the ranges, at any tilt, on a battery at which the daemon scales actions up."""
    rng = np.random.default_rng(0)
    gyro_b, gravity_b, joint_vel = (rng.normal(size=(count, size)) for size in (3, 3, 14))
    return Readings(gyro_b, gravity_b, rng.uniform(LOW, HIGH, (count, 14)), joint_vel, np.full((count, 1), voltage))


def beyond(targets):
    return np.maximum(targets - HIGH, LOW - targets)


@pytest.mark.parametrize("name", ["ground_pick", "foreign", STORED / "format_1"])
def test_the_loop_limits_every_policy_without_overreach_on_both_chains(name):
    if name == "foreign":
        policy = Policy(linear_policy(np.ones((61, 14))), name)
        policy = on_robot(policy, Robot(RobotConfig(path="microduck/microduck.xml")))
    else:
        policy = Policy.load(name)
    targets = ControlLoop(policy, np.arange(200) % 2).tick(wild(), {})
    assert beyond(targets).max() == pytest.approx(0, abs=ROUNDING)


@pytest.mark.parametrize("name", ["velocity", "velocity_rough", "velstand", "sitstand", "ball_kick"])
def test_a_target_passes_a_stop_by_twice_the_joints_distance_from_it_at_most(name):
    readings = wild()
    readings.joint_pos[:50], readings.joint_pos[50:100] = LOW, HIGH
    targets, at = ControlLoop(Policy.load(name), np.arange(200) % 2).tick(readings, {}), readings.joint_pos
    assert (targets <= HIGH + 2 * (HIGH - at) + 1e-5).all() and (targets >= LOW - 2 * (at - LOW) - 1e-5).all()


def test_an_older_policy_that_gets_up_never_aims_past_a_stop_that_it_has_reached():
    content = with_role("walk", gets_up=True, content=linear_policy(np.ones((61, 14))), limits=None)
    policy, readings = Policy(content, "older"), wild()
    readings.joint_pos[:50], readings.joint_pos[50:100] = LOW, HIGH + 0.02
    targets = ControlLoop(policy, np.zeros(200)).tick(readings, {})
    assert (targets[:50] >= LOW - ROUNDING).all() and (targets[50:100] <= HIGH + ROUNDING).all()
    assert beyond(targets[100:]).max() > 0.5


@pytest.mark.parametrize("gets_up", [False, True])
def test_the_graph_can_do_what_the_loop_does(gets_up):
    network = linear_policy(np.random.default_rng(0).normal(0, 0.3, (61, 14)), batch="batch")
    policy = Policy(with_role("walk", gets_up=gets_up, content=network, limits=None), "older")
    model = onnx.load_from_string(policy.content)
    limit_actions(model, policy.interface)
    loop = ControlLoop(policy, np.zeros(200))
    targets = loop.tick(wild(), {})
    own = policy.interface.home + Policy(model.SerializeToString(), "limited")(loop.observation)
    np.testing.assert_allclose(own.clip(-np.pi, np.pi), targets, atol=1e-5)


def test_training_and_its_exported_network_have_the_same_limits():
    task = {"task.action_scale": 0.7, "task.action_clip": 9.0, "task.limit_targets": True}
    learner = trainer(changes=task | {"algorithm.weight_averaging": 0.0})
    env = learner.env
    for action, stop in ((20.0, HIGH), (-20.0, LOW)):
        env.step(torch.full((env.num_envs, 14), action))
        np.testing.assert_allclose(env.interface.home + 0.7 * env.action.numpy()[0], stop, atol=1e-5)
        assert beyond(env.sim.actuators.signals.command.numpy()).max() <= ROUNDING
    with torch.no_grad():
        for weight in learner.ppo.actor.mlp.parameters():
            weight += torch.randn_like(weight) * 0.3
    learner.iterate()
    actions = Policy(export_policy(learner.networks()), "trained")(np.random.default_rng(0).normal(size=(200, 61)))
    np.testing.assert_allclose(beyond(env.interface.home + 0.7 * actions).max(axis=0), 0, atol=1e-5)


def test_a_network_that_trained_without_limits_never_aims_past_a_stop_that_it_has_reached():
    learner = trainer(changes={"algorithm.weight_averaging": 0.0})
    learner.env.step(torch.full((learner.env.num_envs, 14), 20.0))
    assert (learner.env.action == 3).all()
    with torch.no_grad():
        for weight in learner.ppo.actor.mlp.parameters():
            weight += torch.randn_like(weight) * 0.3
    learner.iterate()
    policy, readings = Policy(export_policy(learner.networks()), "trained"), wild()
    readings.joint_pos[:50], readings.joint_pos[50:100] = LOW, HIGH
    (loop := ControlLoop(policy, np.zeros(200))).tick(readings, {})
    targets = policy.interface.home + policy(loop.observation)
    assert (targets[:50] >= LOW - 1e-5).all() and (targets[50:100] <= HIGH + 1e-5).all()
    assert beyond(targets[100:]).max() > 0.1


@pytest.mark.parametrize(
    "limits", ["[]", '{"ranges": {"a": [1, 0]}, "overreach": 0}', '{"ranges": {}, "overreach": 9}']
)
def test_damaged_limits_are_refused(limits):
    with pytest.raises(InputError, match="joint_limits"):
        Policy(with_metadata(linear_policy(np.ones((61, 14))), mjlab_metadata(joint_limits=limits)), "theirs")
