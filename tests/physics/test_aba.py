"""One step of `aba` against one of MuJoCo, and its independence of lanes and threads."""

import copy
from collections import Counter

import mujoco
import numpy as np
import pytest
from engine_cases import EVERYONE, flail, simulation
from random_trees import random_poses, unit

from sim2real.compute.batch import Batch
from sim2real.physics.engines.aba import AbaEngine
from sim2real.physics.engines.protocol import Arrays

Row, Geom, Joint = mujoco.mjtConstraint, mujoco.mjtGeom, mujoco.mjtJoint
RELATIVE = 1e-3  # of the largest change of speed in the step
ABSOLUTE = 1e-5  # [m/s or rad/s]: float32's rounding of the speeds themselves
WARM_START = ("aba/load", "aba/slack")
GRAZING = 1e-7  # A contact or limit this near to touching may round either way [m or rad].


def step_in_mujoco(model, data, arrays, e):
    """From the state of environment `e`: the change of speed, and the kinds of row that acted. None if grazing."""
    model.dof_frictionloss[:], model.dof_damping[:] = arrays.friction.numpy()[e], arrays.damping.numpy()[e]
    data.qpos, data.qvel, data.qfrc_applied = (field.numpy()[e] for field in (arrays.qpos, arrays.qvel, arrays.effort))
    mujoco.mj_step(model, data)
    kind, index, force = data.efc_type, data.efc_id, abs(data.efc_force)
    rubbing, stopped = kind == Row.mjCNSTR_FRICTION_DOF.value, kind == Row.mjCNSTR_LIMIT_JOINT.value
    if (abs(data.efc_pos[~rubbing]) < GRAZING).any():
        return None
    sliding = force[rubbing] >= model.dof_frictionloss[index[rubbing]] * (1 - 1e-9)
    kinds = {"sliding" if slides else "sticking" for slides in sliding}
    kinds |= {"backlash" if "backlash" in model.joint(j).name else "limit" for j in index[stopped & (force > 0)]}
    touching = data.contact.geom2[index[~rubbing & ~stopped & (force > 0)]]
    kinds |= {Geom(model.geom_type[geom]).name.removeprefix("mjGEOM_").lower() for geom in touching}
    return data.qvel - arrays.qvel.numpy()[e], kinds or {"free"}


def compare_step(models, arrays, step):
    """Step both. Return how many states were compared, and how many had each kind of row."""
    before = arrays.qvel.numpy().copy()
    expected = [(step_in_mujoco(model, data, arrays, e), data.qpos.copy()) for e, (model, data) in enumerate(models)]
    step()
    seen = Counter()
    for e, (result, qpos) in enumerate(expected):
        if result:
            change, kinds = result
            error = abs(arrays.qvel.numpy()[e] - before[e] - change).max()
            assert error <= RELATIVE * abs(change).max() + ABSOLUTE, kinds
            np.testing.assert_allclose(arrays.qpos.numpy()[e], qpos, atol=2e-6 + 0.005 * error)
            seen.update([*kinds, "states"])
    assert not arrays.unsolved.numpy().any()
    return seen


def with_its_draws(sim, e):
    """MuJoCo derives the constants afresh. Contacts within the robot, which `aba` leaves out, are off."""
    model = copy.copy(sim.model)
    for name in ("body_mass", "body_ipos", "body_inertia", "dof_armature", "jnt_range"):
        getattr(model, name).flat = getattr(sim.arrays, name).numpy()[e]
    model.geom_friction[:, 0] = sim.arrays.geom_friction.numpy()[e]
    model.geom_conaffinity[model.geom_bodyid > 0] = 0
    model.opt.tolerance, model.opt.iterations = 1e-14, 200
    mujoco.mj_setConst(model, data := mujoco.MjData(model))
    return model, data


def test_one_step_is_mujocos_on_5000_states_of_randomized_robots():
    sim, rng, seen = simulation("aba", 32, threads=1), np.random.default_rng(0), Counter()
    sim.reset(np.arange(0, 32, 2))
    models = [with_its_draws(sim, e) for e in range(32)]
    actuate, advance = sim.batch.program(sim.actuators.stages), sim.batch.program(sim.engine.step(True))
    vigour = np.geomspace(0.01, 1.5, 32)[:, None]  # from standing still to thrashing on the ground
    for k in range(340):
        if k % 30 == 0:
            flail(sim, rng, vigour)
        actuate()
        if k % 2:
            seen += compare_step(models, sim.arrays, advance)
        else:
            advance()
    assert seen["states"] >= 5000
    for kind in ("box", "capsule", "sticking", "sliding", "limit", "backlash"):
        assert seen[kind] >= 100, seen


def tree_on_the_ground(rng, floating):
    """Hinges and slides with limits, friction, dampers and springs, on bodies with a sphere, capsule or box each."""
    spec = mujoco.MjSpec()
    spec.compiler.degree = False
    spec.option.timestep, spec.option.tolerance = 0.005, 1e-14
    spec.option.disableflags = mujoco.mjtDisableBit.mjDSBL_EULERDAMP
    spec.worldbody.add_geom(type=Geom.mjGEOM_PLANE, size=(0, 0, 1), friction=(0.3, 0, 0))
    bodies = [spec.worldbody.add_body(pos=(0, 0, 0.1))]
    for k in range(rng.integers(4, 12)):
        body = bodies[rng.integers(len(bodies))].add_body(pos=rng.uniform(-0.08, 0.08, 3), quat=unit(rng, 4))
        bodies.append(body)
        for _ in range(rng.choice([0, 1, 1, 2]) if k else 1):
            slides = rng.random() < 0.25
            body.add_joint(
                type=Joint.mjJNT_SLIDE if slides else Joint.mjJNT_HINGE,
                axis=unit(rng, 3),
                pos=rng.uniform(-0.03, 0.03, 3),
                range=np.array([-1, 1]) * (0.095 if slides else 3.0),
                armature=rng.uniform(0.002, 0.02),
                frictionloss=rng.choice([0, 0.05, 5.0]),
                damping=(rng.uniform(0, 0.1), 0, 0),
                stiffness=(rng.choice([0, 0.5]), 0, 0),
            )
    for k, body in enumerate(bodies):
        shape = (Geom.mjGEOM_SPHERE, Geom.mjGEOM_CAPSULE, Geom.mjGEOM_BOX)[k % 3]
        placement = {"pos": rng.uniform(-0.02, 0.02, 3), "quat": unit(rng, 4), "size": rng.uniform(0.02, 0.05, 3)}
        body.add_geom(type=shape, **placement, conaffinity=0, friction=(rng.uniform(0.2, 1.5), 0, 0))
    if floating:
        bodies[0].add_joint(type=Joint.mjJNT_FREE)
    return spec.compile()


@pytest.mark.parametrize("floating", [True, False])
def test_one_step_is_mujocos_on_random_trees(floating):
    rng, seen, count = np.random.default_rng(floating), Counter(), 32
    for _ in range(8):
        model, batch = tree_on_the_ground(rng, floating), Batch(count, threads=1)
        arrays = Arrays(batch, model)
        engine, qpos = AbaEngine(batch, model, arrays), random_poses(rng, model, count)
        if floating:
            qpos[:, 2] = rng.uniform(0.05, 0.15, count)
        arrays.qpos.write(EVERYONE, qpos)
        arrays.qvel.write(EVERYONE, rng.normal(size=(count, model.nv)) * 0.3)
        arrays.effort.write(EVERYONE, rng.normal(size=(count, model.nv)) * 0.1)
        batch.program(engine.refresh())()
        step = batch.program(engine.step(True))
        for _ in range(3):
            seen += compare_step([(model, mujoco.MjData(model))] * count, arrays, step)
            for _ in range(20):
                step()
    for kind in ("sphere", "capsule", "box", "sticking", "sliding", "limit"):
        assert seen[kind] >= 50, seen


def pushed_about(**physics):
    """37 robots fill no lane or thread evenly."""
    return simulation("aba", 37, ("randomization=wide", "randomization.push_interval_range=[0.1,0.3]"), **physics)


def thrashed(**physics):
    """The state after falls, pushes and a reset of some."""
    sim, rng = pushed_about(**physics), np.random.default_rng(0)
    for k in range(40):
        flail(sim, rng, 0.5)
        sim.step()
        if k == 20:
            sim.reset(np.array([0, 17, 36]))
    assert np.isfinite(sim.arrays.qpos.numpy()).all() and sim.arrays.qpos.numpy()[:, 2].min() < 0.07
    return sim.state_dict()["fields"]


@pytest.mark.parametrize(("lanes", "threads"), [(4, 2), (8, 3), (16, 7)])
def test_the_number_of_threads_changes_no_bit(lanes, threads):
    np.testing.assert_equal(thrashed(lanes=lanes, threads=threads), thrashed(lanes=lanes, threads=1))


@pytest.mark.parametrize("lanes", [4, 16])
def test_the_lane_width_changes_only_the_rounding(lanes):
    """The compiler chooses for each width which products to fuse with sums."""
    ours, theirs, rng = pushed_about(lanes=lanes, threads=1), pushed_about(lanes=8, threads=1), np.random.default_rng(0)
    steps = [sim.batch.program([*sim.actuators.stages, *sim.engine.step(True)]) for sim in (ours, theirs)]
    for _ in range(40):
        flail(theirs, rng, 0.5)
        theirs.step()
        ours.load_state_dict(theirs.state_dict())
        for step in steps:
            step()
        for name, tolerance in {"effort": 1e-6, "friction": 1e-6, "qpos": 1e-6, "qvel": 2e-4}.items():
            np.testing.assert_allclose(*(getattr(s.arrays, name).numpy() for s in (ours, theirs)), atol=tolerance)


def test_a_warm_start_saves_sweeps_and_leaves_the_minimum():
    warm, cold = (simulation("aba", 32, threads=1) for _ in range(2))
    steps = [sim.batch.program([*sim.actuators.stages, *sim.engine.step(True)]) for sim in (warm, cold)]
    rng, sweeps = np.random.default_rng(0), np.zeros(2)
    for _ in range(40):
        flail(warm, rng)
        warm.step()
        cold.load_state_dict(warm.state_dict())
        for name in WARM_START:
            cold.batch.fields[name].write(EVERYONE, 0.0)
        for step in steps:
            step()
        sweeps += [sim.engine.sweeps.numpy().mean() for sim in (warm, cold)]
        np.testing.assert_allclose(warm.arrays.qvel.numpy(), cold.arrays.qvel.numpy(), atol=2e-4)
    assert sweeps[0] < 0.95 * sweeps[1]


def test_a_reset_forgets_the_warm_start_of_its_environments_alone():
    sim = simulation("aba", 8)
    for name in WARM_START:
        sim.batch.fields[name].write(EVERYONE, np.nan)
    sim.reset(np.array([3]))
    for name in WARM_START:
        values = sim.batch.fields[name].numpy()
        assert not values[3].any() and np.isnan(np.delete(values, 3, axis=0)).all()
    sim.step()
    assert np.isfinite(sim.arrays.qpos.numpy()).all() and not sim.arrays.unsolved.numpy().any()
