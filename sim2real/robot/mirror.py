"""The left-right mirror map of a robot, found from its geometry."""

from collections.abc import Sequence

import mujoco
import numpy as np

from sim2real.interface.layout import Mirror

FLIP_Y = np.array([1.0, -1.0, 1.0])
TOLERANCE = 1e-3  # [m], and for unit vectors


def posed(model: mujoco.MjModel, qpos: np.ndarray) -> mujoco.MjData:
    data = mujoco.MjData(model)
    data.qpos[:] = qpos
    mujoco.mj_kinematics(model, data)
    return data


def find_site_mirror(model: mujoco.MjModel, sites: np.ndarray, home_qpos: np.ndarray) -> Mirror | None:
    """Which of `sites` lies at each one's reflection in the home pose; None if one has no image."""
    data = posed(model, home_qpos)
    bases = model.body_rootid[model.site_bodyid[sites]]
    points = np.einsum("si,sij->sj", data.site_xpos[sites] - data.xpos[bases], data.xmat[bases].reshape(-1, 3, 3))
    distances = np.linalg.norm(points[:, None] * FLIP_Y - points, axis=2)
    if not (distances < TOLERANCE).any(axis=1).all():
        return None
    return Mirror(tuple(int(row.argmin()) for row in distances), (1.0,) * len(sites))


def find_mirror(model: mujoco.MjModel, joints: Sequence[str], home_qpos: np.ndarray) -> Mirror | None:
    """How `joints` map under a reflection in the base's x-z plane at the home pose; None if they do not.

    A joint's image is the joint of the same kind and depth whose axis lies on the reflected axis. Where two do (the
    left and right knee share one line), it is the one whose link is nearer to the reflected link.
    """
    data = posed(model, home_qpos)
    ids = np.array([model.joint(name).id for name in joints])
    bodies = model.jnt_bodyid[ids]
    base = model.body_rootid[bodies[0]]
    rotation = data.xmat[base].reshape(3, 3)
    anchors, centres = ((points - data.xpos[base]) @ rotation for points in (data.xanchor[ids], data.xipos[bodies]))
    axes = data.xaxis[ids] @ rotation
    hinge = model.jnt_type[ids] == mujoco.mjtJoint.mjJNT_HINGE.value
    depth = np.zeros(model.nbody, int)
    for body in range(1, model.nbody):
        depth[body] = depth[model.body_parentid[body]] + 1

    source, sign = [], []
    for j in range(len(ids)):
        axis = axes[j] * FLIP_Y * (-1.0 if hinge[j] else 1.0)  # A rotation's axis is a pseudovector.
        off_line = np.linalg.norm(np.cross(anchors - anchors[j] * FLIP_Y, axis), axis=1)
        matches = (np.abs(axes @ axis) > 1 - TOLERANCE) & (off_line < TOLERANCE)
        matches &= (hinge == hinge[j]) & (depth[bodies] == depth[bodies[j]])
        if not matches.any():
            return None
        image = int(np.argmin(np.where(matches, np.linalg.norm(centres - centres[j] * FLIP_Y, axis=1), np.inf)))
        source.append(image)
        sign.append(float(np.sign(axes[image] @ axis)))
    if any(source[image] != j for j, image in enumerate(source)):
        return None
    return Mirror(tuple(source), tuple(sign))
