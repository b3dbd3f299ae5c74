"""Poses other than the stance that an episode or a trial can begin in."""

from collections.abc import Iterable

import mujoco
import numpy as np
from scipy.spatial.transform import Rotation

from sim2real.errors import unknown
from sim2real.robot import Robot
from sim2real.robot.geometry import floor_geoms, low_points
from sim2real.robot.scene import FLOOR

CLEARANCE = 0.001  # above the floor, on the reference robot [m]
TRIES = 6


def check_joints(robot: Robot, joints: Iterable[str], key: str) -> None:
    """Refuse a pose, in the setting `key`, that names a joint which the robot lacks."""
    for joint in set(joints) - set(robot.joints):
        raise unknown(f"joint in {key}", joint, robot.joints)


def resting(robot: Robot, joint_pos: np.ndarray, pitch: np.ndarray, roll: np.ndarray) -> np.ndarray:
    """Whole poses, (count, nq), that just clear a level floor at the origin. A positive `pitch` is face down [rad].

    Joints at which the robot would be inside itself are moved towards home until it is not.
    """
    model, data = robot.model, mujoco.MjData(robot.model)
    floor = model.geom(FLOOR).id
    geoms = floor_geoms(model, floor, robot.base_body)
    limits = model.jnt_range[robot.joint_ids(robot.joints)].T
    poses = np.tile(robot.home_qpos, (len(pitch), 1))
    poses[:, 2] = max(1.0, 8 * robot.leg_length)
    poses[:, 3:7] = Rotation.from_euler("YX", np.column_stack([pitch, roll])).as_quat(scalar_first=True)
    for pose, joints in zip(poses, np.where(limits[0] < limits[1], joint_pos.clip(*limits), joint_pos), strict=True):
        for share in np.linspace(1, 0, TRIES):
            pose[robot.qpos_index] = robot.home + share * (joints - robot.home)
            data.qpos[:] = pose
            mujoco.mj_kinematics(model, data)
            mujoco.mj_collision(model, data)
            if not (data.contact.geom != floor).all(axis=1).any():
                break
        pose[2] += robot.scaled(CLEARANCE, "m") - min(low_points(model, data, geom)[:, 2].min() for geom in geoms)
    return poses


def scattered(robot: Robot, spread: np.ndarray, rng: np.random.Generator, symmetric: np.ndarray) -> np.ndarray:
    """Joint positions up to `spread`, (count,), from home [rad]; their own mirror image where `symmetric`."""
    offsets = rng.uniform(-1, 1, (len(spread), len(robot.joints))) * spread[:, None]
    if robot.mirror:
        source, sign = np.array(robot.mirror.source), np.array(robot.mirror.sign)
        image, slots = offsets[:, source] * sign, np.arange(len(source))
        even = np.select([slots < source, slots > source], [offsets, image], (offsets + image) / 2)
        offsets = np.where(symmetric[:, None], even, offsets)
    return robot.home + offsets
