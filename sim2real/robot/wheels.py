"""Wheels: round shapes on the last link of a limb, about a hinge that has no limits."""

import mujoco
import numpy as np
from scipy.spatial.transform import Rotation

from sim2real.robot.geometry import posed, reach

ROUND = 0.02  # A wheel's radius varies by less than this share of it.


def axle(model: mujoco.MjModel, link: int) -> int | None:
    """The hinge on which a link can turn for ever, with nothing hanging from it. `link` is a `body_weldid`."""
    joint = int(model.body_jntadr[link] + model.body_jntnum[link] - 1)
    twins = [joint - 1, joint]
    if model.body_jntnum[link] > 1 and not any(
        np.ptp(each[twins], axis=0).any() for each in (model.jnt_axis, model.jnt_pos)
    ):
        joint -= bool(model.jnt_limited[joint])  # It is the servo's backlash.
    if not link or model.jnt_type[joint] != mujoco.mjtJoint.mjJNT_HINGE.value or model.jnt_limited[joint]:
        return None
    carries = model.body_weldid[model.body_parentid[model.jnt_bodyid]] == link
    return None if carries.any() else joint


def is_wheel(model: mujoco.MjModel, geom: int) -> bool:
    joint = axle(model, model.body_weldid[model.geom_bodyid[geom]])
    if joint is None:
        return False
    data, turns = posed(model, model.qpos0), np.linspace(0, 2 * np.pi, 37)[:-1]
    z_to_axle = np.empty(4)
    mujoco.mju_quatZ2Vec(z_to_axle, data.xaxis[joint])
    spokes_w = Rotation.from_quat(z_to_axle, scalar_first=True).apply([(np.cos(a), np.sin(a), 0) for a in turns])
    radii = reach(model, geom, spokes_w @ data.geom_xmat[geom].reshape(3, 3))[0]
    radii += spokes_w @ (data.geom_xpos[geom] - data.xanchor[joint])
    return bool(np.ptp(radii) < ROUND * radii.max())
