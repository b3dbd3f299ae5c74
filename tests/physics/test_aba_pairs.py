"""Contacts between moving bodies in `aba`, and gears, against MuJoCo."""

from collections import Counter

import mujoco
import numpy as np
import pytest
from aba_cases import Geom, add_random_tree, compare_step, on_a_floor, started, with_its_draws
from engine_cases import EVERYONE, flail, setup, simulation
from random_trees import unit
from robot_files import edited, load, numbers

from sim2real.physics import PhysicsConfig, Simulation
from sim2real.robot.geometry import posed
from sim2real.robot.scenery import Ball

SIZES = {"sphere": (0.03,), "capsule": (0.015, 0.035), "box": (0.04, 0.025, 0.015)}


def two_bodies(first, second, more="", contact=""):
    """In space. The second is a little smaller."""
    sizes = SIZES[first], np.multiply(SIZES[second], 0.8)
    bodies = [
        f'<body pos="{k} 0 0"><freejoint/><geom name="{k}" type="{form}" size="{numbers(sizes[k])}" '
        f'pos="0.01 0 0.02" euler="20 -35 50" friction="{0.4 + 0.3 * k}" {more}/></body>'
        for k, form in enumerate((first, second))
    ]
    option = '<option timestep="0.005" gravity="0 0 0" tolerance="1e-14"><flag eulerdamp="disable"/></option>'
    return mujoco.MjModel.from_xml_string(
        f"<mujoco>{option}<worldbody>{''.join(bodies)}</worldbody><contact>{contact}</contact></mujoco>"
    )


def overlapping(model, rng, count):
    """Poses of two bodies at any angle, from a graze to one deep in the other."""
    poses = []
    while len(poses) < count:
        qpos = np.concatenate([rng.normal(size=3), unit(rng, 4), np.zeros(3), unit(rng, 4)])
        qpos[7:10] = qpos[:3] + rng.uniform(-0.07, 0.07, 3)
        mujoco.mj_collision(model, data := posed(model, qpos))
        if data.ncon and (data.contact.dist.min() > -0.004 or rng.random() < 0.3):
            poses.append(qpos)
    return np.array(poses)


def compare_two_bodies(model, count, lanes=None):
    rng = np.random.default_rng(0)
    qvel = rng.normal(size=(count, 12)) * np.tile([0.1] * 3 + [2.0] * 3, 2)
    arrays, step = started(model, overlapping(model, rng, count), qvel, lanes)
    return compare_step([(model, mujoco.MjData(model))] * count, arrays, step)


@pytest.mark.parametrize("lanes", [None, 1])
@pytest.mark.parametrize(
    "forms", ["sphere-sphere", "sphere-capsule", "capsule-capsule", "sphere-box", "capsule-box", "box-box"]
)
def test_one_step_of_two_free_bodies_is_mujocos(forms, lanes):
    seen = compare_two_bodies(two_bodies(*forms.split("-")[::-1]), 1000, lanes)
    assert seen[forms] >= 700, seen


@pytest.mark.parametrize(
    ("more", "contact"),
    [
        ('condim="1"', ""),
        ('condim="4" margin="0.001" solref="0.04 0.7"', ""),
        ('condim="6" solimp="0.5 0.9 0.01 0.3 3"', ""),
        ('contype="0" conaffinity="0"', '<pair geom1="1" geom2="0" condim="6" friction="0.9 0.3 0.02 0.01 0.003"/>'),
        ("", '<pair geom1="0" geom2="1" margin="0.002" solref="-2000 -60" friction="0.1 0.1"/>'),
    ],
)
def test_a_contact_has_the_models_parameters(more, contact):
    assert compare_two_bodies(two_bodies("capsule", "box", more, contact), 200)["capsule-box"] >= 140


def test_parallel_capsules_touch_at_both_ends():
    model = two_bodies("capsule", "capsule")
    along = posed(model, model.qpos0).geom_xmat[0].reshape(3, 3)
    qpos = np.tile(model.qpos0, (3, 1))
    qpos[:, 7:10] = [along @ (0.026, 0, shift) for shift in (0, 0.02, -0.04)]
    arrays, step = started(model, qpos, np.zeros((3, 12)))
    data = mujoco.MjData(model)
    assert compare_step([(model, data)] * 3, arrays, step)["capsule-capsule"] == 3 and data.ncon == 2


def stepped(sim, rng, steps, before_step):
    """Compare every other physics step."""
    models, seen = [with_its_draws(sim, e) for e in range(sim.num_envs)], Counter()
    actuate, advance = sim.batch.program(sim.actuators.stages), sim.batch.program(sim.engine.step(True))
    for k in range(steps):
        before_step(k)
        actuate()
        if k % 2:
            seen += compare_step(models, sim.arrays, advance)
        else:
            advance()
    return seen


@pytest.mark.parametrize(
    ("robot", "kinds"),
    [("microduck", ("capsule-box", "box-box")), ("quadruped", ("capsule-capsule", "sphere-capsule"))],
)
def test_one_step_is_mujocos_on_robots_that_cross_their_legs_and_thrash(robot, kinds):
    sim, rng = simulation("aba", 32, (f"robot={robot}", "randomization=wide"), threads=1), np.random.default_rng(0)
    crossed = [("hip_roll" in joint) * (-0.6 if "left" in joint else 0.6) for joint in sim.robot.joints]

    def command(k):
        if k % 50 == 0:
            flail(sim, rng, np.geomspace(0.3, 2.0, 32)[:, None])
            sim.actuators.signals.command.add(np.arange(16), crossed)

    seen = stepped(sim, rng, 600, command)
    assert seen[kinds[0]] >= 1000 and seen[kinds[1]] >= 300, seen


def test_one_step_is_mujocos_with_a_ball_between_foot_and_floor():
    config, robot = setup("randomization=wide")
    robot, rng = robot.among(ball := Ball()), np.random.default_rng(0)
    sim = Simulation(robot, config.actuator, config.randomization, 32, PhysicsConfig(threads=1))
    assert sim.engine_name == "aba"

    def stand_on_it(k):
        if k % 40 == 0:
            qpos = np.tile(robot.home_qpos, (32, 1))
            qpos[:, 2] += 2 * ball.radius - 0.001
            qpos[:, -7:-4] = rng.normal((0, 0.04, ball.radius), (0.01, 0.01, 0), (32, 3))
            qpos[:, [0, -7]] += rng.uniform(-3, 3, (32, 1))
            sim.arrays.qpos.write(EVERYONE, qpos)
            sim.arrays.qvel.write(EVERYONE, 0.0)
            flail(sim, rng, 0.1)

    seen = stepped(sim, rng, 200, stand_on_it)
    assert min(seen["sphere-box"], seen["sphere"]) >= 1500, seen


def random_forest(rng):
    """Free and fixed trees in any order, with random masks, excludes, pairs and gears."""
    spec = on_a_floor()
    for floating in rng.permutation([True, True, False]):
        add_random_tree(spec, rng, floating, most_bodies=5, forms=rng.choice([2, 3]))
    for k, element in enumerate([*spec.bodies[1:], *spec.geoms, *spec.joints]):
        element.name = str(k)
    model = spec.compile()
    moving = [geom for geom in spec.geoms if model.body_weldid[geom.parent.id]]
    for geom in spec.geoms[1:]:
        geom.contype, geom.conaffinity = rng.integers(4, size=2) * (geom in moving)
        geom.priority, geom.condim = rng.integers(2), rng.choice([1, 3, 3, 4])
    for _ in range(2):
        spec.add_exclude(**{f"bodyname{k + 1}": g.parent.name for k, g in enumerate(rng.choice(moving, 2, False))})
    a, b = rng.choice(moving, 2, replace=False)
    spec.add_pair(geomname1=a.name, geomname2=b.name)
    joints = [joint.name for joint in spec.joints if joint.type != mujoco.mjtJoint.mjJNT_FREE]
    for leader in (True, rng.random() < 0.5):
        names = rng.choice(joints, 2, replace=False)
        gear = spec.add_equality(type=mujoco.mjtEq.mjEQ_JOINT, name1=names[0], name2=names[1] if leader else "")
        gear.data[:5] = rng.normal(size=5) * (0.01, 1, 0.2, 0.1, 0.1)
    if rng.random() < 0.3:
        spec.option.disableflags |= mujoco.mjtDisableBit.mjDSBL_FILTERPARENT.value
    return spec.compile()


def test_one_step_is_mujocos_on_random_forests():
    """In a few, links are jammed in each other with thousands of newtons, whose rounding in float32 shows."""
    rng, seen, count = np.random.default_rng(0), Counter(), 32
    for _ in range(12):
        model = random_forest(rng)
        qpos = np.tile(model.qpos0, (count, 1)) + rng.normal(size=(count, model.nq)) * 0.03
        for first in model.jnt_qposadr[model.jnt_type == mujoco.mjtJoint.mjJNT_FREE.value]:
            qpos[:, first + 3 : first + 7] = [unit(rng, 4) for _ in range(count)]
        arrays, step = started(model, qpos, rng.normal(size=(count, model.nv)) * 0.3, max_contacts=32)
        arrays.effort.write(EVERYONE, rng.normal(size=(count, model.nv)) * 0.1)
        for _ in range(8):
            seen += compare_step([(model, mujoco.MjData(model))] * count, arrays, step, at_worst=3)
            for _ in range(3):
                step()
    for kind in ("sphere-sphere", "sphere-capsule", "capsule-capsule", "sphere-box", "capsule-box", "gear"):
        assert seen[kind] >= 100, seen
    assert seen["states"] >= 3000 and seen["different"] <= 0.002 * seen["states"], seen


def momentum(model, qpos, qvel):
    """Linear, and angular about the world's origin."""
    data = posed(model, qpos)
    data.qvel = qvel
    mujoco.mj_forward(model, data)
    mujoco.mj_subtreeVel(model, data)
    linear = data.subtree_linvel[0] * model.body_subtreemass[0]
    return linear, data.subtree_angmom[0] + np.cross(data.subtree_com[0], linear)


@pytest.mark.parametrize("forms", ["sphere-sphere", "capsule-box", "box-box"])
def test_a_collision_keeps_the_momentum(forms):
    model, rng = two_bodies(*forms.split("-")), np.random.default_rng(0)
    model.geom_pos[:], model.body_ipos[:], model.opt.timestep = 0, 0, 0.001
    mujoco.mj_setConst(model, mujoco.MjData(model))
    qpos = np.array([[0, 0, 0, *unit(rng, 4), 0.12, *rng.uniform(-0.015, 0.015, 2), *unit(rng, 4)] for _ in range(32)])
    qvel = np.tile(np.eye(12)[0] - 0.3 * np.eye(12)[6], (32, 1))
    arrays, step = started(model, qpos, qvel)
    for _ in range(120):
        step()
    assert (arrays.qvel.numpy()[:, 6] > -0.1).all()
    for e in range(32):
        before, after = (
            momentum(model, qpos[e], qvel[e]),
            momentum(model, arrays.qpos.numpy()[e], arrays.qvel.numpy()[e]),
        )
        np.testing.assert_allclose(after[0], before[0], atol=1e-5 * model.body_mass[1])
        # Of a hit 30 mm off centre. Euler's steps change a tumbling body's a little, in MuJoCo too.
        np.testing.assert_allclose(after[1], before[1], atol=0.01 * 0.03 * model.body_mass[1])


def test_boxes_stack_and_slide_off_each_other_as_in_mujoco():
    spec, rng = on_a_floor(), np.random.default_rng(0)
    for size in ((0.06, 0.06, 0.02), (0.06, 0.06, 0.02), (0.03, 0.02, 0.01)):
        body = spec.worldbody.add_body()
        body.add_freejoint()
        body.add_geom(type=Geom.mjGEOM_BOX, size=size, friction=(0.5, 0, 0))
    model = spec.compile()
    qpos, qvel = np.tile(model.qpos0, (16, 1)), np.zeros((16, 18))
    qpos[:, [2, 9, 16]] = 0.02, 0.06, 0.1
    qpos[1:, [13, 20]] = rng.uniform(-0.5, 0.5, (15, 2))  # The first has two boxes that lie exactly on each other.
    qvel[:, 12:14] = rng.uniform(-0.3, 0.3, (16, 2))
    arrays, step = started(model, qpos, qvel)
    for _ in range(200):
        step()
    for e in range(16):
        data = mujoco.MjData(model)
        data.qpos, data.qvel = qpos[e], qvel[e]
        mujoco.mj_step(model, data, 200)
        np.testing.assert_allclose(posed(model, arrays.qpos.numpy()[e]).xpos, posed(model, data.qpos).xpos, atol=1e-4)
    assert abs(arrays.qvel.numpy()).max() < 1e-3 and not arrays.unsolved.numpy().any()


def test_contacts_beyond_the_room_are_counted_in_their_own_environment():
    model = two_bodies("box", "box")
    qpos = np.tile(model.qpos0, (2, 1))
    qpos[0, 7:10] = posed(model, model.qpos0).geom_xmat[0].reshape(3, 3) @ (0, 0, 0.026)
    for room, expected in ((3, [1, 0]), (4, [0, 0])):
        arrays, step = started(model, qpos, np.zeros((2, 12)), max_contacts=room)
        step()
        assert arrays.dropped.numpy().tolist() == arrays.unsolved.numpy().tolist() == expected
        assert abs(arrays.qvel.numpy()[0]).max() > 0.001 and not arrays.qvel.numpy()[1].any()


def test_one_step_is_mujocos_with_a_gear_on_a_servo_that_has_backlash(tmp_path):
    gear = '<equality><joint joint1="head_pitch" joint2="neck_pitch" polycoef="0.07 0.8 0 0 0"/></equality><contact>'
    config, _ = setup("randomization=wide", "randomization.daemon_share=0")
    robot = load(edited(tmp_path, ("<contact>", gear)), backlash=True)
    sim = Simulation(robot, config.actuator, config.randomization, 16, PhysicsConfig(threads=1))
    rng = np.random.default_rng(0)
    assert sim.engine_name == "aba" and list(robot.gears) == ["head_pitch"]
    assert stepped(sim, rng, 200, lambda k: k % 30 or flail(sim, rng, 0.6))["gear"] >= 1500


def test_without_self_collision_the_legs_cross_and_the_ball_is_still_hit():
    _, robot = setup("randomization=none")
    robot = robot.among(Ball())
    qpos = np.tile(robot.home_qpos, (2, 1))
    qpos[:, 2] = 1.0
    qpos[0, robot.model.jnt_qposadr[robot.joint_ids(["left_hip_roll", "right_hip_roll"])]] = -0.38, 0.38
    qpos[1, -7:-4] = (0.05, 0, 1.0)
    for colliding in (True, False):
        arrays, step = started(robot.model, qpos, np.zeros((2, robot.model.nv)), self_collision=colliding)
        step()
        assert (arrays.self_contacts.numpy() > 0).tolist() == [colliding, False]
        assert (abs(arrays.qvel.numpy()[:, -6]) > 0.01).tolist() == [False, True]


def test_a_model_whose_scratch_would_overflow_the_stack_steps_on_narrower_lanes():
    spec = on_a_floor()
    (body := spec.worldbody.add_body(pos=(0, 0, 0.009))).add_freejoint()
    body.add_geom(size=(0.005, 0, 0))
    for k in range(20):
        body = body.add_body(pos=(0.1 * bool(k), 0, 0))
        body.add_joint(axis=(0, 1, 0), armature=0.01)
        for y in range(4):
            body.add_geom(type=Geom.mjGEOM_BOX, size=(0.02, 0.01, 0.01), pos=(0, 0.03 * y, 0), condim=6)
    model = spec.compile()
    arrays, step = started(model, np.tile(model.qpos0, (2, 1)), np.zeros((2, model.nv)), lanes=16)
    step()
    mujoco.mj_step(model, data := mujoco.MjData(model))
    np.testing.assert_allclose(arrays.qvel.numpy()[0], data.qvel, atol=1e-3)
