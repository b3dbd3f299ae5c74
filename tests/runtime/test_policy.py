import subprocess
import sys

import numpy as np
import pytest
import torch
from foreign_policies import HOME, JOINTS, TERMS, foreign_policy

from sim2real.actuators import BacklashEncoderBamActuator
from sim2real.deploy.bundle.daemon import objection
from sim2real.errors import InputError
from sim2real.interface import Layout, Readings
from sim2real.runtime import ControlLoop, Policy

SERVOS = BacklashEncoderBamActuator(params="xl330/m6")


def load(*args, **kwargs):
    return Policy(foreign_policy(*args, **kwargs)[1], "theirs.onnx")


def readings(count, seed=0):
    rng = np.random.default_rng(seed)
    return Readings(*(rng.normal(size=(count, size)) for size in (3, 3, 14, 14)), np.full((count, 1), 7.4))


@pytest.mark.parametrize("symbolic", [False, True])
@pytest.mark.parametrize(("inputs", "memory"), [(51, None), (61, None), (51, "lstm"), (61, "lstm")])
def test_a_foreign_file_acts_as_its_torch_model_on_any_batch(inputs, memory, symbolic):
    model, content = foreign_policy(inputs, memory, symbolic)
    policy = Policy(content, "theirs.onnx")
    state = policy.new_memory(3)
    assert policy.recurrent == bool(memory)
    for obs in torch.randn(5, 3, inputs):
        np.testing.assert_allclose(policy(obs.numpy(), state), model({"obs": obs}).detach(), atol=1e-5)


def test_terms_come_in_the_files_order_and_each_joint_has_its_scale():
    scales = np.linspace(0.1, 1.4, 14)
    terms = "command,projected_gravity,base_ang_vel,actions,joint_vel,joint_pos"
    model, content = foreign_policy(51, observation_names=terms, action_scale=",".join(f"{s:.3f}" for s in scales))
    loop, r = ControlLoop(Policy(content, "theirs.onnx"), [False]), readings(1)
    targets = loop.tick(r, {"twist": [0.1, 0.2, 0.3], "head_command": [1.0] * 4})
    obs = np.hstack([[[0.1, 0.2, 0.3]], r.gravity_b, r.gyro_b, np.zeros((1, 14)), r.joint_vel, r.joint_pos - HOME])
    action = model({"obs": torch.tensor(obs, dtype=torch.float32)}).detach().numpy()
    np.testing.assert_allclose(targets, HOME + scales * action, atol=1e-5)


def test_terms_are_clipped_and_then_scaled_as_the_metadata_says():
    commands = np.linspace(0.1, 1.3, 13)
    model, content = foreign_policy(
        observation_names=TERMS,
        observation_terms_scale="0.250,1.000,1.000,0.050,1.000," + ";".join(f"{s:.3f}" for s in commands),
        observation_terms_clip="-inf;inf,-inf;inf,-inf;inf,-0.500;1.000,-inf;inf,-inf;inf",
        observation_terms_history_length=",".join(["0.000"] * 6),
    )
    obs = torch.randn(3, 61)
    seen = obs.clone()
    seen[:, :3] *= 0.25
    seen[:, 20:34] = seen[:, 20:34].clamp(-0.5, 1.0) * 0.05
    seen[:, 48:] *= torch.tensor(commands)
    policy = Policy(content, "theirs.onnx")
    np.testing.assert_allclose(policy(obs.numpy()), model({"obs": seen}).detach(), atol=1e-5)
    assert "outside its graph" in objection(policy, SERVOS)
    assert objection(load(observation_terms_scale=",".join(["1.000"] * 8)), SERVOS) is None


def test_one_command_term_may_hold_the_head_and_body_commands():
    interface = load(61, observation_names=TERMS).interface
    assert interface.layout == Layout.standard(14, 4)
    assert interface.head_joints == tuple(JOINTS[5:9])


def test_passive_joints_in_the_metadata_are_not_the_policys():
    names, home = ["passive_wheel", *JOINTS], [9.0, *HOME]
    interface = load(joint_names=",".join(names), default_joint_pos=",".join(map(str, home))).interface
    assert (list(interface.joints), list(interface.home)) == (JOINTS, HOME)


def test_memory_is_per_robot_and_cleared_by_a_reset_and_by_a_fault():
    loop = ControlLoop(load(61, "lstm"), [False, False])
    first, second = (loop.tick(readings(2), {}) for _ in range(2))
    assert np.abs(first - second).max() > 1e-3
    third = loop.tick(readings(2), {})

    loop.reset()
    np.testing.assert_array_equal(loop.tick(readings(2), {}), first)
    faulty = readings(2)
    faulty.gyro_b[0, 0] = np.nan
    np.testing.assert_array_equal(loop.tick(faulty, {}), [first[0], second[1]])
    assert loop.held.tolist() == [True, False]
    np.testing.assert_array_equal(loop.tick(readings(2), {}), [first[0], third[1]])


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"action_scale": None, "joint_names": None}, "no joint_names, action_scale"),
        ({"observation_names": "base_lin_vel," + TERMS}, "'base_lin_vel', which the robot does not supply"),
        ({"inputs": 153}, "takes 153 inputs, and its observation_names add up to 51"),
        ({"inputs": 54, "observation_names": TERMS + ",base_ang_vel"}, "repeated"),
        ({"observation_terms_history_length": "0.000,3.000"}, "history_length does not fit"),
        ({"observation_terms_history_length": "2.5"}, "no whole number of ticks"),
        ({"observation_terms_history_length": "3"}, "takes 61 inputs, and its observation_names add up to 183"),
        ({"inputs": 153}, "observation_terms_history_length=3"),
        ({"control_dt": "0"}, "control_dt gives no rate"),
        ({"control_dt": "0.01", "control_hz": "50"}, "two rates"),
        ({"imu_axes": "1,0,0,0,1,0,0,0,-1"}, "imu_axes is not a rotation"),
        ({"action_joint_names": "tail"}, "not in joint_names"),
        ({"action_offset": "0.0"}, "action_offset differs at left_hip_roll"),
        ({"observation_terms_scale": "1.0,2.0"}, "observation_terms_scale"),
        ({"observation_terms_scale": "1;2,1,1,1,1,1,1,1"}, "observation_terms_scale"),
        ({"observation_terms_clip": ",".join(["1;-1"] * 8)}, "observation_terms_clip"),
        ({"outputs": 16}, "actions of the 14 joints"),
        ({"memory": "gru"}, "or an LSTM"),
        ({"action_scale": "1.0,2.0"}, "one for each joint"),
        ({"action_scale": "nan"}, "out of range"),
        ({"default_joint_pos": "0.0,0.0"}, "home pose"),
        ({"default_joint_pos": ""}, "damaged"),
        ({"joint_names": ",".join([*JOINTS[:-1], JOINTS[0]])}, "repeated"),
    ],
)
def test_a_file_that_cannot_be_run_is_refused_by_name(changes, message):
    with pytest.raises(InputError, match=message) as refusal:
        load(**changes)
    assert "theirs.onnx" in str(refusal.value)


def test_the_loop_imports_nothing_heavy():
    heavy = {"torch", "warp", "mujoco", "hydra", "pydantic", "yaml", "onnx"}
    code = f"import sys, sim2real.runtime; print(sorted({heavy} & set(sys.modules)))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "[]"
