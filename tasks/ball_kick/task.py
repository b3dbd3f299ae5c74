"""The ball_kick task. Every command is zero, and only the critic sees the ball."""

from collections.abc import Mapping
from typing import ClassVar

import numpy as np
import torch

from sim2real.env import Environment, Task, TaskConfig, critic_input, reward
from sim2real.interface import Role
from sim2real.robot.scenery import Ball, heading
from sim2real.settings import NonNegative, Positive

from .. import terms  # noqa: F401  (registers them)
from ..velocity.falls import has_fallen

KICKED = 0.05  # The ball has left once it is this far from where it lay [m].


class BallKickConfig(TaskConfig):
    phases: ClassVar = ("before", "after")

    ball: Ball
    ball_spread: NonNegative  # either side of its spot, along and across the heading [m]
    duration_s: Positive  # for which a robot runs the policy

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

    def place(self, ids: np.ndarray, qpos: np.ndarray) -> np.ndarray:
        spread = self.config.ball_spread
        return np.asarray(self.config.ball.place(qpos, self.env.rng.uniform(-spread, spread, (len(qpos), 2))))

    def reset(self, ids: np.ndarray) -> None:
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
