"""How far the joints can move from home, all at once and in any combination, with no part near a stop or another."""

import copy

import mujoco
import numpy as np
import numpy.typing as npt

from sim2real.robot.gears import followed
from sim2real.robot.model import Robot

WIDEST = 0.45  # [rad]
ROOM = 0.75  # of the way to a stop
CLEARANCE = 0.003  # on the reference robot [m]
POSES, SHRINK = 1500, 0.85
MARGIN = 0.8  # of what is clear, since a servo overshoots and the poses are only samples


def free_reach(robot: Robot, stiffness: npt.ArrayLike = np.inf) -> np.ndarray:
    """The least and the most to add to each joint's home position, (2, joints) [rad or m].

    These are targets for a robot that is held in the air, whose joints droop by their servos' `stiffness` [N m/rad].
    """
    model = copy.copy(robot.model)
    model.geom_margin[:] = model.pair_margin[:] = robot.scaled(CLEARANCE, "m") / 2
    data, weight = mujoco.MjData(model), np.zeros(model.nv)
    stops = np.transpose([robot.ranges.get(name, (-np.inf, np.inf)) for name in robot.joints])

    def contacts(offsets: np.ndarray) -> dict[tuple[int, ...], float]:
        """The distances of the geoms that are near each other, and of the joints that are past a stop."""
        pose = robot.home_qpos.copy()
        pose[robot.qpos_index] += offsets
        pose[2] += 10 * robot.leg_length
        data.qpos = followed(model, robot.gears, pose)
        mujoco.mj_kinematics(model, data)
        mujoco.mj_comPos(model, data)
        mujoco.mj_rne(model, data, 0, weight)
        pose[robot.qpos_index] -= weight[robot.dof_index] / stiffness
        data.qpos = followed(model, robot.gears, pose)
        mujoco.mj_kinematics(model, data)
        mujoco.mj_collision(model, data)
        room = ((stops - pose[robot.qpos_index]) * [[-1], [1]]).min(axis=0)
        beyond: dict[tuple[int, ...], float] = {(j,): room[j] for j in np.flatnonzero(room < 0).tolist()}
        return beyond | dict(zip(map(tuple, data.contact.geom.tolist()), data.contact.dist.tolist(), strict=True))

    count = len(robot.joints)
    at_home = contacts(np.zeros(count))

    def nearest(offsets: np.ndarray) -> float:
        """Parts that are near at home count only once they touch, and then only if they did not there."""
        near = contacts(offsets).items()
        return min((gap for pair, gap in near if pair not in at_home or gap < 0 < at_home[pair]), default=np.inf)

    reach = (ROOM * (stops - robot.home)).clip([[-WIDEST], [0.0]], [[0.0], [WIDEST]])
    for shares in np.random.default_rng(0).uniform(-2, 2, (POSES, count)).clip(-1, 1):
        sides = (shares > 0).astype(int), np.arange(count)
        while (gap := nearest(offsets := reach[sides] * np.abs(shares))) < np.inf:
            gains = np.array([nearest(offsets * (1 - unit / 2)) for unit in np.eye(count)])
            culprits = np.arange(count) == gains.argmax() if gains.max() > gap else np.full(count, True)
            reach[sides] *= np.where(culprits, SHRINK, 1.0)
    return np.asarray(reach * MARGIN)
