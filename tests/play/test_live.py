import math

import mujoco
import numpy as np
import pytest
from made_policies import linear_policy, with_role

from sim2real.play.ground import Ground
from sim2real.play.scene import geom_mesh
from sim2real.robot.terrain import PERIOD, TILE, Terrain


def advance(live, ticks):
    for _ in range(ticks):
        live.tick()


def test_the_sliders_parameters_act_at_once_and_outlast_a_reset(make_live):
    live = make_live()
    advance(live, 5)
    assert 7.2 < live.voltage <= 7.4
    live.adjust("vin", 6.5)
    live.adjust("backlash", math.radians(4))
    for _ in range(2):
        advance(live, 15)
        assert 6.2 < live.voltage <= 6.5
        assert np.abs(live.qpos[live.robot.play_qpos_index]).max() == pytest.approx(math.radians(4), rel=0.25)
        live.reset()


def test_friction_slows_a_joint(make_live):
    live, reached = make_live(), []
    for friction in (0.0, 3.0):
        live.reset()
        live.adjust("friction_scale", friction)
        live.head[2] = 0.1
        advance(live, 6)
        reached.append(live.sim.sensors.true_joint_pos.numpy()[0, 7])
    assert reached[1] < 0.8 * reached[0]


def test_a_push_is_along_the_heading_and_can_fell_the_robot(make_live):
    live = make_live()
    qpos = live.qpos
    qpos[3:7] = math.cos(0.5), 0, 0, math.sin(0.5)
    live.sim.reset(np.array([0]), qpos[None])
    live.push(1.5, 0.0)
    np.testing.assert_allclose(live.sim.arrays.qvel.numpy()[0, :2], [1.5 * math.cos(1), 1.5 * math.sin(1)], atol=1e-5)
    assert live.state == "up"
    advance(live, 50)
    assert live.state == "fallen"


def test_servos_without_play_have_no_backlash_to_adjust(make_live):
    assert set(make_live("actuator=bam").parameters) == {"vin", "friction_scale"}


def test_an_output_that_is_not_finite_is_shown(make_live):
    live = make_live(content=linear_policy(np.zeros((61, 14)), np.nan))
    live.tick()
    assert live.state == "holding"


def test_each_shape_has_mujocos_volume_and_extent():
    shapes = "".join(
        f'<body><geom type="{kind}" size=".1 .2 .3" density="1"/></body>'
        for kind in ("box", "sphere", "ellipsoid", "capsule", "cylinder")
    )
    model = mujoco.MjModel.from_xml_string(
        f"""<mujoco><asset><mesh name="a" vertex="0 0 0 1 0 0 0 1 0 0 0 1"/>
        <mesh name="b" vertex="0 0 0 2 0 0 0 1 0 0 0 3"/></asset>
        <worldbody>{shapes}<body><geom type="mesh" mesh="b" density="1"/></body></worldbody></mujoco>"""
    )
    for geom in range(model.ngeom):
        mesh, (centre, half) = geom_mesh(model, geom), model.geom_aabb[geom].reshape(2, 3)
        assert mesh.volume == pytest.approx(model.body_mass[geom + 1], rel=0.05)
        np.testing.assert_allclose(mesh.bounds, [centre - half, centre + half], atol=0.005)


def test_a_stand_carries_the_whole_weight_until_it_is_told_to_let_go(make_live):
    live = make_live("harness=stand", "harness.hang_s=null")
    advance(live, 30)
    weight, height = live.robot.model.body_subtreemass[live.robot.base_body] * 9.81, live.qpos[2]
    assert live.state == "on the stand"
    assert [float(word) for word in live.stand_load.split()[1::2]] == pytest.approx([weight] * 2, rel=0.02)
    live.let_go()
    advance(live, 10)
    assert not live.stand_load and live.qpos[2] < height - 0.02


def test_the_ball_is_put_before_the_foot_when_a_kick_starts_and_only_then(make_live):
    live = make_live(
        content=with_role("walk", task="velocity_rough"), others=[with_role("skill", 1.0, task="ball_kick")]
    )
    assert live.ground is None and np.linalg.norm(live.qpos[-7:-5]) > 0.5
    live.sim.arrays.qvel.numpy()[0, -6] = 1.0
    assert live.ask("ball_kick") is None
    advance(live, 2)
    np.testing.assert_allclose(live.qpos[-7:-4], [0.09, -0.042, 0.035], atol=0.002)
    live.sim.arrays.qpos.numpy()[0, -7] = 0.5
    assert live.ask("ball_kick") and live.qpos[-7] == 0.5


def test_a_walker_for_rough_ground_starts_on_the_chosen_kind(make_live):
    live = make_live(content=with_role("walk", task="velocity_rough"))
    live.ground = Ground(live.ground.terrain, "slopes")
    live.reset()
    advance(live, 15)
    assert live.state == "up" and live.qpos[1] // TILE == live.ground.terrain.kinds.index("slopes")
    assert live.qpos[2] - live.ground.height(live.qpos[:2]) == pytest.approx(live.robot.home_qpos[2], abs=0.015)


@pytest.mark.parametrize("kind", ["flat", "blocks", "steps", "slopes"])
def test_the_ground_that_is_drawn_is_the_simulated_one_repeated(kind):
    terrain = Terrain(kinds=("flat", "blocks", "steps", "slopes"), levels=2)
    corners, _ = Ground(terrain, kind).triangles()
    assert len(corners) < 30_000
    centre = (np.array([1, terrain.kinds.index(kind)]) + 0.5) * TILE
    middles = corners.mean(axis=1)
    wide = np.ptp(corners[..., :2], axis=1).min(axis=1) > 0.05  # The others are the steps' faces.
    in_tile = centre + (middles[wide, :2] - centre + PERIOD / 2) % PERIOD - PERIOD / 2
    np.testing.assert_allclose(middles[wide, 2], terrain.height_under(in_tile), atol=6e-4)
