"""A contact between two moving bodies reports both, on every engine."""

import numpy as np
import pytest
from engine_cases import EVERYONE, flail, setup

from sim2real.errors import InputError
from sim2real.physics import PhysicsConfig, Simulation
from sim2real.physics.sensors.contacts import BODIES, FORCE, POINT
from sim2real.robot.scenery import Ball


def with_a_ball(engine):
    """The first robot's legs are crossed, the second has the ball against its right foot, and the third has neither."""
    config, robot = setup("randomization=none")
    robot = robot.among(Ball())
    sim = Simulation(robot, config.actuator, config.randomization, 3, PhysicsConfig(engine=engine))
    qpos = np.tile(robot.home_qpos, (3, 1))
    qpos[0, robot.model.jnt_qposadr[robot.joint_ids(["left_hip_roll", "right_hip_roll"])]] = -0.38, 0.38
    qpos[1, -7:-4] = (0.047, -0.045, 0.0345)
    qpos[:, [0, -7]] += 2.0
    sim.reset(np.arange(3), qpos)
    sim.arrays.qvel.write(EVERYONE, np.random.default_rng(0).normal(size=(3, sim.model.nv)) * 0.05)
    flail(sim, np.random.default_rng(0))
    return sim


def net_forces(sim):
    """On each body, from the listed contacts: the force, and its moment about the place where the robots stand."""
    sensor = sim.contact_sensor()
    sensor.measure()
    rows, total = sensor.contacts.numpy(), np.zeros((3, sim.model.nbody, 6))
    wrenches = np.concatenate([rows[..., FORCE], np.cross(rows[..., POINT] - (2, 0, 0), rows[..., FORCE])], axis=-1)
    for side, sign in enumerate((-1, 1)):
        np.add.at(total, (np.arange(3)[:, None], rows[..., BODIES][..., side].astype(int)), sign * wrenches)
    return total


@pytest.mark.parametrize("engine", ["aba", "mujoco_warp"])
def test_the_listed_contacts_name_their_partners_and_have_mujocos_forces(engine):
    sim = with_a_ball(engine)
    forces = net_forces(sim)
    touched = [{sim.model.body(body).name for body in np.flatnonzero(each.any(axis=1))} for each in forces]
    assert {"left_foot", "right_foot"} <= touched[0] and {"ball", "right_foot"} <= touched[1] and not touched[2]
    np.testing.assert_allclose(forces, net_forces(with_a_ball("mujoco")), rtol=2e-3, atol=2e-3)
    assert not sim.contact_sensor().contacts.numpy()[2].any()


def test_a_force_sensor_on_either_partner_reads_what_mujoco_does():
    sensors = [with_a_ball(name).force_sensor("contact", ["*_foot", "ball"]) for name in ("aba", "mujoco")]
    for sensor in sensors * 2:
        sensor.measure()
    assert sensors[1].wrench.numpy()[1, 2, 0] > 0.01  # The foot pushes the ball.
    for name in ("wrench", "joint_force"):
        ours, theirs = (getattr(sensor, name).numpy() for sensor in sensors)
        np.testing.assert_allclose(ours, theirs, rtol=2e-3, atol=2e-3, err_msg=name)


def test_a_sensor_without_room_is_refused():
    with pytest.raises(InputError, match="at least one contact"):
        with_a_ball("aba").contact_sensor(0)
