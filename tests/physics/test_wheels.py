"""Passive wheels: a cart on `aba` against MuJoCo and a closed form, and a robot that stands on them."""

import mujoco
import numpy as np
import pytest
from aba_cases import started
from engine_cases import setup
from robot_files import edited, load
from scipy.spatial.transform import Rotation

from sim2real.physics import Simulation
from sim2real.robot.wheels import is_wheel

RADIUS, FRICTION = 0.015, 0.5
WHEELS = {
    "sphere": f'type="sphere" size="{RADIUS}"',
    "cylinder": f'type="cylinder" size="{RADIUS} 0.004" zaxis="0 1 0"',
    "capsule": f'type="capsule" size="{RADIUS} 0.002" zaxis="0 1 0"',
    "ellipsoid": f'type="ellipsoid" size="{RADIUS} 0.004 {RADIUS}"',
}
HEADINGS = np.radians([0, 15, 30, 45, 90, 120, 225])


def cart(wheel, joint="", wheelbase=0.12):
    wheels = "".join(
        f'<body pos="{x} {y} 0"><joint axis="0 1 0" frictionloss="2e-4" armature="1e-6" {joint}/>'
        f'<geom {wheel} mass="0.005"/></body>'
        for x in (-wheelbase / 2, wheelbase / 2)
        for y in (-0.05, 0.05)
    )
    return mujoco.MjModel.from_xml_string(
        f"""<mujoco><option timestep="0.005"><flag eulerdamp="disable"/></option>
        <default><geom friction="{FRICTION}"/></default>
        <worldbody><geom type="plane" size="0 0 1"/><body pos="0 0 {RADIUS}"><freejoint/>
        <geom type="box" size="0.06 0.03 0.005" mass="0.5"/>{wheels}</body></worldbody></mujoco>"""
    )


def launched(model, ahead, across):
    """On each heading, with the wheels rolling."""
    turns = Rotation.from_euler("z", HEADINGS[:, None])
    qpos, qvel = np.tile(model.qpos0, (len(turns), 1)), np.zeros((len(turns), model.nv))
    qpos[:, 3:7], qvel[:, :3], qvel[:, 6:] = (
        turns.as_quat(scalar_first=True),
        turns.apply((ahead, across, 0)),
        ahead / RADIUS,
    )
    return qpos, qvel


def distances(model, qpos, qvel, steps):
    """On `aba`, and in MuJoCo."""
    (arrays, step), theirs = started(model, qpos, qvel), []
    for _ in range(steps):
        step()
    for start in zip(qpos, qvel, strict=True):
        data = mujoco.MjData(model)
        data.qpos, data.qvel = start
        mujoco.mj_step(model, data, steps)
        theirs.append(np.linalg.norm(data.qpos[:2]))
    assert abs(arrays.qvel.numpy()[:, :2]).max() < 0.005 and not arrays.unsolved.numpy().any()
    return np.linalg.norm(arrays.qpos.numpy()[:, :2], axis=1), np.array(theirs)


@pytest.mark.parametrize("wheel", WHEELS)
def test_a_cart_coasts_as_far_as_in_mujoco_on_any_heading(wheel):
    model = cart(WHEELS[wheel])
    ours, theirs = distances(model, *launched(model, 0.4, 0), 1400)
    np.testing.assert_allclose(ours, theirs, rtol=0.002)
    energy = 0.5 * 0.4**2 * (0.52 + model.dof_M0[6:].sum() / RADIUS**2)
    np.testing.assert_allclose(ours, energy / (4 * 2e-4 / RADIUS), rtol=0.05)


def test_wheels_in_line_do_not_catch_on_each_other():
    model = cart(WHEELS["cylinder"], wheelbase=2 * RADIUS + 0.002)
    np.testing.assert_allclose(*distances(model, *launched(model, 0.2, 0), 700), rtol=0.005)


@pytest.mark.parametrize("wheel", WHEELS)
def test_a_wheels_grip_does_not_depend_on_the_heading(wheel):
    """MuJoCo's does, except on a capsule. The two agree where the axle lies along an axis of the world."""
    model = cart(WHEELS[wheel])
    ours, theirs = distances(model, *launched(model, 0, 0.8), 150)
    np.testing.assert_allclose(ours, ours[0], rtol=0.002)
    np.testing.assert_allclose(ours, theirs[0], rtol=0.01)
    np.testing.assert_allclose(ours, 0.8**2 / (2 * FRICTION * 9.81), rtol=0.15)


@pytest.mark.parametrize(
    ("geom", "joint", "expected"),
    [
        *((geom, "", True) for geom in WHEELS.values()),
        (WHEELS["sphere"], 'range="-90 90"', False),
        (WHEELS["sphere"], '/><joint axis="0 1 0" range="-1 1"', True),  # with backlash
        (WHEELS["sphere"] + ' pos="0.002 0 0"', "", False),
        ('type="cylinder" size="0.015 0.004"', "", False),
        ('type="box" size="0.015 0.004 0.015"', "", False),
    ],
)
def test_a_wheel_is_round_about_a_hinge_without_limits(geom, joint, expected):
    model = cart(geom, joint)
    assert [is_wheel(model, geom) for geom in range(3)] == [False, False, expected]


def test_a_robot_on_wheels_has_soles_that_do_not_spin_and_bearings_that_are_randomized(tmp_path):
    def wheels(side, y):
        site = f'<site name="{side}_foot" [^>]*>'
        return site, "".join(
            f'<body name="{side}_{end}" pos="{x} {y} -0.03"><joint name="passive_{side}_{end}" axis="0 1 0" '
            f'frictionloss="1e-4" armature="1e-6"/><geom {WHEELS["cylinder"]} mass="0.0045"/></body>'
            for end, x in (("toe", 0.04), ("heel", -0.025))
        )

    robot = load(edited(tmp_path, wheels("left", -0.014), wheels("right", 0.014), ("<keyframe>.*</keyframe>", "")))
    config, _ = setup("actuator=bam", "randomization=wide")
    sim = Simulation(robot, config.actuator, config.randomization, 8)
    names = [robot.model.body(body).name for body in robot.foot_bodies]
    assert sim.engine_name == "aba" and names == ["left_toe", "left_heel", "right_toe", "right_heel"]
    bearings = robot.model.jnt_dofadr[robot.model.body_jntadr[robot.foot_bodies]]
    sim.arrays.qvel.numpy()[:, bearings] = 30.0
    sim.arrays.qpos.numpy()[:, 2] = 1.0
    sim.batch.program(sim.engine.step(True))()
    assert abs(sim.arrays.site_vel_w.numpy()).max() < 1e-6
    drawn = sim.parameters["friction_scale"].numpy()
    np.testing.assert_allclose(sim.arrays.friction.numpy()[:, bearings], drawn * np.full(4, 1e-4), rtol=1e-5)
