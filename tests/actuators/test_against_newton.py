"""Drives, clamps, delay and the implicit mode against `newton.actuators`, on random inputs."""

from types import SimpleNamespace

import newton
import numpy as np
import pytest
import warp as wp
from actuator_networks import write_lstm, write_mlp
from newton import actuators as theirs

from sim2real.actuators import (
    ActuatorBank,
    Composition,
    DcMotorClamp,
    Implicit,
    MaxEffortClamp,
    NeuralDrive,
    PdDrive,
    PidDrive,
    PositionTableClamp,
)

ENVS, JOINTS, DT = 3, 4, 0.02
TABLE = {"lookup_positions": (-1.0, -0.2, -0.2, 0.3, 1.1), "lookup_efforts": (0.2, 1.5, 1.0, 2.0, 0.0)}
RANDOM = {
    "pd": (PdDrive, theirs.ActuatorControlPD, {"kp": 3, "kd": 1, "const_effort": 1}),
    "pid": (PidDrive, theirs.ActuatorControlPID, {"kp": 3, "kd": 1, "ki": 20, "integral_max": 0.05, "const_effort": 1}),
    "max": (MaxEffortClamp, theirs.ClampingMaxEffort, {"max_effort": 2}),
    "dc": (
        DcMotorClamp,
        theirs.ClampingEffortSpeed,
        {"saturation_effort": 3, "velocity_limit": 1, "max_motor_effort": 2},
    ),
}


def floats(values):
    return wp.array(np.asarray(values, np.float32), device="cpu")


def both(name, rng, folder, envs=ENVS):
    """Our part for each joint, and Newton's for all joints of all environments."""
    if name == "table":
        return [PositionTableClamp(**TABLE)] * JOINTS, theirs.ClampingPositionBased(**TABLE)
    if name == "lstm":
        path = write_lstm(folder / "net.onnx")
        return [NeuralDrive(network=path)] * JOINTS, theirs.ActuatorControlNeuralLSTM(path)
    if name.startswith("mlp"):
        history = {"input_idx": [0, 3, 1], "input_order": "vel_pos"} if name == "mlp_history" else {}
        path = write_mlp(folder / "net.onnx", **history)
        return [NeuralDrive(network=path)] * JOINTS, theirs.ActuatorControlNeuralMLP(path)
    mine, other, sizes = RANDOM[name]
    values = {key: rng.uniform(0.3, 1, JOINTS) * size for key, size in sizes.items()}
    packed = {key.replace("const_effort", "bias"): floats(np.tile(v, envs)) for key, v in values.items()}
    return [mine(**{key: v[j] for key, v in values.items()}) for j in range(JOINTS)], other(**packed)


@pytest.mark.parametrize(
    ("drive", "clamps", "lags"),
    [
        ("pd", [], None),
        ("pd", ["max"], None),
        ("pd", ["dc"], None),
        ("pd", ["table"], None),
        ("pd", [], [0, 1, 5, 2]),
        ("pid", [], None),
        ("pid", ["table", "dc", "max"], [3, 0, 1, 4]),
        ("mlp", [], None),
        ("mlp_history", ["max"], [2, 0, 1, 2]),
        ("lstm", ["dc"], None),
    ],
)
def test_explicit_efforts_equal_newtons(drive, clamps, lags, tmp_path):
    rng = np.random.default_rng(0)
    (drives, control), *limits = (both(name, rng, tmp_path) for name in (drive, *clamps))
    pos, vel, out = [8, 2, 5, 0], [1, 6, 3, 4], [2, 2, 7, 0]  # Two actuators push on one dof.
    joints = [
        Composition(drive=drives[j], clamps=[mine[j] for mine, _ in limits], delay_steps=lags[j] if lags else 0)
        for j in range(JOINTS)
    ]
    bank = ActuatorBank(joints, DT, ENVS, pos_indices=pos, vel_indices=vel, effort_indices=out)

    def spread(columns):
        return wp.array((np.arange(ENVS)[:, None] * 9 + columns).ravel(), dtype=wp.uint32)

    oracle = theirs.Actuator(
        spread(vel),
        control,
        clamping=[other for _, other in limits],
        command_interface=theirs.CommandInterfaceDelay(wp.array(np.tile(lags, ENVS), dtype=int)) if lags else None,
        pos_indices=spread(pos),
        target_pos_indices=spread(vel),
        effort_indices=spread(out),
    )
    states = [oracle.state(), oracle.state()]
    clamped = 0
    for step in range(30):
        if step == 17 and oracle.is_stateful():
            mask = np.array([False, True, False])
            bank.reset(wp.array(mask))
            states[0].reset(wp.array(np.repeat(mask, JOINTS)))
        q, v, target, speed, extra, before = rng.normal(size=(6, ENVS, 9)) * np.reshape([1, 2, 1, 1, 1, 1], (6, 1, 1))
        forces, expected = floats(before), floats(before.ravel())
        rates = {"speed_command": floats(speed[:, vel]), "feedforward": floats(extra[:, vel])}
        bank.step(floats(q), floats(v), floats(target[:, vel]), forces, **(rates if drive[0] == "p" else {}))
        commands = {"joint_target_q": target, "joint_target_qd": speed, "joint_act": extra}
        oracle.step(
            SimpleNamespace(joint_q=floats(q.ravel()), joint_qd=floats(v.ravel())),
            SimpleNamespace(joint_f=expected, **{key: floats(values.ravel()) for key, values in commands.items()}),
            *states,
            DT,
        )
        states.reverse()
        np.testing.assert_allclose(forces.numpy().ravel(), expected.numpy(), atol=1e-5)
        np.testing.assert_allclose(bank.signals.demand.numpy().ravel(), oracle._computed_forces.numpy(), atol=1e-5)
        clamped += (bank.signals.demand.numpy() != bank.signals.effort.numpy()).sum()
    assert 0 < clamped < 30 * ENVS * JOINTS if clamps else clamped == 0


@pytest.mark.parametrize(("drive", "clamps"), [("pid", ["table", "dc"]), ("lstm", [])])
def test_implicit_efforts_equal_newtons(drive, clamps, tmp_path):
    rng = np.random.default_rng(1)
    (drives, control), *limits = (both(name, rng, tmp_path, envs=1) for name in (drive, *clamps))
    builder, parent, hinges = newton.ModelBuilder(), -1, []
    for _ in range(JOINTS):
        child = builder.add_link(mass=1.0, inertia=wp.mat33(np.eye(3)))
        hinges.append(builder.add_joint_revolute(parent, child))
        parent = child
    builder.add_articulation(hinges)
    response = theirs.JointSpaceResponse(builder.finalize("cpu"))
    root = rng.normal(size=(JOINTS, JOINTS))
    inverse = floats([(root @ root.T + np.eye(JOINTS)) * 3])
    response.inverse_blocks.assign(inverse)
    oracle = theirs.Actuator(wp.array(np.arange(JOINTS), dtype=wp.uint32), control, clamping=[c for _, c in limits])
    oracle.set_effort_mode_implicit(response)
    joints = [Composition(drive=drives[j], clamps=[mine[j] for mine, _ in limits]) for j in range(JOINTS)]
    bank, explicit = ActuatorBank(joints, DT, implicit=Implicit(max_iterations=8)), ActuatorBank(joints, DT)

    states, gap = [oracle.state(), oracle.state()], 0.0
    for _ in range(20):
        q, v, target = rng.normal(0, 0.3, (3, JOINTS))
        forces, plain, expected = floats([0 * q]), floats([0 * q]), floats(0 * q)
        bank.step(floats([q]), floats([v]), floats([target]), forces, inverse_inertia=inverse)
        explicit.step(floats([q]), floats([v]), floats([target]), plain)
        control = SimpleNamespace(joint_target_q=floats(target), joint_target_qd=floats(0 * q), joint_f=expected)
        oracle.step(SimpleNamespace(joint_q=floats(q), joint_qd=floats(v)), control, *states, DT)
        states.reverse()
        np.testing.assert_allclose(forces.numpy()[0], expected.numpy(), atol=1e-4)
        gap = max(gap, np.abs(forces.numpy() - plain.numpy()).max())
    assert gap > 0.01
