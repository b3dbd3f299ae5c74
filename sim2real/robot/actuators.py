"""The position actuators that an MJCF has of its own, as figures at the joint."""

from collections.abc import Sequence

import mujoco
import numpy as np


def own_actuators(model: mujoco.MjModel, joints: Sequence[str]) -> dict[str, dict[str, float | None]]:
    """The fields of `actuators.kinds.PositionActuator`, for those of `joints` that have a position actuator."""
    usable = (
        (model.actuator_trntype == mujoco.mjtTrn.mjTRN_JOINT.value)
        & (model.actuator_gaintype == mujoco.mjtGain.mjGAIN_FIXED.value)
        & (model.actuator_biastype == mujoco.mjtBias.mjBIAS_AFFINE.value)
    )
    found = {}
    for name in joints:
        joint = model.joint(name)
        own = np.flatnonzero(usable & (model.actuator_trnid[:, 0] == joint.id))
        gear = model.actuator_gear[own, 0]
        _, kp, kd = -(gear**2) @ model.actuator_biasprm[own, :3]
        if kp <= 0:
            continue
        limits = [np.abs(model.jnt_actfrcrange[joint.id]).min()] if model.jnt_actfrclimited[joint.id] else []
        springs = model.actuator_biasprm[own, 1] < 0
        if model.actuator_forcelimited[own[springs]].all():
            limits.append(np.abs(gear[springs]) @ np.abs(model.actuator_forcerange[own[springs]]).min(axis=1))
        found[name] = {
            "kp": float(kp),
            "kd": max(float(kd), 0.0),
            "max_effort": float(min(limits)) if limits else None,
            "frictionloss": float(joint.frictionloss[0]),
            "damping": float(model.dof_damping[joint.dofadr[0]] + gear**2 @ model.actuator_damping[own]),
            "armature": float(joint.armature[0] + gear**2 @ model.actuator_armature[own]),
        }
    return found
