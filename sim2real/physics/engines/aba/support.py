"""What the `aba` engine can simulate. Anything else in a model is named, never ignored."""

import mujoco
import numpy as np

from sim2real.robot.collisions import colliding_pairs, jointed_geoms
from sim2real.robot.geometry import geom_label, meets
from sim2real.robot.mjcf import FREE

Geom = mujoco.mjtGeom
SHAPES = SPHERE, CAPSULE, BOX, CYLINDER, ELLIPSOID, MESH = tuple(
    getattr(Geom, f"mjGEOM_{name}").value for name in ("SPHERE", "CAPSULE", "BOX", "CYLINDER", "ELLIPSOID", "MESH")
)
MAX_SHAPES = 128  # The rows of all their contacts must fit on a thread's stack.
MAX_GEARS = 64
GEAR = mujoco.mjtEq.mjEQ_JOINT.value
MAX_SAMPLES = 1 << 24  # of a height field: a float32 must count them


def _is_ground(model: mujoco.MjModel, geom: int) -> bool:
    if model.geom_type[geom] == Geom.mjGEOM_HFIELD.value:
        samples = model.hfield(model.geom_dataid[geom]).data.size
        return not (model.geom_bodyid[geom] or model.geom_quat[geom, 1:].any() or samples > MAX_SAMPLES)
    placed = not (model.geom_bodyid[geom] or model.geom_pos[geom, 2] or model.geom_quat[geom, 1:3].any())
    return bool(placed and model.geom_type[geom] == Geom.mjGEOM_PLANE.value)


def floors(model: mujoco.MjModel) -> list[int]:
    """The scenery that can collide, the floor first. The base of a robot that is fixed to the world is not scenery."""
    scenery = ~jointed_geoms(model)
    if (model.jnt_type[:1] == FREE).any():
        scenery |= model.body_weldid[model.geom_bodyid] == 0
    solid = np.flatnonzero(scenery & ((model.geom_contype | model.geom_conaffinity) != 0)).tolist()
    return sorted(solid, key=lambda geom: not _is_ground(model, geom))


def ground_geoms(model: mujoco.MjModel) -> list[int]:
    """The moving geoms that can touch the floor."""
    for floor in floors(model)[:1]:
        bodies = model.geom_bodyid
        excluded = np.isin(bodies, model.exclude_signature)  # A body's signature with the world is its own id.
        return np.flatnonzero((model.body_weldid[bodies] != 0) & meets(model, floor) & ~excluded).tolist()
    return []


def unsupported_features(model: mujoco.MjModel) -> list[str]:
    """The parts of `model` that the engine cannot simulate, in words."""
    option = model.opt
    switches = mujoco.mjtDisableBit.mjDSBL_EULERDAMP.value
    paired = np.concatenate([model.pair_geom1, model.pair_geom2])
    inner = mujoco.mjtDisableBit.mjDSBL_FILTERPARENT.value  # `colliding_pairs` heeds it.
    found = [
        description
        for description, present in {
            "equality constraints other than gears (a closed loop)": (model.eq_type != GEAR).any(),
            f"more than {MAX_GEARS} gears": model.neq > MAX_GEARS,
            "tendons": model.ntendon,
            "flexes": model.nflex,
            "MuJoCo actuators": model.nu,
            "plugins": model.nplugin,
            "explicit contact pairs with the ground": not model.body_weldid[model.geom_bodyid[paired]].all(),
            "mocap bodies": model.nmocap,
            "gravity compensation": model.body_gravcomp.any(),
            "fluid forces": option.density or option.viscosity,
            "the no-slip solver": option.noslip_iterations,
            "elliptic friction cones": option.cone != mujoco.mjtCone.mjCONE_PYRAMIDAL.value,
            "an integrator other than Euler": option.integrator != mujoco.mjtIntegrator.mjINT_EULER.value,
            "option flags other than eulerdamp='disable'": option.disableflags & ~inner != switches
            or option.enableflags,
            "a fricmix or solmix other than the default": option.fricmix or option.solmix,
            "adhesion or moving surfaces": model.flg_adhesion or model.flg_surfacevel,
            "plastic springs": (model.jnt_plasticadr >= 0).any(),
            "polynomial springs or dampers": model.jnt_stiffnesspoly.any() or model.dof_dampingpoly.any(),
        }.items()
        if present
    ]
    return found + _unsupported_joints(model) + _unsupported_geoms(model)


def _unsupported_joints(model: mujoco.MjModel) -> list[str]:
    found = []
    for j in range(model.njnt):
        name = model.joint(j).name or j
        if model.jnt_type[j] == mujoco.mjtJoint.mjJNT_BALL.value:
            found.append(f"the ball joint '{name}'")
        elif model.jnt_type[j] == FREE:
            passive = np.stack([model.dof_armature, model.dof_damping, model.dof_frictionloss])[:, model.dof_jntid == j]
            if passive.any() or model.jnt_stiffness[j]:
                found.append(f"armature, damping, friction or a spring on the free joint '{name}'")
        elif model.jnt_margin[j] and model.jnt_limited[j]:
            found.append(f"a limit margin on joint '{name}'")
    return found


def _unsupported_geoms(model: mujoco.MjModel) -> list[str]:
    found = [
        f"ground other than one level plane at z = 0 or one unturned height field ({geom_label(model, floor)})"
        for k, floor in enumerate(floors(model))
        if k or not _is_ground(model, floor)
    ]
    solid = ground_geoms(model)
    if len(solid) <= MAX_SHAPES:
        solid = sorted({*solid, *(geom for pair in colliding_pairs(model) for geom in pair)})
    if len(solid) > MAX_SHAPES:
        found.append(f"more than {MAX_SHAPES} shapes that can collide (the robot has {len(solid)})")
    odd = [geom for geom in solid if model.geom_type[geom] not in SHAPES]
    return found + [f"the shape of {geom_label(model, geom)}" for geom in odd]
