"""The ground_pick task. The twist block holds the phase of one bow, and the other commands are zero."""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import TYPE_CHECKING, ClassVar, Self

import numpy as np
import pydantic

from sim2real.interface import Role
from sim2real.interface.role import phase_command
from sim2real.physics.payload import find_site
from sim2real.robot import Robot
from sim2real.robot.geometry import posed
from sim2real.settings import NonNegative, NonNegativeRange, Positive, Share

from ..common.slide import SlideConfig, SlideTask
from ..common.stance import in_stance
from .grip import grip, reach
from .scorecard import PICKING, ground_pick_scorecard

if TYPE_CHECKING:
    from torch import Tensor

    from sim2real.env import Environment


class GroundPickConfig(SlideConfig):
    phases: ClassVar = ("low", "standing")
    training_only: ClassVar = ("pose", "pose_pitch", "midway_share", "bow", "head_load")

    period_s: Positive
    bow: tuple[Share, Share, Share]  # the phases at which the beak is down, leaves the floor, and is back
    beak_height: NonNegative  # at the bottom [m]
    head_load: NonNegative  # the most with which the head may press on the floor [N]
    payload_range: NonNegativeRange  # [kg]
    beak: str = "beak_tip"  # the robot's site that takes the payload
    max_tilt: Positive = 1.213  # of the trunk, beyond which the bow has become a fall [rad]

    @pydantic.model_validator(mode="after")
    def _in_order(self) -> Self:
        if not 0 < self.bow[0] <= self.bow[1] < self.bow[2]:
            raise ValueError("the phases in bow are out of order. Give them rising, as [0.35, 0.425, 0.65]")
        return self

    def role(self) -> Role:
        return Role("ground_pick", self.period_s)

    def check_fits(self, robot: Robot) -> None:
        super().check_fits(robot)
        find_site(robot.model, self.beak)


class GroundPickTask(SlideTask):
    """Lower the beak along a smooth curve, and raise it again.

    Attributes:
        beak_error: Of its height from that curve, (num_envs,) [m].
    """

    Config = GroundPickConfig
    scorecard = staticmethod(ground_pick_scorecard)
    probe = PICKING

    def __init__(self, env: Environment, config: GroundPickConfig) -> None:
        super().__init__(env, config)
        robot, model = env.sim.robot, env.sim.model
        self.payload = env.sim.payload(config.beak)
        self.commands = {"twist": env.buffer("twist_command", 3)}
        self._phase, self._mass = env.buffer("phase", 1)[:, 0], env.buffer("payload", 1)[:, 0]
        self._top = float(posed(model, robot.home_qpos).site_xpos[self.payload.site, 2])  # [m]
        self._head = int(model.site_bodyid[self.payload.site])

    def _depth(self, phase: np.ndarray) -> np.ndarray:
        depth: np.ndarray = (1 - np.cos(np.pi * np.interp(phase, (0, *self.config.bow), (0, 1, 1, 0)))) / 2
        return depth

    def place(self, ids: np.ndarray, qpos: np.ndarray) -> np.ndarray:
        midway, where = self.env.rng.random((len(ids), 2)).T
        phase = np.where(midway < self.config.midway_share, where * self.config.bow[1], 0.0)
        self._phase[ids] = self.env.tensor(phase)
        return self.begin_at(ids, qpos, self._depth(phase))

    def reset(self, ids: np.ndarray) -> None:
        lightest, heaviest = self.config.payload_range
        self._mass[ids] = self.env.tensor(self.env.rng.uniform(lightest, heaviest, len(ids)))
        self.commands["twist"][ids] = self.env.tensor(phase_command(self._phase[ids].cpu().numpy()))

    def measure(self) -> Mapping[str, Tensor]:
        env, c = self.env, self.config
        self.blend.copy_(env.tensor(self._depth(self._phase.cpu().numpy())))
        self.lead_harness()
        self.phases = {"low": (self.blend > 0.97).float(), "standing": (self.blend < 0.03).float()}
        self._beak = env.state.site_pos_w[:, self.payload.site, 2]
        self.beak_error = self._beak - (self._top + (c.beak_height - self._top) * self.blend)
        low = self.phases["low"]
        count = low.sum()
        missed = ((self.beak_error.abs() * low).nansum() + (count == 0) * self._top) / count.clamp(min=1)
        return {"error_beak": missed, "progress": 1 - missed / self._top}

    def fallen(self) -> Tensor:
        """The head may brush the floor, but not lean on it: from there the robot cannot rise."""
        state = self.env.state
        return (state.gravity_b[:, 2] > -math.cos(self.config.max_tilt)) | (
            state.touch[:, self._head] > self.config.head_load
        )

    def advance(self) -> None:
        robot = self.env.sim.robot
        in_reach, stance = self._beak <= reach(self.config, robot), in_stance(self.env.state, robot)
        grip(self.payload, *(values.cpu().numpy() for values in (self._mass, self._phase, in_reach, stance)))
        self._phase.add_(self.env.dt / self.config.period_s)
        self._phase.sub_(self._phase.floor())
        self.commands["twist"].copy_(self.env.tensor(phase_command(self._phase.cpu().numpy())))
