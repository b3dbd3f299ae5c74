"""Constraint forces in plain MuJoCo, against its total, closed forms, and the principle of virtual work."""

import runpy
from pathlib import Path

import mujoco
import numpy as np
import pytest

from sim2real.errors import InputError
from sim2real.physics.constraints import Constraint, Release, Wrench, constraint_names

EXAMPLE = Path(__file__).parents[2] / "examples" / "two_poles.py"
KINDS = ("equality", "limit", "friction", "contact")

# One of everything, each on a mechanism of its own, so that no reaction on another moving body shares its dofs.
ZOO = """
<mujoco>
  <option jacobian="{jacobian}" cone="{cone}"/>
  <default><geom type="box" size=".1 .15 .2" mass="2" contype="0" conaffinity="0"/></default>
  <worldbody>
    <geom type="plane" size="0 0 1" contype="1" conaffinity="1"/>
    <site name="hook" pos="5.1 0 1.2"/>
    <body name="crate" pos="0 0 .199"><freejoint/><geom contype="1" conaffinity="1" condim="6"/></body>
    <body name="lid" pos=".03 0 .598"><freejoint/><geom contype="1" conaffinity="1"/></body>
    <body name="bob" pos="1 0 1" euler="10 20 30"><freejoint/><geom/></body>
    <body name="sign" pos="2 0 1" euler="30 20 10"><freejoint/><geom/></body>
    <body name="door" pos="3 0 1" euler="0 0 30">
      <joint name="hinge" axis="0 1 0" pos="-.3 0 0" range="-9 2" frictionloss=".5"/><geom/>
    </body>
    <body name="lift" pos="4 0 1">
      <joint name="rail" type="slide" pos=".1 0 0" axis="0 .6 .8" range="-.01 1" frictionloss="3"/><geom/>
    </body>
    <body name="lamp" pos="5 0 1"><freejoint/><geom/><site name="eye" pos=".1 0 .2"/></body>
    <body name="arm" pos="6 0 1" euler="0 0 50">
      <joint name="socket" type="ball" pos="-.3 0 0" range="0 3" frictionloss=".1"/><geom/>
    </body>
    <body name="gear" pos="7 0 1"><joint name="gear" axis="0 1 0" pos="-.2 0 0"/><geom/></body>
    <body name="drum" pos="8 0 1"><joint name="drum" axis="0 1 0" pos="-.2 0 0"/><geom/></body>
  </worldbody>
  <tendon><fixed name="rope" range="-1 .02" frictionloss=".2"><joint joint="drum" coef="2"/></fixed></tendon>
  <equality>
    <connect name="pin" body1="bob" anchor=".1 0 .3"/>
    <weld name="bracket" body1="sign" anchor="2.3 .1 1" torquescale="2"/>
    <connect name="chain" site1="eye" site2="hook"/>
    <joint name="lock" joint1="gear"/>
  </equality>
</mujoco>
"""


def zoo(jacobian="dense", cone="pyramidal", steps=300):
    model = mujoco.MjModel.from_xml_string(ZOO.format(jacobian=jacobian, cone=cone))
    data = mujoco.MjData(model)
    data.xfrc_applied[model.body("crate").id] = 2, 1, 0, 0, 0, 0.1
    mujoco.mj_step(model, data, steps)
    mujoco.mj_forward(model, data)
    return model, data


def every_constraint(model):
    return [Constraint(model, kind, name) for kind in KINDS for name in constraint_names(model, kind)]


@pytest.mark.parametrize("cone", ["pyramidal", "elliptic"])
@pytest.mark.parametrize("jacobian", ["dense", "sparse"])
def test_the_named_forces_add_up_to_mujocos_total(jacobian, cone):
    model, data = zoo(jacobian, cone)
    assert mujoco.mj_isSparse(model) == (jacobian == "sparse")
    # The crate's contacts include those with the lid.
    parts = [c for c in every_constraint(model) if c.name != "lid"]
    np.testing.assert_array_equal(np.sort(np.concatenate([c.rows(data) for c in parts])), np.arange(data.nefc))
    np.testing.assert_allclose(sum(c.joint_force(data) for c in parts), data.qfrc_constraint, atol=1e-9)


@pytest.mark.parametrize("cone", ["pyramidal", "elliptic"])
@pytest.mark.parametrize("jacobian", ["dense", "sparse"])
def test_each_wrench_does_the_work_of_its_joint_force(jacobian, cone):
    model, data = zoo(jacobian, cone)
    active = [c for c in every_constraint(model) if c.body is not None and len(c.rows(data))]
    names = {"pin", "bracket", "chain", "lock", "hinge", "rail", "socket", "crate", "lid"}
    assert {c.name for c in active} == names
    for constraint in active:
        wrench, applied = constraint.wrench(data).about((1, 2, 3)), np.zeros(model.nv)
        mujoco.mj_applyFT(model, data, wrench.force, wrench.moment, wrench.point, constraint.body, applied)
        own = model.dof_bodyid == constraint.body
        np.testing.assert_allclose(applied[own], constraint.joint_force(data)[own], atol=1e-9, err_msg=constraint.name)


def test_statics():
    model, data = zoo(steps=1500)
    weight = np.array([0, 0, 2 * 9.81])
    bracket = Constraint(model, "equality", "bracket").wrench(data)
    np.testing.assert_allclose(bracket.point, (2.3, 0.1, 1), atol=1e-3)
    np.testing.assert_allclose(bracket.force, weight, atol=1e-3)
    np.testing.assert_allclose(bracket.about(data.body("sign").xipos).moment, 0, atol=1e-3)
    np.testing.assert_allclose(Constraint(model, "contact", "lid").wrench(data).force, weight, atol=0.02)
    rail = sum(Constraint(model, kind, "rail").wrench(data).force for kind in ("limit", "friction"))
    np.testing.assert_allclose(rail, 0.8 * weight[2] * np.array([0, 0.6, 0.8]), atol=1e-2)


def test_a_handed_force_has_the_receivers_lever_arm():
    model, data = zoo(steps=1)
    pin = Constraint(model, "equality", "pin")
    force, lamp = pin.wrench(data).force, data.body("lamp")
    expected = np.zeros(model.nv)
    moment = lamp.xmat.reshape(3, 3).T @ np.cross(data.site("eye").xpos - lamp.xpos, force)
    expected[model.dof_bodyid == lamp.id] = *force, *moment
    assert np.linalg.norm(moment) > 0.1
    np.testing.assert_allclose(pin.handed_to(data, "eye"), expected, atol=1e-12)


def test_a_wrench_moved_gains_its_lever_arm():
    moved = Wrench(np.array([0, 0, 2.0]), np.zeros(3), np.array([3.0, 0, 0])).about((0, 0, 0))
    np.testing.assert_array_equal(moved.moment, (0, -6, 0))


def test_a_release_latches_and_frees_its_equality():
    model, data = zoo(steps=0)
    bracket = Constraint(model, "equality", "bracket")
    release = Release(lambda data: bracket.wrench(data).force[2] > 100, bracket)
    states = []
    for _ in range(400):
        data.body("sign").xfrc_applied[2] = -200 * data.time  # With its weight, 100 N at 0.4 s.
        states.append(release.update(data))
        mujoco.mj_step(model, data)
    assert release.time == pytest.approx(0.4, abs=0.01)
    assert states == sorted(states)
    assert not bracket.wrench(data).force.any()
    assert not bracket.joint_force(data).any()
    assert data.body("sign").xpos[2] < 0


def test_mistakes_are_named():
    model, data = zoo(steps=1)
    with pytest.raises(InputError, match=r"Unknown equality 'pim'\. Closest: 'pin'"):
        Constraint(model, "equality", "pim")
    with pytest.raises(InputError, match="Unknown limit 'gear'"):
        Constraint(model, "limit", "gear")
    with pytest.raises(InputError, match="Unknown kind of constraint 'weld'"):
        Constraint(model, "weld", "bracket")
    with pytest.raises(InputError, match="Read its joint_force"):
        Constraint(model, "limit", "rope").wrench(data)
    with pytest.raises(InputError, match="Unknown site 'ey'"):
        Constraint(model, "equality", "pin").handed_to(data, "ey")
    with pytest.raises(InputError, match="Only an equality"):
        Release(bool, Constraint(model, "limit", "hinge"))


def test_the_second_pole_follows_the_first_and_then_flies_free(tmp_path):
    example = runpy.run_path(str(EXAMPLE))
    run = example["simulate"]()
    flight = run["released"]
    held = run["qpos"][~flight]
    assert held[-1, 1, 2] == pytest.approx(1.0, abs=0.01)
    np.testing.assert_allclose(held[:, 1], held[:, 0], atol=5e-3)

    time, velocity = run["time"][flight], run["qvel"][flight, 1]
    assert np.ptp(time) > 0.3
    np.testing.assert_allclose(velocity, velocity[0] - np.outer(time - time[0], (0, 9.81, 0)), atol=1e-9)
    assert np.abs(run["qpos"][-1, 1] - run["qpos"][-1, 0]).max() > 0.3

    example["plot"](run, tmp_path / "poles.png")
    assert (tmp_path / "poles.png").read_bytes().startswith(b"\x89PNG")
