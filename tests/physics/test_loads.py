"""The loads of a tick, against the physics steps that it is made of and against MuJoCo's own forces."""

import mujoco
import numpy as np
import pytest
from engine_cases import EVERYONE, simulation

from sim2real.actuators import FrictionDRBamActuator
from sim2real.actuators.rating import Rating
from sim2real.evaluate.gentleness import Allowance


def dropped(engine, *overrides):
    """Robots that land on their sides, with their targets beyond their stops."""
    sim = simulation(engine, 4, ("randomization=none", "robot.delay_range=[0,0]", *overrides))
    poses = np.tile(sim.robot.home_qpos, (4, 1))
    poses[:, 2:7] = 0.16, 0.5**0.5, 0.5**0.5, 0, 0
    sim.reset(np.arange(4), place=lambda _: poses)
    sim.actuators.signals.command.write(EVERYONE, np.random.default_rng(0).normal(0, 1.5, (4, 14)))
    return sim


@pytest.mark.parametrize("engine", ["aba", "mujoco"])
def test_a_tick_has_the_peaks_and_the_means_of_all_its_steps(engine):
    sim, stepwise = dropped(engine), dropped(engine, "robot.control_hz=200")
    dofs, missed, stalls = sim.robot.dof_index, 0, 0
    for _ in range(25):
        speeds, efforts, touches = [stepwise.arrays.qvel.numpy()[:, dofs]], [], []
        for _ in range(4):
            stepwise.step()
            speeds.append(stepwise.arrays.qvel.numpy()[:, dofs])
            efforts.append(stepwise.actuators.signals.effort.numpy().copy())
            touches.append(stepwise.arrays.touch.numpy().copy())
        sim.step()
        expected = {
            "effort_squared": np.square(efforts).mean(axis=0),
            "stalled": ((np.abs(efforts) > 0.3998) & (np.abs(speeds[1:]) < 0.5054)).mean(axis=0),
            "peak_speed": np.abs(speeds[1:]).max(axis=0),
            "peak_acceleration": np.abs(np.diff(speeds, axis=0)).max(axis=0) / 0.005,
            "peak_touch": np.max(touches, axis=0),
        }
        for name, values in expected.items():
            np.testing.assert_allclose(getattr(sim.loads, name).numpy(), values, rtol=1e-3, atol=1e-3, err_msg=name)
        missed, stalls = max(missed, (expected["peak_touch"] - touches[-1]).max()), stalls + expected["stalled"].sum()
    assert missed > 10 and stalls > 10  # One sample in a tick would miss the landing.


def test_the_force_on_a_stop_is_mujocos():
    sim, largest = dropped("mujoco", "robot.control_hz=200", "actuator=bam"), 0.0
    model, dofs = sim.robot.model.__copy__(), sim.robot.dof_index
    model.dof_armature[:] = sim.arrays.dof_armature.numpy()[0]
    data = mujoco.MjData(model)
    mujoco.mj_setConst(model, data)
    for _ in range(80):
        data.qpos[:], data.qvel[:] = sim.arrays.qpos.numpy()[0], sim.arrays.qvel.numpy()[0]
        sim.step()
        data.qacc[:] = (sim.arrays.qvel.numpy()[0] - data.qvel) / 0.005
        mujoco.mj_inverse(model, data)
        expected, stops = np.zeros(model.nv), data.efc_type == mujoco.mjtConstraint.mjCNSTR_LIMIT_JOINT
        expected[model.jnt_dofadr[data.efc_id[stops]]] = data.efc_force[stops]
        np.testing.assert_allclose(sim.loads.peak_stop_force.numpy()[0], expected[dofs], rtol=0.02, atol=0.01)
        largest = max(largest, expected.max())
    assert largest > 0.5


def test_an_xl330_is_rated_on_its_usual_supply_whatever_the_battery():
    sim = simulation("aba", 1, ("robot.battery.voltage=6.5",))
    kt, resistance, armature = 0.366013, 2.811392, 0.00180774  # BAM's fit
    stall = kt * 7.4 / resistance
    expected = Rating(stall, 7.4 / kt, 7.4 / kt, stall / armature, kt, resistance)
    for name, value in vars(expected).items():
        np.testing.assert_allclose(getattr(sim.rating, name), value, rtol=1e-5, err_msg=name)


def test_another_servo_may_do_what_its_motor_can_do_by_itself():
    joints = FrictionDRBamActuator.parse({"params": "mx64/m6"}).declare(["knee"])
    rating, allowed = Rating.of(joints, 12.0), Allowance()
    np.testing.assert_allclose(allowed.speed * rating.speed, 15.0 / rating.kt)
    reversing = 2 * 15.0 / rating.resistance * rating.kt / joints[0].armature
    np.testing.assert_allclose(allowed.acceleration * rating.acceleration, reversing)
