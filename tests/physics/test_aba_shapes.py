"""Cylinders, ellipsoids and meshes on the ground in `aba`, against MuJoCo; and the naming of what it cannot do."""

import mujoco
import numpy as np
import pytest
from robot_files import CORNERS, cad_export, edited, load, numbers

from sim2real.compute.batch import Batch
from sim2real.errors import InputError
from sim2real.physics import PhysicsConfig
from sim2real.physics.engines.aba import AbaEngine, unsupported_features
from sim2real.physics.engines.aba.convex import HULL_TOLERANCE, simplified_hull
from sim2real.physics.engines.protocol import Arrays
from sim2real.robot.geometry import low_points, posed

COUNT = 64
TURNS = np.linspace(0, 2 * np.pi, 60, endpoint=False)
# A sole with an oval outline, a bevelled edge and a hollow that its hull covers.
OVAL = [
    (0.04 * s * np.cos(t), 0.025 * s * np.sin(t), z) for s, z in ((0.9, -0.006), (1, -0.003), (1, 0.006)) for t in TURNS
]


def loose_part(geom, vertices=CORNERS, floor=""):
    return mujoco.MjModel.from_xml_string(
        f"""<mujoco><option timestep="0.005"><flag eulerdamp="disable"/></option>
        <asset><mesh name="part" vertex="{numbers(vertices)}"/></asset>
        <worldbody><geom type="plane" size="0 0 1" friction="0.5" {floor}/>
        <body><freejoint/><geom pos="0.01 0.02 0" euler="20 -35 50" {geom}/></body></worldbody></mujoco>"""
    )


def on_aba(model, qpos, qvel, steps=1):
    batch = Batch(len(qpos), "cpu", None, 1)
    arrays = Arrays(batch, model)
    engine = AbaEngine(batch, model, arrays)
    arrays.qpos.write(slice(None), qpos)
    arrays.qvel.write(slice(None), qvel)
    batch.program(engine.refresh())()
    step = batch.program(engine.step(True))
    for _ in range(steps):
        step()
    assert not arrays.unsolved.numpy().any()
    return arrays.qpos.numpy().copy(), arrays.qvel.numpy().copy()


def on_mujoco(model, qpos, qvel, steps=1):
    results = []
    for position, velocity in zip(qpos, qvel, strict=True):
        data = mujoco.MjData(model)
        data.qpos[:], data.qvel[:] = position, velocity
        mujoco.mj_step(model, data, steps)
        results.append((data.qpos.copy(), data.qvel.copy()))
    return tuple(map(np.array, zip(*results, strict=True)))


def touching(model, tilts, depth):
    """States in which the geom is turned from level by about `tilts` and lies up to `depth` in the floor."""
    rng, qpos = np.random.default_rng(0), np.zeros((len(tilts), 7))
    for pose, tilt in zip(qpos, tilts, strict=True):
        pose[3:] = model.geom_quat[1] * (1, -1, -1, -1) + rng.normal(size=4) * tilt
        pose[3:] /= np.linalg.norm(pose[3:])
        pose[2] = -low_points(model, posed(model, pose), 1)[:, 2].min() - rng.uniform(0.1, 1) * depth
    return qpos, rng.normal(size=(len(qpos), 6)) * (0.1, 0.1, 0.1, 2, 2, 2)


@pytest.mark.parametrize(
    ("geom", "floor"),
    [
        ('type="cylinder" size="0.03 0.01"', ""),
        ('type="cylinder" size="0.01 0.04" condim="1"', 'condim="1"'),
        ('type="ellipsoid" size="0.04 0.02 0.01"', ""),
        ('type="box" size="0.04 0.02 0.01" margin="0.001" gap="0.002"', 'margin="0.0005"'),
        ('type="capsule" size="0.02 0.03" condim="4" friction="0.8 0.02" solref="0.05 0.8"', ""),
        ('type="sphere" size="0.022" condim="6" friction="0.8 0.02 0.01" priority="1" solimp="0.015 1 0.031"', ""),
    ],
)
def test_one_step_is_mujocos(geom, floor):
    model = loose_part(geom, floor=floor)
    qpos, qvel = touching(model, np.geomspace(0.003, 3, COUNT), 0.002)
    ours, theirs = (run(model, qpos, qvel)[1] - qvel for run in (on_aba, on_mujoco))
    assert np.median(np.abs(theirs[:, 3:]).max(axis=1)) > 0.02  # The ground acts.
    assert (np.abs(ours - theirs).max(axis=1) < 1e-3 * np.abs(theirs).max(axis=1) + 1e-5).all()


def test_a_box_as_a_mesh_steps_like_mujocos_box():
    size = (0.04, 0.02, 0.01)
    box, mesh = loose_part(f'type="box" size="{numbers(size)}"'), loose_part('type="mesh" mesh="part"', CORNERS * size)
    qpos, qvel = touching(box, np.geomspace(0.003, 3, COUNT), 0.002)
    np.testing.assert_allclose(on_aba(mesh, qpos, qvel)[1], on_mujoco(box, qpos, qvel)[1], atol=2e-3)


def test_a_dropped_sole_comes_to_rest_as_in_mujoco():
    model = loose_part('type="mesh" mesh="part"', [*OVAL, (0, 0, 0)])
    level = loose_part('type="box" size="0.04 0.025 0.006"')
    qpos, qvel = touching(level, np.full(16, 0.1), -0.005)
    (ours, speed), (theirs, _) = (run(model, qpos, 0 * qvel, 300) for run in (on_aba, on_mujoco))
    heights = [[posed(model, pose).geom_xpos[1, 2] for pose in poses] for poses in (ours, theirs)]
    np.testing.assert_allclose(*heights, atol=1e-4)
    assert np.abs(speed).max() < 0.01


def test_a_hull_keeps_its_reach_with_fewer_vertices():
    turns = np.linspace(0, 2 * np.pi, 2000)
    wheel = np.array([(0.02 * np.cos(t), 0.02 * np.sin(t), z) for t in turns for z in (-0.005, 0.005)])
    kept, directions = simplified_hull(wheel), np.random.default_rng(0).normal(size=(3, 500))
    directions /= np.linalg.norm(directions, axis=0)
    assert len(kept) < 150
    assert ((wheel @ directions).max(axis=0) - (kept @ directions).max(axis=0)).max() < 1.5 * HULL_TOLERANCE
    assert len(simplified_hull(CORNERS * 0.01)) == 8


def test_a_cad_export_on_mesh_soles_steps_like_mujoco(tmp_path):
    robot = load(cad_export(tmp_path, (0.3, -0.5, 0.7, 0.4), play="{}_backlash"), backlash=True)
    rng = np.random.default_rng(0)
    qpos = np.repeat(robot.home_qpos[None], 16, axis=0)
    qpos[:, 2] -= 0.002
    qpos[:, robot.qpos_index] += rng.normal(size=(16, 14)) * 0.005
    qvel = rng.normal(size=(16, 34)) * 0.1
    assert PhysicsConfig().choose(robot.model)[0] == "aba"
    np.testing.assert_allclose(on_aba(robot.model, qpos, qvel)[1], on_mujoco(robot.model, qpos, qvel)[1], atol=2e-3)


@pytest.mark.parametrize(
    ("edit", "reason"),
    [
        (
            ("<contact>", '<equality><connect body1="left_foot" body2="trunk" anchor="0 0 0"/></equality><contact>'),
            "closed loop",
        ),
        (('<joint name="head_roll"[^>]*>', '<joint name="nod" type="ball"/>'), "ball joint 'nod'"),
        (
            ("</worldbody>", '<body name="step" pos="1 0 0"><geom type="box" size="0.1 0.1 0.01"/></body></worldbody>'),
            "box of body 'step'",
        ),
        (
            ("</worldbody>", '<geom name="wall" type="plane" size="1 1 1" pos="-1 0 0" zaxis="1 0 0"/></worldbody>'),
            "geom 'wall'",
        ),
        (('<joint name="head_roll"', '<joint name="head_roll" margin="0.1"'), "margin on joint 'head_roll'"),
    ],
)
def test_what_aba_cannot_simulate_is_named(tmp_path, edit, reason):
    model = load(edited(tmp_path, edit, ("<keyframe>.*</keyframe>", ""))).model
    assert len(unsupported_features(model)) == 1
    engine, why = PhysicsConfig().choose(model)
    assert engine == "mujoco"
    assert reason in why
    with pytest.raises(InputError, match=f"{reason}.*Use physics=mujoco"):
        PhysicsConfig(engine="aba").choose(model)
