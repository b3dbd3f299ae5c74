"""`robot.measured` acts, and `free_reach` keeps a robot clear of itself."""

import mujoco
import numpy as np
import pytest
from scipy.spatial.transform import Rotation

import sim2real
from sim2real.errors import InputError
from sim2real.physics import Randomization, Simulation
from sim2real.robot import Robot, RobotConfig
from sim2real.robot.reach import free_reach
from sim2real.runtime.routine import FASTEST, STEP, Routine

DUCK = sim2real.compose([])


def built(**measured):
    return Robot(RobotConfig.parse(DUCK.robot.plain() | {"measured": measured}), backlash=True)


def test_measured_masses_are_those_that_the_same_draws_give():
    robot, nominal = built(extra_mass=0.04, trunk_mass=0.05, trunk_com=(0.01, 0, -0.002)), built()
    sim = Simulation(nominal, DUCK.actuator, Randomization(), 1)
    drawn = {
        "extra_mass": 0.04,
        "trunk_mass_scale": 1 + 0.05 / nominal.model.body_mass[1],
        "trunk_com": (0.01, 0, -0.002),
    }
    sim.reset(np.arange(1), fixed=drawn)
    assert robot.mass == pytest.approx(nominal.mass + 0.09) and robot.config.scale == nominal.config.scale
    for name in ("body_mass", "body_ipos", "body_inertia"):
        np.testing.assert_allclose(getattr(robot.model, name).ravel(), getattr(sim.arrays, name).numpy()[0], 1e-5, 1e-9)


def test_the_imu_the_backlash_and_the_zeros_are_as_measured():
    tilt = (0.02, -0.05, 0.01)
    robot = built(imu_tilt=tilt, imu_lag=0.005, backlash={"left_knee": 0.05}, encoder_bias={"left_ankle": 0.02})
    sim = Simulation(robot, DUCK.actuator, Randomization(), 1)
    sim.arrays.qvel.numpy()[0, 4] = 2.0
    before = sim.sensors.true_gravity_b.numpy()[0].copy()
    sim.step()
    lagging = 0.75 * sim.sensors.true_gravity_b.numpy()[0] + 0.25 * before
    np.testing.assert_allclose(sim.sensors.gravity_b.numpy()[0], Rotation.from_rotvec(tilt).apply(lagging), atol=1e-5)
    assert sim.parameters["backlash"].numpy()[0, 2:4] == pytest.approx((np.radians(1), 0.05))
    assert (sim.sensors.joint_pos.numpy() - sim.sensors.true_joint_pos.numpy())[0, 3:5] == pytest.approx(
        (0, 0.02), abs=1e-6
    )


@pytest.mark.parametrize(
    ("measured", "message"), [({"backlash": {"knee": 0.1}}, "joint in robot.measured"), ({"trunk_mass": -50}, "in kg")]
)
def test_bad_values_are_refused(measured, message):
    with pytest.raises(InputError, match=message):
        built(**measured)


@pytest.mark.parametrize("name", ["microduck", "quadruped"])
def test_the_routine_is_gentle_and_touches_nothing(name):
    robot = Robot(sim2real.compose([f"robot={name}"]).robot)
    routine, data = Routine(robot.home, free_reach(robot), 1.0), mujoco.MjData(robot.model)
    targets = np.array([routine.targets(time) for time in np.arange(0, routine.seconds + 0.1, 0.02)])
    low, high = np.transpose([robot.ranges[joint] for joint in robot.joints])
    assert (low < targets).all() and (targets < high).all() and np.ptp(targets, axis=0).min() > 0.15
    np.testing.assert_allclose(targets[[0, -1]], [robot.home] * 2)
    steps = np.abs(np.diff(targets, axis=0))
    assert steps.max() < 2 * STEP + 0.01 and steps[:1750].max() < 1.1 * FASTEST * 0.02
    for pose in targets[::4]:
        data.qpos = robot.home_qpos
        data.qpos[2], data.qpos[robot.qpos_index] = 1.0, robot.home + 1.15 * (pose - robot.home)
        mujoco.mj_forward(robot.model, data)
        assert not data.ncon
