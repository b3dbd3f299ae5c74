"""The spheres, capsules and boxes that stand in for other shapes in contacts between moving bodies."""

import json

import mujoco
import numpy as np
import pytest
from aba_cases import started
from robot_files import CORNERS, edited, numbers
from scipy.spatial.transform import Rotation

from sim2real.cli import main
from sim2real.robot.geometry import all_directions
from sim2real.robot.simple_shapes import fitted_shapes, simple_shape

TURN = Rotation.from_euler("xyz", (0.3, -0.8, 1.1))
BALL = all_directions(600)


def parts(vertices, apart=1.0):
    """Two of one mesh, in space."""
    bodies = "".join(f'<body pos="{x} 0 0"><freejoint/><geom type="mesh" mesh="part"/></body>' for x in (0, apart))
    return mujoco.MjModel.from_xml_string(
        f"""<mujoco><option timestep="0.005" gravity="0 0 0"><flag eulerdamp="disable"/></option>
        <asset><mesh name="part" vertex="{numbers(vertices)}"/></asset><worldbody>{bodies}</worldbody></mujoco>"""
    )


@pytest.mark.parametrize(
    ("vertices", "form", "size"),
    [
        (CORNERS * (0.04, 0.02, 0.01), "box", (0.01, 0.02, 0.04)),
        (CORNERS * 0.02, "box", (0.02, 0.02, 0.02)),  # Its principal axes say nothing.
        (BALL * 0.01 + np.sign(BALL) * (0, 0, 0.03), "capsule", (0, 0.01, 0.03)),
    ],
)
def test_a_mesh_of_a_simple_shape_gets_that_shape(vertices, form, size):
    model = parts(TURN.apply(vertices) + np.array([0.1, 0.2, -0.05]))
    shape = simple_shape(model, 0)
    assert shape.form.name == f"mjGEOM_{form.upper()}" and shape.error < 3e-4
    np.testing.assert_allclose(np.sort(shape.size), size, atol=2e-4)
    np.testing.assert_allclose(shape.placed(model, 0)[0], (0.1, 0.2, -0.05), atol=2e-4)


def test_the_error_is_how_far_the_surfaces_are_apart():
    model = mujoco.MjModel.from_xml_string(
        '<mujoco><worldbody><geom type="ellipsoid" size="0.02 0.021 0.022"/></worldbody></mujoco>'
    )
    shape = simple_shape(model, 0)
    assert 0.0003 < shape.error <= 0.00105 and shape.radius == pytest.approx(0.0205, abs=0.0006)


def test_meshes_bounce_off_each_other_as_their_boxes_do_in_mujoco():
    size = (0.04, 0.02, 0.01)
    model, qvel = parts(CORNERS * size, 0.1), np.eye(12)[:1] * 0.5
    boxes = mujoco.MjSpec.from_string('<mujoco><option timestep="0.005" gravity="0 0 0"/></mujoco>')
    qpos = model.qpos0.copy()
    qpos[8], qpos[10:] = 0.01, TURN.as_quat(scalar_first=True)
    for _ in range(2):
        (body := boxes.worldbody.add_body()).add_freejoint()
        body.add_geom(type=mujoco.mjtGeom.mjGEOM_BOX, size=size)
    (arrays, step), data = started(model, qpos[None], qvel), mujoco.MjData(reference := boxes.compile())
    data.qpos, data.qvel = qpos, qvel[0]
    for _ in range(40):
        step()
    mujoco.mj_step(reference, data, 40)
    assert data.qvel[6] > 0.1
    np.testing.assert_allclose(arrays.qvel.numpy()[0], data.qvel, atol=5e-3)


def test_parts_that_are_near_at_rest_are_not_jammed_by_their_fits():
    wedge = [(x, y, z) for x, y in ((0, 0), (0.06, 0), (0, 0.06)) for z in (-0.01, 0.01)]
    model = parts(wedge, 0.0)
    home = model.qpos0.copy()
    home[7:] = 0.061, 0.061, 0, 0, 0, 0, 1  # Their long sides face each other, 1.4 mm apart.
    assert all(shape.error > 0.002 for shape in fitted_shapes(model).values())
    pressed = home - np.eye(14)[7] * 0.004 - np.eye(14)[8] * 0.004
    arrays, step = started(model, np.stack([home, pressed]), np.zeros((2, 12)), home_qpos=home)
    step()
    assert (abs(arrays.qvel.numpy()).max(axis=1) > 0).tolist() == [False, True]


def test_check_shows_the_fitted_shapes(tmp_path, capsys):
    neck = ('name="neck" class="shell" type="capsule"', 'name="neck" class="shell" type="cylinder"')
    model = str(edited(tmp_path, neck))
    assert main(["check", model]) == 0
    assert "geom 'neck': a " in capsys.readouterr().out
    main(["check", model, "--json"])
    (fit,) = json.loads(capsys.readouterr().out)["fitted_shapes"]
    assert fit["body"] == "neck" and fit["error_m"] < 0.005
    np.testing.assert_allclose(fit["pos"], (0, -0.0145, 0.025), atol=5e-4)
