"""What the `aba` engine can simulate. Anything else in a model is named, never ignored."""

import mujoco
import numpy as np

Geom = mujoco.mjtGeom
SHAPES = (Geom.mjGEOM_SPHERE.value, Geom.mjGEOM_CAPSULE.value, Geom.mjGEOM_BOX.value)


def floors(model: mujoco.MjModel) -> list[int]:
    """The geoms that are fixed to the world and can collide."""
    fixed = model.body_weldid[model.geom_bodyid] == 0
    plane = model.geom_type == Geom.mjGEOM_PLANE.value
    on_world = model.geom_bodyid == 0
    return np.flatnonzero(fixed & (plane | on_world) & ((model.geom_contype | model.geom_conaffinity) != 0)).tolist()


def ground_geoms(model: mujoco.MjModel) -> list[int]:
    """The moving geoms that can touch the floor."""
    moving = model.body_weldid[model.geom_bodyid] != 0
    for floor in floors(model)[:1]:
        meets = (model.geom_contype & model.geom_conaffinity[floor]) | (
            model.geom_conaffinity & model.geom_contype[floor]
        )
        return np.flatnonzero(moving & (meets != 0)).tolist()
    return []


def unsupported_features(model: mujoco.MjModel) -> list[str]:
    """The parts of `model` that the engine cannot simulate, in words. It leaves out contacts within the robot."""
    option = model.opt
    switches = mujoco.mjtDisableBit.mjDSBL_EULERDAMP.value
    found = [
        description
        for description, present in {
            "equality constraints (a closed loop or coupling)": model.neq,
            "tendons": model.ntendon,
            "flexes": model.nflex,
            "MuJoCo actuators": model.nu,
            "plugins": model.nplugin,
            "explicit contact pairs": model.npair,
            "mocap bodies": model.nmocap,
            "gravity compensation": model.body_gravcomp.any(),
            "fluid forces": option.density or option.viscosity,
            "the no-slip solver": option.noslip_iterations,
            "elliptic friction cones": option.cone != mujoco.mjtCone.mjCONE_PYRAMIDAL.value,
            "an integrator other than Euler": option.integrator != mujoco.mjtIntegrator.mjINT_EULER.value,
            "option flags other than eulerdamp='disable'": option.disableflags != switches or option.enableflags,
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
    floating = model.njnt and model.jnt_type[0] == mujoco.mjtJoint.mjJNT_FREE.value
    for j in range(model.njnt):
        name = model.joint(j).name or j
        if model.jnt_type[j] == mujoco.mjtJoint.mjJNT_BALL.value:
            found.append(f"the ball joint '{name}'")
        elif j and model.jnt_type[j] == mujoco.mjtJoint.mjJNT_FREE.value:
            found.append(f"a second free body (joint '{name}')")
        elif floating and model.body_rootid[model.jnt_bodyid[j]] != model.jnt_bodyid[0]:
            found.append(f"a second tree beside the free one (joint '{name}')")
        elif model.jnt_margin[j]:
            found.append(f"a limit margin on joint '{name}'")
    if floating:
        passive = (model.dof_armature[:6], model.dof_damping[:6], model.dof_frictionloss[:6], model.jnt_stiffness[:1])
        if np.concatenate(passive).any():
            found.append("armature, damping, friction or a spring on the free joint")
    return found


def _unsupported_geoms(model: mujoco.MjModel) -> list[str]:
    found = []
    for k, floor in enumerate(floors(model)):
        level = not model.geom_bodyid[floor] and not model.geom_pos[floor, 2] and model.geom_quat[floor, 0] == 1
        if k or model.geom_type[floor] != Geom.mjGEOM_PLANE.value or not level:
            found.append(f"ground other than one level plane at z = 0 (geom '{model.geom(floor).name or floor}')")
    for g in ground_geoms(model) + floors(model)[:1]:
        name = model.geom(g).name or g
        if model.geom_bodyid[g] and model.geom_type[g] not in SHAPES:
            found.append(
                f"the {Geom(model.geom_type[g]).name.removeprefix('mjGEOM_').lower()} collision shape '{name}'"
            )
        elif model.geom_condim[g] > 3:
            found.append(f"torsional or rolling friction on geom '{name}'")
        elif model.geom_margin[g] or model.geom_gap[g]:
            found.append(f"a contact margin on geom '{name}'")
    return found
