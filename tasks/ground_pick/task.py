"""The ground_pick task. The twist block holds the phase of one bow, and the other commands are zero."""

from collections.abc import Mapping
from typing import ClassVar, Self

import numpy as np
import pydantic
import torch

from sim2real.env import Environment, critic_input, reward
from sim2real.interface import Role
from sim2real.interface.role import phase_command
from sim2real.physics.payload import find_site
from sim2real.physics.simulation import CONTROL_DT
from sim2real.robot import Robot
from sim2real.robot.geometry import posed
from sim2real.settings import NonNegative, NonNegativeRange, Positive, Share

from ..common.slide import SlideConfig, SlideTask
from ..common.stance import is_stance
from ..terms import bell
from .grip import BEAK, grip

FALLEN_GRAVITY_Z = -0.35  # a tilt of 70 degrees


class GroundPickConfig(SlideConfig):
    phases: ClassVar = ("low", "standing")

    period_s: Positive
    bow: tuple[Share, Share, Share]  # the phases at which the beak is down, leaves the floor, and is back
    beak_height: NonNegative  # at the bottom [m]
    head_load: NonNegative  # the most with which the head may press on the floor [N]
    payload_range: NonNegativeRange  # [kg]

    @pydantic.model_validator(mode="after")
    def _in_order(self) -> Self:
        if not 0 < self.bow[0] <= self.bow[1] < self.bow[2]:
            raise ValueError("the phases in bow are out of order. Give them rising, as [0.35, 0.425, 0.65]")
        return self

    def role(self) -> Role:
        return Role("ground_pick", self.period_s)

    def check_fits(self, robot: Robot) -> None:
        super().check_fits(robot)
        find_site(robot.model, BEAK)


class GroundPickTask(SlideTask):
    """Lower the beak along a smooth curve, and raise it again.

    Attributes:
        beak_error: Of its height from that curve, (num_envs,) [m].
    """

    Config = GroundPickConfig

    def __init__(self, env: Environment, config: GroundPickConfig) -> None:
        super().__init__(env, config)
        robot, model = env.sim.robot, env.sim.model
        self.payload = env.sim.payload(BEAK)
        self.commands = {"twist": env.buffer("twist_command", 3)}
        self._phase, self._mass = env.buffer("phase", 1)[:, 0], env.buffer("payload", 1)[:, 0]
        self._top = float(posed(model, robot.home_qpos).site_xpos[self.payload.site, 2])  # [m]
        self._head = int(model.site_bodyid[self.payload.site])

    def _depth(self, phase: np.ndarray) -> np.ndarray:
        return np.asarray(1 - np.cos(np.pi * np.interp(phase, (0, *self.config.bow), (0, 1, 1, 0)))) / 2

    def place(self, ids: np.ndarray, qpos: np.ndarray) -> np.ndarray:
        midway, where = self.env.rng.random((2, len(ids)))
        phase = np.where(midway < self.config.midway_share, where * self.config.bow[1], 0.0)
        self._phase[ids] = self.env.tensor(phase)
        return self.begin_at(ids, qpos, self._depth(phase))

    def reset(self, ids: np.ndarray) -> None:
        lightest, heaviest = self.config.payload_range
        self._mass[ids] = self.env.tensor(self.env.rng.uniform(lightest, heaviest, len(ids)))
        self.commands["twist"][ids] = self.env.tensor(phase_command(self._phase[ids].cpu().numpy()))

    def measure(self) -> Mapping[str, torch.Tensor]:
        env, c = self.env, self.config
        self.blend.copy_(env.tensor(self._depth(self._phase.cpu().numpy())))
        self.phases = {"low": (self.blend > 0.97).float(), "standing": (self.blend < 0.03).float()}
        self._beak = env.state.site_pos_w[:, self.payload.site, 2]
        self.beak_error = self._beak - (self._top + (c.beak_height - self._top) * self.blend)
        low = self.phases["low"]
        missed = (self.beak_error.abs() * low).nansum() / low.sum() if low.any() else env.tensor(self._top)
        return {"error_beak": missed, "progress": 1 - missed / self._top}

    def fallen(self) -> torch.Tensor:
        """The head may brush the floor, but not lean on it: from there the robot cannot rise."""
        state = self.env.state
        return (state.gravity_b[:, 2] > FALLEN_GRAVITY_Z) | (state.touch[:, self._head] > self.config.head_load)

    def advance(self) -> None:
        state = self.env.state
        stance = is_stance(state.gravity_b[:, 2], state.height, state.home_height, state.body_force > 0)
        grip(self.payload, *(values.cpu().numpy() for values in (self._mass, self._phase, self._beak, stance)))
        self._phase.add_(CONTROL_DT / self.config.period_s).frac_()
        self.commands["twist"].copy_(self.env.tensor(phase_command(self._phase.cpu().numpy())))


@reward
def beak_tracking(env: Environment, width: Positive) -> torch.Tensor:
    """Falls in a straight line, to zero at an error of `width` [m]."""
    return 1 - env.task.beak_error.abs() / width


@reward
def beak_precision(env: Environment, width: Positive) -> torch.Tensor:
    return bell(env.task.beak_error.square(), width)


@critic_input("same")
def payload(env: Environment) -> torch.Tensor:
    return env.task.payload.mass.torch()[:, None]


@critic_input("same")
def beak_height(env: Environment) -> torch.Tensor:
    return env.state.site_pos_w[:, env.task.payload.site, 2:]
