"""Height fields: their shapes, the ground that `aba` sees, and robots on them in every engine."""

import mujoco
import numpy as np
import pytest
import torch
import warp as wp
from engine_cases import ENGINES, setup

from sim2real.compute.batch import Batch
from sim2real.evaluate import Bench, EvalConfig
from sim2real.evaluate.scorecard import as_trained
from sim2real.physics.engines.ground import Ground, HeightField, ground_under
from sim2real.robot.scene import FLOOR
from sim2real.robot.terrain import CELL, PERIOD, TILE, Terrain
from sim2real.runtime import Policy
from sim2real.tasks.velocity.scorecard import fell

TERRAIN = Terrain(kinds=("blocks", "steps", "slopes"), levels=2, step_height=0.01, slope=0.1)
SIZE = np.array([2, 3]) * TILE


@pytest.fixture(scope="module")
def model():
    return setup()[1].among(TERRAIN).model


def cast_down(model, points):
    """The ground's height and normal under each point, by MuJoCo's ray."""
    data, normals = mujoco.MjData(model), np.zeros((len(points), 3))
    mujoco.mj_kinematics(model, data)
    floor, down = model.geom(FLOOR).id, np.array([0.0, 0, -1])
    depths = [mujoco.mj_rayHfield(model, data, floor, [*p, 1], down, n) for p, n in zip(points, normals, strict=True)]
    return 1 - np.array(depths), normals


def test_each_level_has_its_share_of_the_heights_and_slopes():
    side = round(TILE / CELL)
    tiles = TERRAIN.heights().reshape(3, side, 2, side)
    rises = np.abs(np.diff(tiles, axis=3)).max(axis=(1, 3))
    np.testing.assert_allclose(rises, [[0.005, 0.01], [0.005, 0.01], [0.05 * CELL, 0.1 * CELL]], rtol=1e-4)
    assert 0.3 < (tiles[0, :, 1] > 0).mean() < 0.7


def test_the_height_under_a_sample_is_mujocos_in_numpy_and_torch(model):
    points = np.round(np.random.default_rng(0).uniform(0.1, SIZE - 0.1, (300, 2)) / CELL) * CELL + (2e-7, 1e-7)
    ours = TERRAIN.height_under(points)
    np.testing.assert_allclose(ours, cast_down(model, points)[0], atol=1e-6)
    np.testing.assert_array_equal(TERRAIN.height_under(torch.tensor(points), torch.tensor(TERRAIN.heights())), ours)


@wp.kernel
def _ground(ground: Ground, points: wp.array[wp.vec3], found: wp.array[wp.vec4]):
    height, normal = ground_under(ground, points[wp.tid()])
    found[wp.tid()] = wp.vec4(height, normal.x, normal.y, normal.z)


def test_abas_ground_is_mujocos_triangles(model):
    points = np.random.default_rng(0).uniform(0.1, SIZE - 0.1, (2000, 2))
    ground = HeightField(model, model.geom(FLOOR).id).packed(batch := Batch(1, "cpu", 1, 1))
    found = wp.zeros(len(points), dtype=wp.vec4, device=batch.device)
    where = wp.array(np.pad(points, ((0, 0), (0, 1))), dtype=wp.vec3, device=batch.device)
    wp.launch(_ground, len(points), [ground, where, found], device=batch.device)
    heights, normals = cast_down(model, points)
    assert (normals[:, 2] < 0.9).sum() > 20, "some points must lie on the faces of steps"
    np.testing.assert_allclose(found.numpy(), np.column_stack([heights, normals]), atol=1e-5)


def test_a_robot_in_a_margin_is_moved_onto_ground_of_the_same_shape():
    points = np.random.default_rng(0).uniform(0.01, SIZE - 0.01, (2000, 2))
    points = np.round(points / CELL) * CELL + 1e-4
    moved = points + TERRAIN.way_back(points)
    assert (moved != points).any(axis=1).mean() > 0.2 and (np.abs(moved % TILE - TILE / 2) <= PERIOD / 2).all()
    np.testing.assert_array_equal(moved // TILE, points // TILE)
    np.testing.assert_array_equal(*(TERRAIN.height_under(where) for where in (moved, points)))


@pytest.mark.parametrize("engine", ENGINES)
def test_a_robot_stands_on_raised_ground_and_is_measured_from_there(engine):
    """On the top tread, which is 50 mm up, and on a slope, which is 40 mm up."""
    policy, spots = Policy.load("velocity"), np.array([(1.5 * TILE, 1.5 * TILE), (1.5 * TILE - 0.4, 2.5 * TILE)])
    bench = Bench(EvalConfig.parse(as_trained(policy).plain() | {"physics": {"engine": engine}}))

    def place(qpos):
        qpos[:, :3] += np.column_stack([spots, (0.05, 0.045)])
        return qpos

    trace = bench.run(policy, lambda _: {}, np.zeros(2), 1.0, place=place, scenery=TERRAIN)
    home = bench.robot.home_qpos[2]
    assert not fell(trace, bench.robot).any() and trace.foot_contact[-10:].any(axis=0).all()
    np.testing.assert_allclose(trace.qpos[-1, :, 2] - home, (0.05, 0.04), atol=0.008)
    np.testing.assert_allclose(trace.height[-1], home, atol=0.008)
