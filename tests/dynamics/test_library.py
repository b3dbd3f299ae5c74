"""The dynamics against Pinocchio's and MuJoCo's, which compute in float64."""

import mujoco
import numpy as np
import pinocchio as pin
import pytest
from random_trees import Twin, random_poses, random_tree

from sim2real.compute.batch import Batch
from sim2real.dynamics import Dynamics, inverse_inertia_stages
from sim2real.errors import InputError
from sim2real.physics.engines.protocol import Arrays
from sim2real.robot import Robot, RobotConfig

ENVS = 3
TOLERANCE = 1e-4  # of the largest value compared


def microduck(backlash):
    robot = Robot(RobotConfig(path="microduck/microduck.xml"), backlash)
    robot.model.dof_armature[robot.dof_index] = 0.0018
    return robot.model


@pytest.fixture(scope="module", params=["microduck", "microduck with play", *range(24)])
def case(request):
    if isinstance(request.param, str):
        rng, model = np.random.default_rng(0), microduck("play" in request.param)
    else:
        rng = np.random.default_rng(request.param)
        model = random_tree(rng, rng.integers(1, 25), floating=request.param % 2)
    state = random_poses(rng, model, ENVS), rng.normal(size=(ENVS, model.nv)) * 2
    return (
        model,
        Dynamics(model, ENVS),
        state,
        rng.normal(size=(ENVS, model.nv)),
        rng.normal(size=(ENVS, model.nbody, 6)),
    )


def assert_close(ours, theirs, tolerance=TOLERANCE):
    np.testing.assert_allclose(ours, theirs, rtol=0, atol=tolerance * np.abs(theirs).max())


def pinocchio_motion(model, qpos, qvel, wrench, frame, effort=None, qacc=None):
    """qacc, effort, and the bodies' accelerations and forces."""
    twin = Twin(model)
    q, v, turn, drift = twin.state(qpos, qvel)
    # A free base's armature resists MuJoCo's acceleration, which lacks the drift of Pinocchio's.
    offset = model.dof_armature * drift
    pin.forwardKinematics(twin.model, twin.data, q)
    frames = [
        pin.SE3((twin.data.oMi[joint].rotation.T), placed.translation) if frame == "world" else placed
        for joint, placed in twin.bodies
    ]
    external = [pin.Force.Zero() for _ in range(twin.model.njoints)]
    for (joint, _), placed, applied in zip(twin.bodies, frames, wrench, strict=True):
        external[joint] += placed.act(pin.Force(applied))
    if qacc is None:
        convention = pin.Convention.WORLD if frame == "world" else pin.Convention.LOCAL
        a = pin.aba(twin.model, twin.data, q, v, turn @ effort + offset, external, convention).copy()
    else:
        a = turn @ qacc + drift
    tau = pin.rnea(twin.model, twin.data, q, v, a, external) - offset
    pin.forwardKinematics(twin.model, twin.data, q, v, a)
    acceleration, force = np.zeros((2, model.nbody, 6))
    for body, ((joint, _), placed) in enumerate(zip(twin.bodies, frames, strict=True)):
        if joint:
            velocity = placed.actInv(twin.data.v[joint])
            acceleration[body] = placed.actInv(twin.data.a[joint]).vector
            acceleration[body, :3] += np.cross(velocity.angular, velocity.linear)
            force[body] = placed.actInv(twin.data.f[joint]).vector
    return turn.T @ (a - drift), turn.T @ tau, acceleration, force


@pytest.mark.parametrize("frame", ["world", "link"])
@pytest.mark.parametrize(("solve", "given"), [("forward", "effort"), ("inverse", "qacc")])
def test_equals_pinocchio(case, frame, solve, given):
    model, dynamics, (qpos, qvel), values, wrench = case
    motion = getattr(dynamics, solve)(qpos, qvel, values, wrench, frame, bodies=True)
    for e in range(ENVS):
        expected = pinocchio_motion(model, qpos[e], qvel[e], wrench[e], frame, **{given: values[e]})
        for ours, theirs in zip(vars(motion).values(), expected, strict=True):
            assert_close(ours[e], theirs)


def test_inverse_inertia_equals_pinocchio(case):
    model, dynamics, (qpos, qvel), _, _ = case
    twin, ours = Twin(model), dynamics.inverse_inertia(qpos)
    for e in range(ENVS):
        q, _, turn, _ = twin.state(qpos[e], qvel[e])
        assert_close(ours[e], turn.T @ pin.computeMinverse(twin.model, twin.data, q) @ turn)


def test_both_forms_equal_mujoco_after_a_call_with_wrenches(case):
    model, dynamics, (qpos, qvel), effort, wrench = case
    dynamics.forward(qpos, qvel, effort, wrench)
    data = mujoco.MjData(model)
    data.qpos, data.qvel = qpos[0], qvel[0]
    mujoco.mj_forward(model, data)
    expected = np.empty((1, model.nv))
    mujoco.mj_solveM(model, data, expected, (effort[0] - data.qfrc_bias)[None])
    for frame in ("world", "link"):
        assert_close(dynamics.forward(qpos[0], qvel[0], effort[0], frame=frame).qacc[-1], expected[0])


def test_the_link_frame_form_keeps_its_digits_on_a_long_chain():
    rng = np.random.default_rng(0)
    model = random_tree(rng, 128, floating=False, branching=0.0, plain=True)
    qpos, (qvel, effort) = random_poses(rng, model, 1)[0], rng.normal(size=(2, model.nv))
    expected, *_ = pinocchio_motion(model, qpos, qvel, np.zeros((model.nbody, 6)), "link", effort)
    assert_close(Dynamics(model).forward(qpos, qvel, effort, frame="link").qacc[0], expected)


def test_a_block_of_the_inverse_inertia_follows_each_environments_fields():
    rng, model = np.random.default_rng(1), microduck(backlash=True)
    batch = Batch(20, threads=2)
    arrays, dofs = Arrays(batch, model), [9, 6, 30, 2]
    out = batch.field("block", np.full((4, 4), np.nan))
    run = batch.program(inverse_inertia_stages(batch, model, arrays, dofs, out))
    library = Dynamics(model, 20)
    qpos = random_poses(rng, model, 20)
    changed = {
        name: getattr(model, name) * rng.uniform(0.8, 1.2, (20, *getattr(model, name).shape))
        for name in ("body_mass", "body_ipos", "body_inertia", "dof_armature")
    }
    for name, values in {"qpos": qpos, **changed}.items():
        getattr(arrays, name).write(slice(None), values.reshape(20, -1))
    run()
    library.set_inertias(**changed)
    for e in (0, 19):
        for name, values in changed.items():
            getattr(model, name)[:] = values[e]
        twin = Twin(model)
        q, _, turn, _ = twin.state(qpos[e], np.zeros(model.nv))
        expected = turn.T @ pin.computeMinverse(twin.model, twin.data, q) @ turn
        assert_close(out.numpy()[e], expected[np.ix_(dofs, dofs)])
        assert_close(library.inverse_inertia(qpos)[e], expected)


@pytest.mark.parametrize(
    ("bodies", "message"),
    [
        ('<body><joint name="hip" type="ball"/><geom size="1"/></body>', "ball joint 'hip'"),
        ('<body><freejoint/><geom size="1"/></body><body><joint name="door"/><geom size="1"/></body>', "'door'"),
        ('<body><geom size="1"/></body>', "no joints"),
    ],
)
def test_other_mechanisms_are_refused(bodies, message):
    with pytest.raises(InputError, match=message):
        Dynamics(mujoco.MjModel.from_xml_string(f"<mujoco><worldbody>{bodies}</worldbody></mujoco>"))


def test_bad_arguments_are_named():
    model = microduck(backlash=False)
    dynamics, zeros = Dynamics(model, 2), np.zeros(model.nv)
    with pytest.raises(InputError, match=r"qpos must have the shape \(21,\) or \(2, 21\), not \(20,\)"):
        dynamics.forward(zeros, zeros, zeros)
    with pytest.raises(InputError, match="Unknown frame 'local'"):
        dynamics.inverse(model.qpos0, zeros, zeros, frame="local")
    with pytest.raises(InputError, match="body_mass must not be negative"):
        dynamics.set_inertias(body_mass=-model.body_mass)
