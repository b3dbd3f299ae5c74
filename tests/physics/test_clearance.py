import mujoco
import numpy as np
import pytest

from sim2real.compute.batch import Batch
from sim2real.physics.sensors.clearance import Clearance, colliding_pairs
from sim2real.robot import Robot, RobotConfig
from sim2real.robot.geometry import posed

MARGIN = 0.004


@pytest.fixture(scope="module")
def robot():
    return Robot(RobotConfig(path="microduck/microduck.xml"), backlash=0.01)


def measured(robot, poses):
    batch = Batch(len(poses), threads=1)
    qpos = batch.field("qpos", robot.home_qpos)
    qpos.write(slice(None), poses)
    clearance = Clearance(batch, robot.model, qpos, robot.home_qpos, MARGIN)
    clearance.measure()
    return clearance.depth.numpy()[:, 0]


def test_nothing_is_crowded_at_home(robot):
    assert measured(robot, robot.home_qpos[None]) == pytest.approx(0, abs=1e-7)


def test_crowding_follows_the_distances_that_mujoco_finds(robot):
    model, pairs = robot.model, list(colliding_pairs(robot.model))
    poses = np.repeat(robot.home_qpos[None], 400, axis=0)
    poses[:, 2] = 1.0
    poses[:, robot.qpos_index] += np.random.default_rng(0).uniform(-0.4, 0.4, (400, len(robot.joints)))

    def gaps(qpos):
        data = posed(model, qpos)
        mujoco.mj_collision(model, data)
        assert {tuple(sorted(contact.geom.tolist())) for contact in data.contact if contact.geom[0]} <= set(pairs)
        return np.array([mujoco.mj_geomDistance(model, data, a, b, MARGIN, None) for a, b in pairs])

    rooms = gaps(np.concatenate([poses[0, :7], robot.home_qpos[7:]]))
    distances = np.array([gaps(qpos) for qpos in poses])
    expected, touching = (rooms - distances).clip(0).sum(axis=1), distances.min(axis=1) < 0
    depth = measured(robot, poses)
    assert touching.sum() > 30 and (expected == 0).sum() > 30 and (expected[~touching] > 0).sum() > 30
    assert (depth[touching] > 0).all()
    assert (depth <= expected + 1e-5).all()
    assert np.mean(expected[~touching] - depth[~touching]) < 1e-4
