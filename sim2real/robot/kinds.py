"""What each joint does, whatever it is called, so that a task's settings can suit any robot."""

from typing import Literal

import numpy as np

from sim2real.robot.geometry import posed
from sim2real.robot.mjcf import HINGE
from sim2real.robot.model import Robot

Kind = Literal["roll", "pitch", "yaw", "foot"]
BY_AXIS: tuple[Kind, ...] = ("roll", "pitch", "yaw")


def joint_kinds(robot: Robot) -> dict[str, Kind]:
    """Of the hinges outside the head: `foot` for one on a foot's link, and otherwise by its nearest axis at home."""
    model, data = robot.model, posed(robot.model, robot.home_qpos)
    feet = model.body_weldid[robot.foot_bodies]
    return {
        name: "foot" if model.jnt_bodyid[j] in feet else BY_AXIS[int(np.abs(data.xaxis[j]).argmax())]
        for name, j in zip(robot.joints, robot.joint_ids(robot.joints), strict=True)
        if name not in robot.config.head_joints and model.jnt_type[j] == HINGE
    }
