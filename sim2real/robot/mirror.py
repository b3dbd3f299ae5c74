"""The left-right mirror map of a robot, found from its geometry or given by name."""

import re
from collections.abc import Collection, Mapping, Sequence

import mujoco
import numpy as np

from sim2real.errors import InputError, unknown
from sim2real.interface.layout import Mirror
from sim2real.robot.geometry import FLIP_Y, ancestors, posed
from sim2real.robot.mjcf import HINGE

# How far from its twin's reflection a joint's axis may be. A CAD model is a few millimetres off.
NEAR = 0.005  # [m]
NEAR_SHARE = 0.03  # of the leg's length, if that is more
PARALLEL = np.radians(4.0)

# How a name says left, and what then says right: left_knee, l_knee, FL_hip, LH_HAA, LKnee.
_SIDES = (
    ("left", "right"),
    ("Left", "Right"),
    ("LEFT", "RIGHT"),
    (r"(?<![a-zA-Z])([fhrbm]?)l(?![a-z])", r"\1r"),
    (r"(?<![a-zA-Z])([FHRBM]?)L(?![a-zA-Z])", r"\1R"),
    (r"(?<![a-zA-Z])l(?=[fhrbm](?![a-z]))", "r"),
    (r"(?<![a-zA-Z])L(?=[FHRBM](?![a-zA-Z])|[A-Z][a-z])", "R"),
)


def side_pairs(names: Collection[str]) -> list[tuple[str, str]]:
    """The (left, right) pairs among `names`, by their spelling."""
    pairs = []
    for name in names:
        images = (re.sub(left, right, name, count=1) for left, right in _SIDES)
        pairs += [(name, image) for image in images if image != name and image in names][:1]
    return pairs


def in_trunk(data: mujoco.MjData, root: int, points: np.ndarray) -> np.ndarray:
    return np.asarray((points - data.xpos[root]) @ data.xmat[root].reshape(3, 3))


def find_site_mirror(model: mujoco.MjModel, sites: np.ndarray, home_qpos: np.ndarray) -> Mirror | None:
    """Which of `sites` is nearest to each one's reflection in the home pose; None if they do not pair up."""
    if not len(sites):
        return Mirror((), ())
    data = posed(model, home_qpos)
    points = in_trunk(data, model.body_rootid[model.site_bodyid[sites[0]]], data.site_xpos[sites])
    points[:, 1] -= points[:, 1].mean()
    distances = np.linalg.norm(points[:, None] * FLIP_Y - points, axis=2)
    return _if_mutual(distances.argmin(axis=1).tolist(), [1.0] * len(sites))


def find_mirror(
    model: mujoco.MjModel, joints: Sequence[str], home_qpos: np.ndarray, middle: float, leg_length: float
) -> Mirror | str:
    """How `joints` map under a reflection in the trunk's plane y = `middle` at home; or in words, why they do not.

    A joint's image is the joint of the same kind and depth whose axis lies on the reflected axis. Where two do (the
    left and right knee share one line), it is the one whose link is nearer to the reflected link.
    """
    data = posed(model, home_qpos)
    ids = np.array([model.joint(name).id for name in joints])
    bodies = model.jnt_bodyid[ids]
    root = model.body_rootid[bodies[0]]
    anchors, centres = (in_trunk(data, root, p) - (0, middle, 0) for p in (data.xanchor[ids], data.xipos[bodies]))
    axes = data.xaxis[ids] @ data.xmat[root].reshape(3, 3)
    hinge = model.jnt_type[ids] == HINGE
    depth = np.array([np.isin(bodies, ancestors(model, body)).sum() for body in bodies])
    near = max(NEAR, NEAR_SHARE * leg_length)

    source, sign = [], []
    for j in range(len(ids)):
        axis = axes[j] * FLIP_Y * (-1.0 if hinge[j] else 1.0)  # A rotation's axis is a pseudovector.
        off_line = np.linalg.norm(np.cross(anchors - anchors[j] * FLIP_Y, axis), axis=1) * hinge
        angles = np.arccos(np.abs(axes @ axis).clip(max=1))
        apart = np.linalg.norm(centres - centres[j] * FLIP_Y, axis=1)
        apart[(hinge != hinge[j]) | (depth != depth[j])] = np.inf
        matches = (angles < PARALLEL) & (off_line < near) & np.isfinite(apart)
        # A pitch joint is on its own reflected axis, but is not its own image if another link lies there.
        matches[j] &= apart[j] < apart.min() + 4 * near
        image = int(np.argmin(np.where(matches, apart, np.inf) if matches.any() else apart))
        if not matches.any():
            other = "its own" if image == j else f"that of '{joints[image]}'"
            figures = f"{1000 * off_line[image]:.1f} mm and {np.degrees(angles[image]):.1f} degrees"
            return f"at home the reflected axis of '{joints[j]}' is {figures} from {other}"
        source.append(image)
        sign.append(float(np.sign(axes[image] @ axis)))
    lone = next((j for j, image in enumerate(source) if source[image] != j), None)
    return Mirror(tuple(source), tuple(sign)) if lone is None else f"'{joints[lone]}' has no twin on the other side"


def _if_mutual(source: Sequence[int], sign: Sequence[float]) -> Mirror | None:
    mutual = all(source[image] == j for j, image in enumerate(source))
    return Mirror(tuple(source), tuple(sign)) if mutual else None


def given_mirror(joints: Sequence[str], images: Mapping[str, str]) -> Mirror:
    """The map that `robot.mirror` spells out. A pair need only be given one way round."""
    found: dict[str, tuple[str, float]] = {}
    for name, text in images.items():
        image, sign = text.removeprefix("-"), -1.0 if text.startswith("-") else 1.0
        for a, b in ((name, image), (image, name)):
            if a not in joints:
                raise unknown("joint in robot.mirror", a, joints)
            if found.setdefault(a, (b, sign)) != (b, sign):
                raise InputError(f"robot.mirror gives '{a}' two images. Give each pair once.")
    if missing := [name for name in joints if name not in found]:
        raise InputError(f"robot.mirror leaves out {', '.join(missing)}. A joint on the middle is its own image.")
    return Mirror(tuple(joints.index(found[name][0]) for name in joints), tuple(found[name][1] for name in joints))
