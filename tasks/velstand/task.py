"""The velstand task: a fall does not end the episode, and many episodes begin on the floor."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, ClassVar

import numpy as np

from sim2real.interface import Role
from sim2real.robot import Robot
from sim2real.robot.checks import require_body_shapes
from sim2real.settings import Positive, Share

from ..common.starts import resting, scattered
from ..velocity.task import VelocityConfig, VelocityTask
from .scorecard import GETTING_UP, velstand_scorecard

if TYPE_CHECKING:
    from torch import Tensor

    from sim2real.env import Environment

START_POSES = 2048


class VelstandConfig(VelocityConfig):
    phases: ClassVar = ("up", "down")
    training_only: ClassVar = (*VelocityConfig.training_only, "down_share", "tumbled_share", "longest_down_s")

    down_share: Share  # of episodes, which begin on the floor
    tumbled_share: Share  # of those, which begin at any tilt and in any pose. They show the later stages of rising.
    longest_down_s: Positive  # An episode is cut short after this long on the floor.

    def check_model(self, robot: Robot) -> None:
        require_body_shapes(robot, self.name)

    def role(self) -> Role:
        return Role("walk", gets_up=True)


class VelstandTask(VelocityTask):
    """The robot is `down` while the velocity task would call it fallen, and `up` otherwise."""

    Config = VelstandConfig
    scorecard = staticmethod(velstand_scorecard)
    probe = GETTING_UP

    def __init__(self, env: Environment, config: VelstandConfig) -> None:
        super().__init__(env, config)
        self._time_down = env.buffer("time_down", 1)[:, 0]  # [s]
        rng, robot = np.random.default_rng(0), env.sim.robot
        tumbled = rng.random(START_POSES) < config.tumbled_share
        pitch = np.pi / 2 * np.where(tumbled, rng.uniform(-1.2, 1.2, START_POSES), rng.choice((-1, 1), START_POSES))
        roll = rng.uniform(-1, 1, START_POSES) * np.where(rng.random(START_POSES) < 0.15, np.pi / 2, 0.1)
        joints = scattered(robot, np.where(tumbled, 1.6, 0.3), rng, symmetric=rng.random(START_POSES) < 0.75)
        self._starts = resting(robot, joints, pitch, roll)

    def place(self, ids: np.ndarray, qpos: np.ndarray) -> np.ndarray:
        rng = self.env.rng
        down = rng.random((len(qpos), 1)) < self.config.down_share
        return np.where(down, rng.choice(self._starts, len(qpos)), qpos)

    def reset(self, ids: np.ndarray) -> None:
        super().reset(ids)
        self._time_down[ids] = 0.0

    def measure(self) -> Mapping[str, Tensor]:
        down = self.is_down().float()
        self.phases = {"up": 1 - down, "down": down}
        measures = super().measure()
        asked = (self.twist[:, 0].hypot(self.twist[:, 1]) * (1 - down)).sum()
        progress = 1 - (self.planar_error * (1 - down)).nansum() / asked.clamp(min=1e-6)
        return {**measures, "progress": progress, "down_share": down.mean()}

    def is_down(self) -> Tensor:
        return super().fallen()

    def fallen(self) -> Tensor:
        return self._time_down.new_zeros(self.env.num_envs).bool()

    def expired(self) -> Tensor:
        return self._time_down > self.config.longest_down_s

    def advance(self) -> None:
        super().advance()
        self._time_down.add_(self.env.dt).mul_(self.phases["down"])
