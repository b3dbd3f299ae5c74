"""The ball_kick task. Every command is zero, and only the critic sees the ball.

The actor has no clock, so only its pose and last action tell it whether it has kicked yet. On a robot it takes over
from a gait, in that gait's stance. Unless episodes begin in such stances too, it takes them for the end of a kick.
"""

from collections.abc import Mapping
from typing import ClassVar

import numpy as np
import torch

from sim2real.env import Environment, Task, TaskConfig, critic_input, reward
from sim2real.interface import Role
from sim2real.robot import Robot
from sim2real.robot.scenery import Ball, heading
from sim2real.settings import NonNegative, Positive, Share

from .. import terms  # noqa: F401  (registers them)
from ..common.starts import check_joints, resting
from ..velocity.falls import has_fallen

KICKED = 0.05  # The ball has left once it is this far from where it lay [m].
STANCES = 512


class BallKickConfig(TaskConfig):
    phases: ClassVar = ("before", "after")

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
        qpos = np.where(handed_over, self._stances[rng.integers(STANCES, size=len(ids))], qpos)
        return np.asarray(c.ball.place(qpos, rng.uniform(-c.ball_spread, c.ball_spread, (len(ids), 2))))

    def reset(self, ids: np.ndarray) -> None:
        env, c = self.env, self.config
        holding = (env.state.joint_pos[ids] - env.state.home) / env.tensor(env.interface.action_scales)
        noise = env.tensor(env.rng.uniform(-c.action_spread, c.action_spread, holding.shape))
        env.chain.last_action[ids] = (holding + noise) * self._handed_over[ids]
        self._forward[ids] = self.env.tensor(heading(self.env.state.qpos[ids].cpu().numpy()))
        self._start[ids] = self.ball_pos_w[ids]

    def turned(self, vectors_w: torch.Tensor) -> torch.Tensor:
        """Level vectors, along and left of the first heading."""
        (cos, sin), (x, y) = self._forward.T, vectors_w.T
        return torch.stack([cos * x + sin * y, cos * y - sin * x]).T

    def measure(self) -> Mapping[str, torch.Tensor]:
        self.ball_velocity = self.turned(self.env.state.qvel[:, -6:-4])
        after = ((self.ball_pos_w - self._start).norm(dim=1) > KICKED).float()
        self.phases = {"before": 1 - after, "after": after}
        return {"ball_speed": self.ball_velocity[:, 0].nanmean(), "progress": after.mean()}

    def fallen(self) -> torch.Tensor:
        state = self.env.state
        return has_fallen(state.gravity_b[:, 2], state.height, state.home_height, state.body_force > 0)

    def advance(self) -> None:
        """There is no command to move on."""


@reward
def ball_speed(env: Environment, enough: Positive) -> torch.Tensor:
    """Rises to 1 as the ball's speed straight ahead reaches `enough` [m/s]. Its speed across counts against it."""
    ahead, across = env.task.ball_velocity.T
    return (ahead.clamp(0, enough) - across.abs()) / enough


@critic_input("same")
def ball(env: Environment) -> torch.Tensor:
    """Its offset from the trunk in tenths of a metre, up to three, and its velocity. It has no mirror image."""
    offset = env.task.turned(env.task.ball_pos_w - env.state.qpos[:, :2]).clamp(-0.3, 0.3) * 10
    return torch.hstack([offset, env.task.turned(env.state.qvel[:, -6:-4]) * 2])
