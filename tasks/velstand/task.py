"""The velstand task: a fall does not end the episode, and many episodes begin on the floor."""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import TYPE_CHECKING, ClassVar

import numpy as np

from sim2real.interface import Role
from sim2real.robot import Robot
from sim2real.robot.checks import require_body_shapes
from sim2real.settings import NonNegative, Positive, Share

from ..common.starts import resting, scattered
from ..velocity.task import VelocityConfig, VelocityTask
from .scorecard import GETTING_UP, MAX_TILT, velstand_scorecard

if TYPE_CHECKING:
    from torch import Tensor

    from sim2real.env import Environment

START_POSES = 2048
ON_A_SIDE = 0.45  # the share of them with any roll, as a fall leaves it
MOMENT = 0.6  # that a landing takes, and the steadying after a rise [s]
WHILE_LANDING = 0.1  # the share of a penalty on `getting_up` that a landing pays
NEARLY_UP = 0.8  # of the trunk's height at home


class VelstandConfig(VelocityConfig):
    phases: ClassVar = ("up", "down", "getting_up")
    training_only: ClassVar = (
        *VelocityConfig.training_only,
        "down_share",
        "tumbled_share",
        "longest_down_s",
        "unhurried_s",
    )

    unhurried_s: NonNegative = (
        0.0  # An episode that begins on the floor is not `up` for this long, so haste gains little.
    )
    down_share: Share  # of episodes, which begin on the floor
    tumbled_share: Share  # of those, which begin at any tilt and in any pose. They show the later stages of rising.
    longest_down_s: Positive  # An episode is cut short after this long on the floor.

    def check_model(self, robot: Robot) -> None:
        require_body_shapes(robot, self.name)

    def role(self) -> Role:
        return Role("walk", gets_up=True)


class VelstandTask(VelocityTask):
    """The robot is `down` while the velocity task would call it fallen, and `up` otherwise.

    It is `getting_up` from then until it has been near upright and near its height at home for a moment. The loads of
    the landing count little there: `falling` sets what a fall costs.
    """

    Config = VelstandConfig
    scorecard = staticmethod(velstand_scorecard)
    probe = GETTING_UP

    def __init__(self, env: Environment, config: VelstandConfig) -> None:
        super().__init__(env, config)
        self._time_down = env.buffer("time_down", 1)[:, 0]  # [s]
        self._rising_left = env.buffer("rising_left", 1)[:, 0]  # [s]
        self._landing_left = env.buffer("landing_left", 1)[:, 0]  # [s]
        self.unhurried_left = env.buffer("unhurried_left", 1)[:, 0]  # [s]
        self._moment = env.scaled(MOMENT, "s")
        rng, robot = np.random.default_rng(0), env.sim.robot
        tumbled = rng.random(START_POSES) < config.tumbled_share
        pitch = np.pi / 2 * np.where(tumbled, rng.uniform(-1.2, 1.2, START_POSES), rng.choice((-1, 1), START_POSES))
        roll = rng.uniform(-1, 1, START_POSES) * np.where(rng.random(START_POSES) < ON_A_SIDE, np.pi / 2, 0.1)
        joints = scattered(robot, np.where(tumbled, 1.6, 0.3), rng, symmetric=rng.random(START_POSES) < 0.75)
        self._starts = resting(robot, joints, pitch, roll)

    def place(self, ids: np.ndarray, qpos: np.ndarray) -> np.ndarray:
        rng = self.env.rng
        down = rng.random((len(qpos), 1)) < self.config.down_share
        return np.where(down, rng.choice(self._starts, len(qpos)), qpos)

    def reset(self, ids: np.ndarray) -> None:
        super().reset(ids)
        self._time_down[ids] = 0.0
        self._rising_left[ids] = 0.0
        self._landing_left[ids] = 0.0
        self.unhurried_left[ids] = self.config.unhurried_s

    def measure(self) -> Mapping[str, Tensor]:
        down = self.is_down().float()
        state = self.env.state
        low = (state.height < NEARLY_UP * state.home_height) | (state.gravity_b[:, 2] > -math.cos(MAX_TILT))
        under_way = down.maximum(low.float() * (self._rising_left > 0).float())
        self._rising_left.copy_((self._rising_left - self.env.dt).maximum(under_way * self._moment))
        rising = (self._rising_left > 0).float()
        self._landing_left.copy_((self._landing_left - self.env.dt).maximum((1 - rising) * self._moment))
        self.landing = rising * (self._landing_left > 0).float()
        rising = rising - (1 - WHILE_LANDING) * self.landing
        began_down = down.maximum((self.unhurried_left < self.config.unhurried_s - self.env.dt / 2).float())
        self.unhurried_left.copy_((self.unhurried_left - self.env.dt).clamp(min=0) * began_down)
        self.phases = {"up": (1 - down) * (self.unhurried_left <= 0).float(), "down": down, "getting_up": rising}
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
