"""The sitstand task. The twist block holds a flag: (1, 0, 0) to sit and zeros to stand."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from sim2real.interface import Role
from sim2real.robot import Robot
from sim2real.robot.checks import require_body_shapes
from sim2real.runtime.falls import FALLEN_GRAVITY_Z
from sim2real.settings import NonNegative, Positive, PositiveRange, Share

from ..common.slide import SlideConfig, SlideTask
from .scorecard import SITTING, sitstand_scorecard

if TYPE_CHECKING:
    from torch import Tensor

    from sim2real.env import Environment


class SitstandConfig(SlideConfig):
    phases: ClassVar = ("seated", "standing")
    training_only: ClassVar = ("midway_share", "slide_s", "interval_range", "seated_share", "head_share", "head_limit")

    seat_height: Positive  # of the trunk [m]
    slide_s: Positive  # The pose that is rewarded takes this long from the one to the other.
    interval_range: PositiveRange  # between draws of the flag [s]
    seated_share: Share  # of the other episodes, which begin sitting
    head_share: Share  # of draws with a head command
    head_limit: NonNegative  # either side of home [rad]

    def check_model(self, robot: Robot) -> None:
        require_body_shapes(robot, self.name)

    def judged(self) -> dict[str, Any]:
        return super().judged() | {"rests_on_its_seat": bool(self.rewards.get("settled"))}

    def role(self) -> Role:
        return Role("sitstand")


class SitstandTask(SlideTask):
    """Follow the flag along a pose that slides between the stance and the seat.

    Attributes:
        height_error: Of the trunk from that pose's [m].
    """

    Config = SitstandConfig
    scorecard = staticmethod(sitstand_scorecard)
    probe = SITTING

    def __init__(self, env: Environment, config: SitstandConfig) -> None:
        super().__init__(env, config)
        robot = env.sim.robot
        self.twist = env.buffer("twist_command", 3)
        self.head = env.buffer("head_command", len(robot.head_slots))
        self.commands = {"twist": self.twist, "head_command": self.head}
        self.command_limits = {"twist": (0.0, (1.0, 0.0, 0.0)), "head_command": (-config.head_limit, config.head_limit)}
        self._time_left = env.buffer("command_time_left", 1)[:, 0]  # [s]

    @property
    def head_error(self) -> Tensor:
        return self.env.state.head_pos - self.head

    def place(self, ids: np.ndarray, qpos: np.ndarray) -> np.ndarray:
        (seated, midway, where), c = self.env.rng.random((3, len(ids))), self.config
        return self.begin_at(ids, qpos, np.where(midway < c.midway_share, where, seated < c.seated_share))

    def reset(self, ids: np.ndarray) -> None:
        self._draw(ids)

    def measure(self) -> Mapping[str, Tensor]:
        state = self.env.state
        self.lead_harness()
        travel = state.home_height - self.config.seat_height
        self.height_error = state.height - (state.home_height - travel * self.blend)
        self.phases = {"seated": (self.blend > 0.99).float(), "standing": (self.blend < 0.01).float()}
        error = self.height_error.abs().nanmean()
        return {"error_height": error, "progress": 1 - 2 * error / travel}

    def fallen(self) -> Tensor:
        return self.env.state.gravity_b[:, 2] > FALLEN_GRAVITY_Z

    def advance(self) -> None:
        step = self.env.dt / self.config.slide_s
        self.blend += (self.twist[:, 0] - self.blend).clamp_(-step, step)
        self._time_left -= self.env.dt
        self._draw(np.flatnonzero(self._time_left.cpu().numpy() <= 0))

    def _draw(self, ids: np.ndarray) -> None:
        env, rng, c = self.env, self.env.rng, self.config
        self.twist[ids, 0] = env.tensor(rng.integers(2, size=len(ids)))
        head = rng.uniform(-c.head_limit, c.head_limit, (len(ids), self.head.shape[1]))
        self.head[ids] = env.tensor(head * (rng.random((len(ids), 1)) < c.head_share))
        shortest, longest = c.interval_range
        self._time_left[ids] = env.tensor(rng.uniform(shortest, longest, len(ids)))
