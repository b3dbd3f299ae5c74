"""Where a clip asks for more than its robot can do. Figures are the reference robot's."""

from collections.abc import Iterator

import mujoco
import numpy as np
from scipy.ndimage import minimum_filter1d
from scipy.spatial import ConvexHull

from sim2real.actuators.rating import Rating
from sim2real.evaluate.gentleness import Allowance
from sim2real.robot.feet import Soles
from sim2real.robot.geometry import floor_geoms, posed
from sim2real.robot.scene import FLOOR

from ..common.posing import TRUNK, Poser
from .motion import Motion

LARGEST_ANGLE = 3.3  # More is taken for degrees [rad].
BEYOND_A_STOP = 0.01  # [rad]
UNREACHED = 0.06, 0.005  # by the trunk's angles [rad]; by its height or by a foot [m]
OFF_BALANCE, FOR_LONG = (
    0.012,
    0.35,
)  # The centre of mass may be so far beyond the soles [m], or further but briefly [s].
TIPPED = 0.008  # Likewise, one edge of the flattest sole may be so far above the other [m].
DEEP = 0.002  # an overlap that counts [m]


def problems(motion: Motion, rating: Rating) -> Iterator[str]:
    """Causes come before their consequences, and the first kind that is found ends the list."""
    for kind in (_units(motion), _ranges(motion), _speeds(motion, rating), _poses(motion)):
        if found := list(kind):
            yield from found
            return


def _when(motion: Motion, tick: int | np.integer) -> str:
    return f"At {motion.clip_time[tick]:.2f} s in the clip"


def _worst(values: np.ndarray) -> Iterator[tuple[int, int]]:
    """For each column that is above zero somewhere: the row at which it is highest, and itself."""
    values = np.nan_to_num(values, nan=-1.0)
    return ((int(values[:, k].argmax()), k) for k in np.flatnonzero(values.max(axis=0) > 0).tolist())


def _units(motion: Motion) -> Iterator[str]:
    largest = np.where(np.array(motion.names) == "trunk_height", motion.robot.leg_length, LARGEST_ANGLE)
    for tick, k in _worst(np.abs(motion.given) - largest):
        name, value = motion.names[k], motion.given[tick, k]
        remedy = "Give it in metres, from the home stance" if k == 3 else "That looks like degrees: give radians"
        yield f"{_when(motion, tick)}, {name} is {value:.3g}. {remedy}."


def _ranges(motion: Motion) -> Iterator[str]:
    robot, offsets = motion.robot, motion.given[:, len(TRUNK) :]
    low, high = np.transpose([robot.ranges.get(name, (-np.inf, np.inf)) for name in robot.joints]) - robot.home
    for tick, j in _worst(np.maximum(low - offsets, offsets - high) - BEYOND_A_STOP):
        degrees = ", and in radians, not degrees" * bool(abs(offsets[tick, j]) > 1.9)
        yield (
            f"{_when(motion, tick)}, {robot.joints[j]} is {offsets[tick, j]:+.2f} rad from home, beyond its range. "
            f"Keep it from {low[j]:+.2f} to {high[j]:+.2f}{degrees}."
        )


def _speeds(motion: Motion, rating: Rating) -> Iterator[str]:
    robot, limit = motion.robot, Allowance().speed * rating.speed
    speeds = np.abs(np.diff(motion.poses[:, 6:], axis=0)) / robot.control_dt
    for tick, j in _worst(speeds - limit):
        outside = motion.clip_time[tick] in (0.0, motion.clip_time[-1])
        yield (
            f"{_when(motion, tick)}, {robot.joints[j]} turns at {speeds[tick, j]:.1f} rad/s, and its servo may do "
            f"{limit[j]:.1f}. {'Raise task.lead_s, the time to and from the stance' if outside else 'Slow it down'}."
        )


def _poses(motion: Motion) -> Iterator[str]:
    robot, model, poser = motion.robot, motion.robot.model, Poser(motion.robot)
    angle, length = UNREACHED[0], robot.scaled(UNREACHED[1], "m")
    for tick, k in _worst(np.abs(motion.poses[:, :4] - motion.given[:, :4]) - (angle, angle, angle, length)):
        yield (
            f"{_when(motion, tick)}, the legs cannot bring {TRUNK[k]} to {motion.given[tick, k]:.3g} with the feet on "
            f"the floor: they reach {motion.poses[tick, k]:.3g}. Make it smaller."
        )
    floor, home = model.geom(FLOOR).id, posed(model, robot.home_qpos)
    soles, feet = Soles(model, home, floor_geoms(model, floor, robot.base_body)), model.body_weldid[robot.foot_bodies]
    corners = [(soles.patch(foot) - home.xpos[foot]) @ home.xmat[foot].reshape(3, 3) for foot in feet]
    outside, on_edge, off_floor, touching = [], [], [], dict[tuple[int, ...], int]()
    for tick, (pose, down) in enumerate(zip(motion.poses, motion.planted > 0, strict=True)):
        poser.qpos(pose)
        data = poser.data
        points = [data.xpos[f] + own @ data.xmat[f].reshape(3, 3).T for f, own in zip(feet, corners, strict=True)]
        under = np.vstack([own[:, :2] for own, planted in zip(points, down, strict=True) if planted])
        edges = ConvexHull((under[:, None] + 1e-4 * np.array([(1, 0), (0, 1), (-1, -1)])).reshape(-1, 2)).equations
        outside.append((edges @ (*data.subtree_com[robot.base_body, :2], 1)).max())
        on_edge.append(min(np.ptp(own[:, 2]) for own, planted in zip(points, down, strict=True) if planted))
        off_floor.append(np.abs(data.site_xpos[robot.foot_sites, 2] - motion.feet_w[tick, :, 2])[down].max())
        mujoco.mj_collision(model, data)
        for pair in data.contact.geom[data.contact.dist < -robot.scaled(DEEP, "m")]:
            bodies = tuple(sorted(model.body_weldid[model.geom_bodyid[pair]].tolist()))
            if bodies[0] or bodies[1] not in feet:
                touching.setdefault(bodies, tick)
    for tick, _ in _worst(np.array(off_floor)[:, None] - length):
        yield f"{_when(motion, tick)}, the legs cannot keep the feet on the floor. Make the trunk's motion smaller."
    for (first, second), tick in touching.items():
        other = f"the link {model.body(first).name}" if first else "the floor"
        yield f"{_when(motion, tick)}, the link {model.body(second).name} collides with {other}. Keep them apart."
    lasting = minimum_filter1d([outside, on_edge], max(robot.ticks(robot.scaled(FOR_LONG, "s")), 1))
    beyond, tipped = lasting[..., None] - robot.scaled(1.0, "m") * np.array([OFF_BALANCE, TIPPED])[:, None, None]
    for tick, _ in _worst(tipped):
        yield f"{_when(motion, tick)}, the robot is off balance, on the edges of its soles. Lean less."
    for tick, _ in _worst(beyond):
        yield (
            f"{_when(motion, tick)}, the robot is off balance: its centre of mass is {1000 * outside[tick]:.0f} mm "
            "beyond its soles. Lean less, put the foot down sooner, or leave more joints free to balance with."
        )
