"""Actuators on plain arrays: gradients, the implicit mode, graphs, state, and users' own parts."""

from typing import Any

import numpy as np
import pytest
import warp as wp
from actuator_networks import write_lstm, write_mlp

from sim2real.actuators import (
    ActuatorBank,
    BamDrive,
    Clamp,
    Composition,
    DcMotorClamp,
    Drive,
    Implicit,
    MaxEffortClamp,
    NeuralDrive,
    PdDrive,
    PidDrive,
    PositionTableClamp,
)
from sim2real.errors import InputError
from sim2real.spatial.scalar import add, mul  # noqa: F401

ENVS, DT = 3, 0.02


@wp.func
def _soft_spring(p: Any, memory: Any, k: int, e: int, x: Any):
    return p[0, k, e] * wp.tanh(2.0 * (x.target - x.position)) - 0.1 * x.speed


@wp.func
def _warm_up(p: Any, heat: Any, k: int, e: int, x: Any, out: Any):
    out[0, k, e] = heat[0, k, e] + x.effort * x.effort * x.dt


@wp.func
def _derate(p: Any, heat: Any, k: int, e: int, x: Any):
    return x.effort / (1.0 + p[0, k, e] * heat[0, k, e])


class SoftSpring(Drive):
    strength: float
    law = _soft_spring


class Thermal(Clamp):
    rate: float
    memory_rows = 1
    remember = _warm_up
    law = _derate


def floats(values, grad=False):
    return wp.array(np.asarray(values, np.float32), device="cpu", requires_grad=grad)


@pytest.fixture(scope="module")
def mixed(tmp_path_factory):
    """One actuator of every sort."""
    folder = tmp_path_factory.mktemp("networks")
    table = PositionTableClamp(lookup_positions=(-2, 0.05, 2), lookup_efforts=(0.1, 0.6, 0.2))
    motor = DcMotorClamp(saturation_effort=0.8, velocity_limit=2, max_motor_effort=0.7)
    return [
        Composition(drive=PidDrive(kp=1, kd=0.2, ki=9, integral_max=0.02), clamps=[motor], delay_steps=2),
        Composition(drive=PdDrive(kp=2, kd=0.1), clamps=[MaxEffortClamp(max_effort=0.8), table]),
        Composition(drive=NeuralDrive(network=write_mlp(folder / "a.onnx", "Tanh", input_idx=[0, 2])), delay_steps=1),
        Composition(drive=NeuralDrive(network=write_lstm(folder / "b.onnx"))),
        Composition(drive=BamDrive(params="xl330/m6")),
        Composition(drive=BamDrive(params="erob80_50/m1", kp=1)),
        Composition(drive=SoftSpring(strength=1.5), clamps=[Thermal(rate=4)]),
    ]


def random_inputs(steps, count, seed=0):
    """qpos, qvel, command, speed_command and feedforward at every step."""
    return np.random.default_rng(seed).normal(0, 0.3, (steps, 5, ENVS, count))


def step(bank, arrays, forces):
    bank.step(*arrays[:3], forces, speed_command=arrays[3], feedforward=arrays[4])


def rollout(bank, inputs):
    forces = [floats(0 * values[0]) for values in inputs]
    for values, out in zip(inputs, forces, strict=True):
        step(bank, [floats(v) for v in values], out)
    return np.array([out.numpy() for out in forces])


def test_gradients_equal_finite_differences(mixed):
    inputs, weights = random_inputs(7, len(mixed)), random_inputs(7, len(mixed), seed=1)[:, 0]
    bank = ActuatorBank(mixed, DT, ENVS, requires_grad=True)
    arrays = [[floats(v, True) for v in values] for values in inputs]
    forces = [floats(0 * w, True) for w in weights]
    with wp.Tape() as tape:
        for values, out in zip(arrays, forces, strict=True):
            step(bank, values, out)
    before = bank.state()
    tape.backward(grads={out: floats(w) for out, w in zip(forces, weights, strict=True)})
    for name, values in bank.state().items():
        np.testing.assert_array_equal(values.numpy(), before[name].numpy())

    plain, h = ActuatorBank(mixed, DT, ENVS), 1e-3

    def loss(inputs):
        """Of each environment and actuator: they are independent, so one rollout differences them all."""
        plain.reset()
        return (rollout(plain, inputs) * weights).sum(axis=0)

    middle, kinks = loss(inputs), 0
    for when, kind in np.ndindex(7, 5):
        nudge = np.zeros_like(inputs)
        nudge[when, kind] = h
        right, left = (loss(inputs + nudge) - middle) / h, (middle - loss(inputs - nudge)) / h
        smooth = np.abs(right - left) < 0.005  # Elsewhere a clamp's edge may lie within h: one side is right.
        kinks += (~smooth).sum()
        found = arrays[when][kind].grad.numpy()
        np.testing.assert_allclose(found[smooth], ((left + right) / 2)[smooth], atol=3e-4, rtol=1e-3)
        assert ((np.minimum(left, right) - 1e-3 < found) & (found < np.maximum(left, right) + 1e-3)).all()
    assert kinks < 0.02 * inputs.size
    assert np.abs([values[0].grad.numpy() for values in arrays]).max(axis=(0, 1)).min() > 0.01

    for actuator, *name in [(0, "ki"), (0, "velocity_limit", 0), (1, "kp"), (4, "kt"), (6, "strength"), (6, "rate", 0)]:
        value, losses = plain.parameter(actuator, *name).numpy(), []
        for change in (h, -2 * h, h):
            value += change
            losses.append(loss(inputs)[:, actuator])
        expected = (losses[0] - losses[1]) / (2 * h)
        assert np.abs(expected).max() > 1e-3
        np.testing.assert_allclose(bank.parameter(actuator, *name).grad.numpy(), expected, atol=1e-4, rtol=1e-3)


def test_a_graph_of_an_odd_number_of_steps_replays_as_eager_steps(mixed):
    inputs = random_inputs(12, len(mixed))
    eager = ActuatorBank(mixed, DT, ENVS)
    expected = rollout(eager, inputs[:6]).tolist()
    eager.reset(wp.array([False, True, False], dtype=bool))
    expected += rollout(eager, inputs[6:]).tolist()

    bank, mask = ActuatorBank(mixed, DT, ENVS), wp.zeros(ENVS, dtype=bool)
    arrays = [[floats(0 * v) for v in values] for values in inputs[:3]]
    forces = [floats(0 * inputs[0, 0]) for _ in range(3)]
    with wp.ScopedCapture("cpu", force_module_load=False) as capture:
        bank.reset(mask)
        for values, out in zip(arrays, forces, strict=True):
            out.zero_()
            step(bank, values, out)
    for first in range(0, 12, 3):
        mask.numpy()[1] = first == 6
        for k, kind in np.ndindex(3, 5):
            arrays[k][kind].numpy()[:] = inputs[first + k, kind]
        wp.capture_launch(capture.graph)
        np.testing.assert_array_equal([out.numpy() for out in forces], expected[first : first + 3])


def test_a_copied_state_continues_alike_and_a_reset_touches_only_its_environments(mixed):
    past, future = np.split(random_inputs(10, len(mixed)), 2)
    bank, other = ActuatorBank(mixed, DT, ENVS), ActuatorBank(mixed, DT, ENVS)
    fresh = rollout(other, future)
    rollout(bank, past)
    state = bank.state()
    continued = rollout(bank, future)
    other.restore(state)
    other.reset(wp.array([True, False, False], dtype=bool))
    result = rollout(other, future)
    np.testing.assert_array_equal(result[:, 1:], continued[:, 1:])
    np.testing.assert_array_equal(result[:, 0], fresh[:, 0])
    assert np.abs(fresh - continued).max() > 0.1


def test_merged_actuators_act_as_they_do_alone(mixed):
    actuators = [*mixed, Composition(drive=PdDrive(kp=5), clamps=[MaxEffortClamp(max_effort=0.3)])]
    inputs, bank = random_inputs(4, len(actuators)), ActuatorBank(actuators, DT, ENVS)
    assert len(bank._chain.stages) == len(ActuatorBank(mixed, DT, ENVS)._chain.stages)
    together = rollout(bank, inputs)
    for j in (0, 1, 6, 7):
        alone = rollout(ActuatorBank([actuators[j]], DT, ENVS), inputs[..., [j]])
        np.testing.assert_array_equal(alone[..., 0], together[..., j])


def test_a_users_parts_follow_their_formulas():
    inputs = random_inputs(4, 1)
    bank = ActuatorBank([Composition(drive=SoftSpring(strength=1.5), clamps=[Thermal(rate=4)])], DT, ENVS)
    asked = 1.5 * np.tanh(2 * (inputs[:, 2] - inputs[:, 0])) - 0.1 * inputs[:, 1]
    np.testing.assert_allclose(rollout(bank, inputs), asked / (1 + 4 * np.cumsum(asked**2, axis=0) * DT), atol=1e-6)


INVERSE = np.linalg.inv([[0.02, 0.008], [0.008, 0.01]])


def settle(implicit, clamps=()):
    """The distance from the target, at every step, of two coupled joints under a stiff PD."""
    bank = ActuatorBank([Composition(drive=PdDrive(kp=2000, kd=1), clamps=clamps)] * 2, DT, implicit=implicit)
    q, v, target, errors = np.zeros((1, 2)), np.zeros((1, 2)), np.array([[0.3, -0.2]]), []
    for _ in range(60):
        forces = floats(0 * q)
        bank.step(floats(q), floats(v), floats(target), forces, inverse_inertia=floats([INVERSE]) if implicit else None)
        v = v + DT * forces.numpy() @ INVERSE
        q = q + DT * v
        errors.append(np.abs(q - target).max())
        if errors[-1] > 1e6:
            break
    return errors


def test_a_stiff_pd_that_diverges_explicitly_is_stable_implicitly():
    assert settle(None)[-1] > 1e6
    for start in ("explicit", "zero"):
        errors = settle(Implicit(start=start))
        assert max(errors) < 0.3
        assert errors[-1] < 1e-6


def test_a_stiff_clamped_pd_settles_implicitly():
    clamps = [MaxEffortClamp(max_effort=3)]
    assert max(settle(None, clamps)[-10:]) > 0.05
    assert max(settle(Implicit(), clamps)[-10:]) < 1e-5


def test_the_implicit_effort_is_the_explicit_law_at_the_end_of_the_step(mixed):
    """For parts without memory, of every sort at once."""
    actuators = [mixed[1], mixed[4], mixed[5], Composition(drive=SoftSpring(strength=1.5))]
    q, v, target = random_inputs(1, 4)[0, :3]
    inverse = np.repeat([30 * np.eye(4) + 10], ENVS, axis=0)
    forces, again = floats(0 * q), floats(0 * q)
    bank = ActuatorBank(actuators, DT, ENVS, implicit=Implicit(max_iterations=20, residual_tolerance=1e-9))
    bank.step(floats(q), floats(v), floats(target), forces, inverse_inertia=floats(inverse))
    later = v + DT * forces.numpy() @ inverse[0]
    ActuatorBank(actuators, DT, ENVS).step(floats(q + DT * later), floats(later), floats(target), again)
    np.testing.assert_allclose(forces.numpy(), again.numpy(), atol=1e-5)


def test_an_unconverged_solve_is_counted_and_keeps_the_limits():
    stiff = [Composition(drive=PdDrive(kp=2000, kd=1), clamps=[MaxEffortClamp(max_effort=3)])] * 2
    for iterations, count in ((1, 1), (30, 0)):
        bank, zero = ActuatorBank(stiff, DT, implicit=Implicit(max_iterations=iterations)), floats([[0, 0]])
        bank.step(zero, zero, floats([[0.01, -0.02]]), floats([[0, 0]]), inverse_inertia=floats([INVERSE]))
        assert bank.unsolved.numpy().tolist() == [count]
        assert np.abs(bank.signals.effort.numpy()).max() <= 3


def test_misuse_is_an_error_that_names_the_cause():
    pd, good = [Composition(drive=PdDrive(kp=1))], floats([[0]])
    with pytest.raises(InputError, match="implicit mode has no gradients"):
        ActuatorBank(pd, DT, implicit=Implicit(), requires_grad=True)
    with pytest.raises(InputError, match="Gradients need the explicit mode"), wp.Tape():
        ActuatorBank(pd, DT).step(good, good, good, good)
    with pytest.raises(InputError, match=r"qpos must be .* \(1, 4\) or wider"):
        ActuatorBank(pd, DT, pos_indices=[3]).step(good, good, good, good)
    with pytest.raises(InputError, match="vel_indices"):
        ActuatorBank(pd, DT, vel_indices=[-1])
    with pytest.raises(InputError, match="inverse_inertia"):
        ActuatorBank(pd, DT).step(good, good, good, good, inverse_inertia=floats([[[1]]]))
    with pytest.raises(InputError, match="None of these drives reads"):
        ActuatorBank([Composition(drive=BamDrive(params="xl330/m1"))], DT).step(
            good, good, good, good, feedforward=good
        )
    with pytest.raises(InputError, match="Drive has no law"):
        ActuatorBank([Composition(drive=Drive())], DT)
    with pytest.raises(InputError, match="other actuators"):
        ActuatorBank(pd, DT).restore(ActuatorBank(pd * 2, DT).state())
