"""The velstand task: a fall does not end the episode, and many episodes begin on the floor."""

from collections.abc import Mapping
from typing import ClassVar

import numpy as np
import torch

from sim2real.env import Environment, critic_input, reward
from sim2real.interface import Role
from sim2real.physics.simulation import CONTROL_DT
from sim2real.settings import Positive, Share

from ..common.starts import resting, scattered
from ..velocity.task import VelocityConfig, VelocityTask

START_POSES = 2048


class VelstandConfig(VelocityConfig):
    phases: ClassVar = ("up", "down")

    down_share: Share  # of episodes, which begin on the floor
    tumbled_share: Share  # of those, which begin at any tilt and in any pose. They show the later stages of rising.
    longest_down_s: Positive  # An episode is cut short after this long on the floor.

    def role(self) -> Role:
        return Role("walk", gets_up=True)


class VelstandTask(VelocityTask):
    """The robot is `down` while the velocity task would call it fallen, and `up` otherwise."""

    Config = VelstandConfig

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
        return np.where(down, self._starts[rng.integers(START_POSES, size=len(qpos))], qpos)

    def reset(self, ids: np.ndarray) -> None:
        super().reset(ids)
        self._time_down[ids] = 0.0

    def measure(self) -> Mapping[str, torch.Tensor]:
        down = super().fallen().float()
        self.phases = {"up": 1 - down, "down": down}
        measures = super().measure()
        asked = torch.hypot(self.twist[:, 0], self.twist[:, 1]) @ (1 - down)
        progress = 1 - (self.planar_error * (1 - down)).nansum() / asked.clamp(min=1e-6)
        return {**measures, "progress": progress, "down_share": down.mean()}

    def fallen(self) -> torch.Tensor:
        return torch.zeros_like(self._time_down, dtype=torch.bool)

    def expired(self) -> torch.Tensor:
        return self._time_down > self.config.longest_down_s

    def advance(self) -> None:
        super().advance()
        self._time_down.add_(CONTROL_DT).mul_(self.phases["down"])


@reward
def righting(env: Environment) -> torch.Tensor:
    """1 upright, a half lying flat and 0 upside down. Unlike `upright`, it has a slope everywhere."""
    return 1 - torch.acos((-env.state.gravity_b[:, 2]).clamp_(-1, 1)) / torch.pi


@reward
def rising(env: Environment) -> torch.Tensor:
    """The trunk's height as a share of its height at home, up to 1."""
    return (env.state.height / env.state.home_height).clamp_(max=1)


@reward
def feet_under(env: Environment) -> torch.Tensor:
    """1 with the feet on the floor below the trunk, and 0 with them the trunk's home height away from there."""
    state = env.state
    offset = state.foot_pos_w[..., :2].mean(dim=1) - state.qpos[:, :2]
    return 1 - (torch.hypot(offset[:, 0], offset[:, 1]) + state.foot_height.mean(dim=1)) / state.home_height


@critic_input("same")
def is_down(env: Environment) -> torch.Tensor:
    return VelocityTask.fallen(env.task).float()[:, None]
