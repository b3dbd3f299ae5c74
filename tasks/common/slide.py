"""What tasks share that move between the stance and one other pose, along a straight line of joint angles."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from sim2real.env import Task, TaskConfig
from sim2real.robot import Robot
from sim2real.settings import Share

from .starts import check_joints, resting

if TYPE_CHECKING:
    from torch import Tensor

    from sim2real.env import Environment

STOPS = 33  # starting poses along the line


class SlideConfig(TaskConfig):
    pose: dict[str, float]  # at the far end, by joint [rad]; the others stay at home
    pose_pitch: float  # of the trunk there; forward is positive [rad]
    midway_share: Share  # of episodes, which begin anywhere along the line. They show the way back from the start.

    def check_fits(self, robot: Robot) -> None:
        super().check_fits(robot)
        check_joints(robot, self.pose, "task.pose")


class SlideTask(Task):
    """A subclass moves `blend`, (num_envs,), from 0 in the stance to 1 in the pose."""

    def __init__(self, env: Environment, config: SlideConfig) -> None:
        super().__init__(env, config)
        robot = env.sim.robot
        self.blend = env.buffer("blend", 1)[:, 0]
        way = np.array([config.pose.get(joint, home) for joint, home in zip(robot.joints, robot.home, strict=True)])
        way -= robot.home
        stops = np.linspace(0, 1, STOPS)
        self._stops = resting(robot, robot.home + stops[:, None] * way, stops * config.pose_pitch, 0 * stops)
        self._heights = self._stops[:, 2].astype(np.float32)
        self._way = env.tensor(way)  # [rad]
        self._guided = env.tensor(np.isin(robot.joints, list(config.pose)))

    def begin_at(self, ids: np.ndarray, qpos: np.ndarray, blend: np.ndarray) -> np.ndarray:
        """For `place`: the poses at `blend`, or `qpos` where that is 0."""
        self.blend[ids] = self.env.tensor(blend)
        stops = np.take_along_axis(self._stops, np.rint(blend[:, None] * (STOPS - 1)).astype(int), axis=0)
        return np.where(blend[:, None] > 0, stops, qpos)

    def lead_harness(self) -> None:
        """Have an assist, if there is one, hold the trunk at the height that it has at `blend`."""
        if harness := self.env.sim.harness:
            harness.height.write(
                slice(None), np.interp(self.blend.cpu().numpy(), np.linspace(0, 1, STOPS), self._heights)
            )

    def pose_error(self) -> Tensor:
        """The mean distance from the line's pose, over the joints that `pose` names [rad]."""
        state = self.env.state
        error = state.joint_pos - state.home - self.blend[:, None] * self._way
        return error.abs_() @ self._guided / self._guided.sum().clamp(min=1)
