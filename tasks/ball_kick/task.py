"""The ball_kick task. Every command is zero, and only the critic sees the ball.

The actor has no clock, so only its pose and last action tell it whether it has kicked yet. On a robot it takes over
from a gait, in that gait's stance. Unless episodes begin in such stances too, it takes them for the end of a kick.
"""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, ClassVar, cast

import numpy as np

from sim2real.env import Task, TaskConfig
from sim2real.interface import Role
from sim2real.robot import Robot
from sim2real.robot.scenery import Ball, heading
from sim2real.settings import NonNegative, Positive, Share

from ..common.stance import has_fallen
from ..common.starts import check_joints, resting
from .scorecard import GONE, KICKING, ball_kick_scorecard

if TYPE_CHECKING:
    from torch import Tensor

    from sim2real.env import Environment

STANCES = 512


class BallKickConfig(TaskConfig):
    phases: ClassVar = ("before", "after")
    training_only: ClassVar = ("handover_share", "bends", "action_spread")

    ball: Ball
    ball_spread: NonNegative  # either side of its spot, along and across the heading [m]
    duration_s: Positive  # for which a robot runs the policy
    handover_share: Share  # of episodes, which begin as a gait leaves the robot
    bends: tuple[dict[str, float], ...]  # A gait's stance is home plus a random share of each, by joint [rad].
    action_spread: NonNegative  # of a gait's last action, either side of its stance

    def check_fits(self, robot: Robot) -> None:
        super().check_fits(robot)
        check_joints(robot, (joint for bend in self.bends for joint in bend), "task.bends")

    def role(self) -> Role:
        return Role("skill", self.duration_s)

    def scenery(self) -> Ball:
        return self.ball


class BallKickTask(Task):
    """Send the ball straight ahead, and stand again.

    Attributes:
        ball_velocity: Along and left of the heading that the episode began with, (num_envs, 2) [m/s].
    """

    Config = BallKickConfig
    scorecard = staticmethod(ball_kick_scorecard)
    probe = KICKING

    def __init__(self, env: Environment, config: BallKickConfig) -> None:
        super().__init__(env, config)
        self._forward, self._start = env.buffer("start_heading", 2), env.buffer("ball_start", 2)
        self.ball_pos_w = env.state.qpos[:, -7:-5]
        self._handed_over = env.buffer("handed_over", 1)
        robot = env.sim.robot
        bends = np.reshape([[bend.get(j, 0.0) for j in robot.joints] for bend in config.bends], (-1, len(robot.joints)))
        shares = np.random.default_rng(0).uniform(-0.15, 1, (STANCES, len(bends)))
        self._stances = resting(robot, robot.home + shares @ bends, *np.zeros((2, STANCES)))

    def place(self, ids: np.ndarray, qpos: np.ndarray) -> np.ndarray:
        c, rng = self.config, self.env.rng
        handed_over = rng.random((len(ids), 1)) < c.handover_share
        self._handed_over[ids] = self.env.tensor(handed_over)
        qpos = np.where(handed_over, rng.choice(self._stances, len(ids)), qpos)
        return cast(Ball, c.ball).place(qpos, rng.uniform(-c.ball_spread, c.ball_spread, (len(ids), 2)))

    def reset(self, ids: np.ndarray) -> None:
        env, c = self.env, self.config
        holding = (env.state.joint_pos[ids] - env.state.home) / env.tensor(env.interface.action_scales)
        noise = env.tensor(env.rng.uniform(-c.action_spread, c.action_spread, holding.shape))
        env.chain.last_action[ids] = (holding + noise) * self._handed_over[ids]
        self._forward[ids] = self.env.tensor(heading(self.env.state.qpos[ids].cpu().numpy()))
        self._start[ids] = self.ball_pos_w[ids]

    def turned(self, vectors_w: Tensor) -> Tensor:
        """Level vectors, along and left of the first heading."""
        (cos, sin), (x, y), turned = self._forward.T, vectors_w.T, vectors_w.clone()
        turned[:, 0], turned[:, 1] = cos * x + sin * y, cos * y - sin * x
        return turned

    @property
    def turn(self) -> Tensor:
        """Of the trunk from the first heading, to the left, (num_envs,) [rad]."""
        (w, x, y, z), (cos, sin) = self.env.state.qpos[:, 3:7].T, self._forward.T
        ahead, left = 1 - 2 * (y * y + z * z), 2 * (x * y + w * z)
        return (cos * left - sin * ahead).atan2(cos * ahead + sin * left)

    def measure(self) -> Mapping[str, Tensor]:
        self.ball_velocity = self.turned(self.env.state.qvel[:, -6:-4])
        after = ((self.ball_pos_w - self._start).norm(dim=1) > self.env.scaled(GONE, "m")).float()
        self.phases = {"before": 1 - after, "after": after}
        return {"ball_speed": self.ball_velocity[:, 0].nanmean(), "progress": after.mean()}

    def fallen(self) -> Tensor:
        return has_fallen(self.env.state, self.env.sim.robot)

    def advance(self) -> None:
        """There is no command to move on."""
