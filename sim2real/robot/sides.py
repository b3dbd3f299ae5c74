"""Compares a robot's left side with its right: zeros, limits, masses and the home pose.

A CAD export takes the assembly's pose of the moment as every joint's zero. One joint left bent shifts that zero, and
the simulated servo then disagrees with the real one by that angle.
"""

from collections.abc import Iterator, Mapping

import mujoco
import numpy as np

from sim2real.robot.findings import Finding
from sim2real.robot.geometry import FLIP_Y, ancestors, posed
from sim2real.robot.mirror import in_trunk, side_pairs
from sim2real.robot.mjcf import HINGE
from sim2real.robot.model import Robot

SAME_ANGLE = np.radians(1.5)
SAME_MASS = 0.05  # as a share
SHORTEST_LEVER = 0.003  # [m]
# Up to here the two sides can share one policy. Randomized masses, centres and encoder zeros vary about as much.
CLOSE_MASS = 0.03  # between twin limbs, as a share of the robot's mass
CLOSE_PLACE = 0.1  # of a foot or the centre of mass from its reflection, as a share of the leg's length
_REZERO = "Unless the real robot is so too, put every mate at zero in CAD and export again."


def asymmetry(robot: Robot) -> str | None:
    """What keeps mirror-symmetric networks from suiting the robot, in words; None if its sides are close."""
    if robot.mirror is None or robot.foot_mirror is None:
        return robot.no_mirror or "its feet do not pair up"
    model, data = robot.model, posed(robot.model, robot.home_qpos)
    mujoco.mj_comPos(model, data)
    masses = model.body_subtreemass[model.jnt_bodyid[robot.joint_ids(robot.joints)]]
    for j, image in enumerate(robot.mirror.source):
        if masses[j] - masses[image] > CLOSE_MASS * robot.mass:
            more = 1000 * (masses[j] - masses[image])
            return f"'{robot.joints[j]}' moves {more:.0f} g more than '{robot.joints[image]}'"
    if not len(robot.foot_sites):
        return None
    points = in_trunk(
        data, robot.base_body, np.vstack([data.site_xpos[robot.foot_sites], data.subtree_com[robot.base_body]])
    )
    points[:, 1] -= points[:-1, 1].mean()
    apart = np.linalg.norm(points * FLIP_Y - points[[*robot.foot_mirror.source, -1]], axis=1)
    if apart[:-1].max() > CLOSE_PLACE * robot.leg_length:
        foot = robot.config.feet[apart[:-1].argmax()]
        return f"at home the foot '{foot}' is {1000 * apart[:-1].max():.0f} mm from its twin's reflection"
    if apart[-1] > CLOSE_PLACE * robot.leg_length:
        return f"at home the centre of mass is {500 * apart[-1]:.0f} mm to one side"
    return None


def check_sides(robot: Robot) -> Iterator[Finding]:
    model, images = robot.model, _images(robot)
    qpos = robot.home_qpos.copy()
    qpos[robot.qpos_index] = 0.0
    qpos[3:7] = (1, 0, 0, 0)
    askew: set[int] = set()  # links below which nothing can mirror
    for a, b in sorted((a, b) for a, b in images.items() if a <= b and model.jnt_type[a] == HINGE):
        if askew.intersection(ancestors(model, model.jnt_bodyid[a])):
            continue
        data = posed(model, qpos)
        one, other = model.joint(a), model.joint(b)
        sign = -data.xaxis[b] @ (data.xaxis[a] * FLIP_Y)
        if abs(sign) < np.cos(2 * SAME_ANGLE):
            if a != b:
                askew.add(model.jnt_bodyid[a])
                yield Finding("warning", f"The axes of '{one.name}' and '{other.name}' are not mirror images.")
            continue
        shift = _zero_shift(model, data, images, a) / (2 if a == b else 1)
        if abs(shift) > SAME_ANGLE:
            qpos[other.qposadr] += shift  # so that the joints below are not blamed for it
            whose = f"'{one.name}' is shifted" if a == b else f"'{one.name}' or of '{other.name}' is shifted"
            yield Finding("warning", f"The zero of {whose} by {abs(np.degrees(shift)):.1f} degrees. {_REZERO}")
        elif a != b:
            yield from _compare(robot, a, b, np.sign(sign))


def _images(robot: Robot) -> dict[int, int]:
    """Each servo's image, as MuJoCo's ids: by the mirror map, or failing that by name."""
    ids = dict(zip(robot.joints, robot.joint_ids(robot.joints).tolist(), strict=True))
    if robot.mirror is not None:
        return {ids[name]: ids[robot.joints[k]] for name, k in zip(robot.joints, robot.mirror.source, strict=True)}
    pairs = side_pairs(robot.joints)
    names = dict(pairs) | {right: left for left, right in pairs}
    return {ids[name]: ids[names.get(name, name)] for name in robot.joints} if pairs else {}


def _zero_shift(model: mujoco.MjModel, data: mujoco.MjData, images: Mapping[int, int], a: int) -> float:
    """The turn of hinge `a`'s image that makes their links mirror [rad], judged by the next joint or by the mass."""
    b, body = images[a], model.jnt_bodyid[a]
    below = [j for j in sorted(images) if j > a and body in ancestors(model, model.jnt_bodyid[j])]
    axis, period = data.xaxis[b], 2 * np.pi
    if below and abs(data.xaxis[below[0]] @ data.xaxis[a]) < 0.9:
        levers, period = data.xaxis[[below[0], images[below[0]]]], np.pi  # An axis may point either way.
    elif below:
        levers = data.xanchor[[below[0], images[below[0]]]] - data.xanchor[[a, b]]
    elif a != b:
        mujoco.mj_comPos(model, data)
        levers = data.subtree_com[model.jnt_bodyid[[a, b]]] - data.xanchor[[a, b]]
    else:
        return 0.0
    wanted, actual = (lever - axis * (lever @ axis) for lever in (levers[0] * FLIP_Y, levers[1]))
    if min(np.linalg.norm(wanted), np.linalg.norm(actual)) < SHORTEST_LEVER:
        return 0.0
    angle = np.arctan2(np.cross(actual, wanted) @ axis, actual @ wanted)
    return float((angle + period / 2) % period - period / 2)


def _compare(robot: Robot, a: int, b: int, sign: float) -> Iterator[Finding]:
    model = robot.model
    one, other = model.joint(a), model.joint(b)
    both = f"'{one.name}' and '{other.name}'"
    low, high = np.sort(one.range * sign) - other.range
    if abs(low - high) < SAME_ANGLE < abs(low):
        message = f"The limits of {both} are {abs(np.degrees(low)):.1f} degrees apart: one's zero is shifted."
        yield Finding("warning", f"{message} {_REZERO}")
    elif max(abs(low), abs(high)) > SAME_ANGLE:
        yield Finding("warning", f"The limits of {both} are not mirror images. Compare their ranges.")
    if abs(apart := robot.home_qpos[one.qposadr[0]] * sign - robot.home_qpos[other.qposadr[0]]) > SAME_ANGLE:
        yield Finding(
            "warning", f"At home {both} differ by {abs(np.degrees(apart)):.1f} degrees. Mirror the home pose."
        )
    masses = [model.body_mass[model.body_weldid == body].sum() for body in model.jnt_bodyid[[a, b]]]
    if np.ptp(masses) > SAME_MASS * max(masses):
        message = f"The links of {both} weigh {1000 * masses[0]:.1f} and {1000 * masses[1]:.1f} g."
        yield Finding("warning", f"{message} Look for a part without a material.")
