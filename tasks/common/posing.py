"""Whole poses of a robot on its feet, from some of its joints and some of its trunk's coordinates."""

import mujoco
import numpy as np
from scipy.spatial.transform import Rotation

from sim2real.robot import Robot
from sim2real.robot.gears import followed
from sim2real.robot.geometry import posed

TRUNK = ("trunk_roll", "trunk_pitch", "trunk_yaw", "trunk_height")  # from the home stance [rad, rad, rad, m]
# What each aim counts for. Lengths are in leg lengths.
GIVEN, PLANTED, LEVEL, BALANCED, AT_HOME, HEAD_AT_HOME = 30.0, 30.0, 4.0, 8.0, 0.3, 2.0
ROOM = 0.85  # of the way to a stop, for a joint that is free
STEPS = 4


class Poser:
    """Inverse kinematics. A pose is the trunk's roll, pitch, yaw, height, x and y, and the joints, all from home.

    Attributes:
        feet_w: The feet's sites at home [m].
    """

    def __init__(self, robot: Robot) -> None:
        self._robot, self.data = robot, posed(robot.model, robot.home_qpos)
        mujoco.mj_comPos(robot.model, self.data)
        self.feet_w = self.data.site_xpos[robot.foot_sites].copy()
        self._foot_axes = self.data.site_xmat[robot.foot_sites].reshape(-1, 3, 3).copy()
        self._ahead_w = self.data.subtree_com[robot.base_body, :2] - self.feet_w[:, :2].mean(axis=0)
        self._home = Rotation.from_quat(robot.home_qpos[3:7], scalar_first=True)
        self._units = np.array([1, 1, 1, *[1 / robot.leg_length] * 3, *[1] * len(robot.joints)])
        self._at_home = np.array([*[AT_HOME * 2] * 3, AT_HOME, 0, 0, *[AT_HOME] * len(robot.joints)])
        self._at_home[6 + robot.head_slots] = HEAD_AT_HOME
        self._stops = np.transpose([robot.ranges.get(name, (-np.inf, np.inf)) for name in robot.joints]) - robot.home
        self._stops *= ROOM

    def qpos(self, pose: np.ndarray) -> np.ndarray:
        """MuJoCo's. `data` is left in this pose."""
        robot, qpos = self._robot, self._robot.home_qpos.copy()
        qpos[:3] += pose[[4, 5, 3]]
        qpos[3:7] = (Rotation.from_euler("xyz", pose[:3]) * self._home).as_quat(scalar_first=True)
        qpos[robot.qpos_index] += pose[6:]
        self.data.qpos = qpos = followed(robot.model, robot.gears, qpos)
        mujoco.mj_kinematics(robot.model, self.data)
        mujoco.mj_comPos(robot.model, self.data)
        return qpos

    def solve(
        self, start: np.ndarray, given: np.ndarray, feet_w: np.ndarray, planted: np.ndarray, weight: np.ndarray
    ) -> np.ndarray:
        """The pose near `start` that has the `given` values, NaN where free, and its feet at `feet_w`.

        A foot that is not `planted` keeps only its height. The centre of mass is over the feet by their `weight`.
        """
        robot, model, data, pose = self._robot, self._robot.model, self.data, start.copy()
        is_given = np.isfinite(given)
        pull = np.where(is_given, GIVEN, self._at_home) * self._units
        linear, angular = np.zeros((2, 3, model.nv))
        for _ in range(STEPS):
            self.qpos(pose)
            moves = np.zeros((model.nv, len(pose)))  # MuJoCo's velocities, for the rates of the pose
            moves[[2, 0, 1], [3, 4, 5]] = moves[robot.dof_index, 6 + np.arange(len(robot.joints))] = 1.0
            turns_w = [Rotation.from_euler("xyz", pose[:3] * (np.arange(3) > k)).apply(np.eye(3)[k]) for k in range(3)]
            moves[3:6, :3] = data.xmat[robot.base_body].reshape(3, 3).T @ np.transpose(turns_w)
            within = np.append(pose[:6], pose[6:].clip(*self._stops))
            pressed = GIVEN * (within != pose)
            rows, gaps = (
                [np.diag(pull), np.diag(pressed)],
                [pull * (np.nan_to_num(given) - pose), pressed * (within - pose)],
            )
            for site, place, axes, down in zip(robot.foot_sites, feet_w, self._foot_axes, planted, strict=True):
                mujoco.mj_jacSite(model, data, linear, angular, site)
                firm = PLANTED / robot.leg_length * np.array([down, down, 1.0])
                tilt = Rotation.from_matrix(axes @ data.site_xmat[site].reshape(3, 3).T).as_rotvec()
                level = LEVEL * (0.1 + down) * (len(feet_w) <= 2)  # More feet are points.
                rows += [firm[:, None] * linear @ moves, level * angular @ moves]
                gaps += [firm * (place - data.site_xpos[site]), level * tilt]
            mujoco.mj_jacSubtreeCom(model, data, linear, robot.base_body)
            over_w = weight @ feet_w[:, :2] / weight.sum() + self._ahead_w
            rows.append(BALANCED / robot.leg_length * linear[:2] @ moves)
            gaps.append(BALANCED / robot.leg_length * (over_w - data.subtree_com[robot.base_body, :2]))
            free = np.append(np.full(6, True), ~is_given[6:])
            pose[~free] = given[~free]
            matrix = np.vstack(rows)[:, free]
            pose[free] += np.linalg.solve(matrix.T @ matrix, matrix.T @ np.concatenate(gaps)).clip(-0.3, 0.3)
        return pose


def stances(robot: Robot, spread: float, count: int) -> np.ndarray:
    """Balanced poses with the trunk lowered and tilted, the feet shifted, and the joints a little off."""
    poser, rng, poses = Poser(robot), np.random.default_rng(0), []
    down, size = np.ones(len(robot.foot_sites)), robot.leg_length * spread
    for share in rng.random(count):
        given = np.full(6 + len(robot.joints), np.nan)
        given[[1, 3]] = share * rng.uniform((-0.4 * spread, -0.4 * size), (0.4 * spread, 0.0))
        given[6 + robot.head_slots] = share * rng.uniform(-spread, spread, len(robot.head_slots))
        feet_w = poser.feet_w + share * size * rng.uniform(-0.3, 0.3, poser.feet_w.shape) * (1, 1, 0)
        pose = poser.solve(np.zeros(len(given)), given, feet_w, down, down)
        pose[6:] += share * spread * rng.uniform(-0.15, 0.15, len(robot.joints))
        poses.append(poser.qpos(pose))
        poses[-1][2] += (poser.feet_w - poser.data.site_xpos[robot.foot_sites])[:, 2].max() + 0.01 * robot.leg_length
    return np.array(poses)
