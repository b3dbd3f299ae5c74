"""One step of `aba` against one of MuJoCo, and random models to try it on."""

import copy
from collections import Counter

import mujoco
import numpy as np
from engine_cases import EVERYONE
from random_trees import unit

from sim2real.compute.batch import Batch
from sim2real.physics.engines.aba import AbaEngine
from sim2real.physics.engines.protocol import Arrays

Row, Geom, Joint = mujoco.mjtConstraint, mujoco.mjtGeom, mujoco.mjtJoint
RELATIVE = 1e-3  # of the largest change of speed in the step
ABSOLUTE = 1e-5  # [m/s or rad/s]: float32's rounding of the speeds themselves
GRAZING = 1e-7  # A contact or limit this near to touching may round either way [m or rad].


def step_in_mujoco(model, data, arrays, e):
    """From the state of environment `e`: the change of speed, and the kinds of row that acted. None if grazing."""
    model.dof_frictionloss[:], model.dof_damping[:] = arrays.friction.numpy()[e], arrays.damping.numpy()[e]
    data.qpos, data.qvel, data.qfrc_applied = (field.numpy()[e] for field in (arrays.qpos, arrays.qvel, arrays.effort))
    mujoco.mj_step(model, data)
    kind, index, force = data.efc_type, data.efc_id, abs(data.efc_force)
    rubbing, stopped = kind == Row.mjCNSTR_FRICTION_DOF.value, kind == Row.mjCNSTR_LIMIT_JOINT.value
    if (abs(data.efc_pos - data.efc_margin)[~rubbing & (kind != Row.mjCNSTR_EQUALITY.value)] < GRAZING).any():
        return None
    sliding = force[rubbing] >= model.dof_frictionloss[index[rubbing]] * (1 - 1e-9)
    kinds = {"sliding" if slides else "sticking" for slides in sliding}
    kinds |= {"backlash" if "backlash" in model.joint(j).name else "limit" for j in index[stopped & (force > 0)]}
    geared = kind == Row.mjCNSTR_EQUALITY.value
    kinds |= {"gear"} if geared.any() else set()
    for contact in set(index[~rubbing & ~stopped & ~geared & (force > 0)]):
        forms = [
            Geom(form).name.removeprefix("mjGEOM_").lower() for form in model.geom_type[data.contact.geom[contact]]
        ]
        kinds.add("-".join(forms).removeprefix("plane-"))
    return data.qvel - arrays.qvel.numpy()[e], kinds or {"free"}


def compare_step(models, arrays, step, at_worst=1):
    """Step both. Return how many states were compared, and how many had each kind of row.

    A state may differ by `at_worst` times the bound. One that is over the bound counts as "different".
    """
    before = arrays.qvel.numpy().copy()
    expected = [(step_in_mujoco(model, data, arrays, e), data.qpos.copy()) for e, (model, data) in enumerate(models)]
    step()
    seen = Counter()
    for e, (result, qpos) in enumerate(expected):
        if result:
            change, kinds = result
            error = abs(arrays.qvel.numpy()[e] - before[e] - change).max()
            bound = RELATIVE * abs(change).max() + ABSOLUTE
            assert error <= at_worst * bound, kinds
            seen["different"] += int(error > bound)
            np.testing.assert_allclose(arrays.qpos.numpy()[e], qpos, atol=2e-6 + 0.005 * error)
            seen.update([*kinds, "states"])
    assert not arrays.unsolved.numpy().any()
    return seen


def with_its_draws(sim, e):
    """MuJoCo derives the constants afresh."""
    model = copy.copy(sim.model)
    for name in ("body_mass", "body_ipos", "body_inertia", "dof_armature", "jnt_range"):
        getattr(model, name).flat = getattr(sim.arrays, name).numpy()[e]
    model.geom_friction[:, 0] = sim.arrays.geom_friction.numpy()[e]
    model.opt.tolerance, model.opt.iterations = 1e-14, 200
    mujoco.mj_setConst(model, data := mujoco.MjData(model))
    return model, data


def started(model, qpos, qvel, lanes=None, **options):
    """The arrays of an `AbaEngine` in these states, and a call that steps it."""
    batch = Batch(len(qpos), width=lanes, threads=1)
    arrays = Arrays(batch, model)
    engine = AbaEngine(batch, model, arrays, **options)
    arrays.qpos.write(EVERYONE, qpos)
    arrays.qvel.write(EVERYONE, qvel)
    batch.program(engine.refresh())()
    return arrays, batch.program(engine.step(True))


def on_a_floor():
    spec = mujoco.MjSpec()
    spec.compiler.degree = False
    spec.option.timestep, spec.option.tolerance = 0.005, 1e-14
    spec.option.disableflags = mujoco.mjtDisableBit.mjDSBL_EULERDAMP
    spec.worldbody.add_geom(type=Geom.mjGEOM_PLANE, size=(0, 0, 1), friction=(0.3, 0, 0))
    return spec


def add_random_tree(spec, rng, floating, most_bodies=12, forms=3, **geoms):
    """Hinges and slides with limits, friction, dampers and springs, on bodies with a sphere, capsule or box each."""
    bodies = [spec.worldbody.add_body(pos=(0, 0, 0.1))]
    for k in range(rng.integers(most_bodies // 3, most_bodies)):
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
        shape = (Geom.mjGEOM_SPHERE, Geom.mjGEOM_CAPSULE, Geom.mjGEOM_BOX)[k % forms]
        placement = {"pos": rng.uniform(-0.02, 0.02, 3), "quat": unit(rng, 4), "size": rng.uniform(0.02, 0.05, 3)}
        body.add_geom(type=shape, **placement, **geoms, friction=(rng.uniform(0.2, 1.5), 0, 0))
    if floating:
        bodies[0].add_joint(type=Joint.mjJNT_FREE)
