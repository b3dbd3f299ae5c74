"""What may change while an episode runs: the torque enable, the firmware gain and physical parameters."""

import numpy as np
import pytest

from sim2real.actuators import FrictionDRBamActuator, ServoFit
from sim2real.errors import InputError
from sim2real.experiments.compose import compose_training
from sim2real.physics import PhysicsConfig, Randomization, Simulation
from sim2real.robot import Robot, RobotConfig
from sim2real.shipped import asset

FIRST, BOTH = np.array([0]), np.arange(2)


def simulation(conditions=None, **servo):
    robot = Robot(RobotConfig.parse(compose_training([])["robot"]), False)
    actuator = FrictionDRBamActuator(params="xl330/m6", **servo)
    sim = Simulation(robot, actuator, conditions or Randomization(), 2, PhysicsConfig(engine="mujoco"))
    restart(sim)
    return sim


def restart(sim):
    sim.reset(BOTH, qpos=sim.robot.home_qpos)
    sim.actuators.signals.command.write(BOTH, sim.robot.home_qpos[sim.robot.qpos_index] + 0.2)


def run(sim):
    for _ in range(5):
        sim.step()
    return sim.arrays.qpos.numpy().copy()


def test_a_joint_with_torque_off_has_no_effort_and_draws_no_current():
    sim = simulation()
    s = sim.actuators.signals
    s.enabled.numpy()[0, 3] = 0
    run(sim)
    assert abs(s.motor_speed.numpy()[0, 3]) > 0.01
    for signal in (s.effort, s.duty, s.current):
        assert np.argwhere(signal.numpy() == 0).tolist() == [[0, 3]]
    assert sim.arrays.effort.numpy()[0, sim.robot.dof_index[3]] == 0
    restart(sim)
    assert s.enabled.numpy().all()


def test_a_scaled_gain_is_that_firmware_gain_until_the_next_reset():
    sim = simulation()
    assert set(sim.actuators.firmware_kp) == {200}
    for _ in range(2):
        sim.actuators.scale_gain(FIRST, 0.5)
    halved, usual = run(sim)
    np.testing.assert_allclose(halved, run(simulation(kp=100))[0], atol=1e-5)
    assert np.abs(halved - usual).max() > 0.01
    restart(sim)
    np.testing.assert_array_equal(run(sim)[0], usual)


@pytest.mark.parametrize(("name", "value"), [("vin", 6.2), ("friction_scale", 3.0), ("kt_scale", 0.5)])
def test_a_changed_parameter_acts_as_if_it_had_been_drawn(name, value):
    sim = simulation()
    sim.actuators.set_parameter(FIRST, name, value)
    changed, usual = run(sim)
    drawn = simulation(Randomization(**{f"{name}_range": (value, value)}))
    np.testing.assert_allclose(changed, run(drawn)[0], atol=1e-5)
    assert np.abs(changed - usual).max() > 0.005


def test_bad_changes_are_refused():
    actuators = simulation().actuators
    with pytest.raises(InputError, match="can change within an episode 'extra_mass'"):
        actuators.set_parameter(FIRST, "extra_mass", 0.1)
    with pytest.raises(InputError, match="not negative"):
        actuators.scale_gain(FIRST, -1.0)


def test_every_shipped_fit_loads_by_its_name():
    files = list(asset("servos").glob("*/*.json"))
    assert len(files) == 61
    for file in files:
        fit = ServoFit.load(f"{file.parent.name}/{file.stem}")
        assert (fit.model, fit.actuator) == (file.stem, file.parent.name.removesuffix("_metal"))
        assert fit.drive().kt == fit.kt
