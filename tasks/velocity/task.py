"""The velocity task: its commands, and the tracking errors that its rewards share."""

from __future__ import annotations

from collections.abc import Mapping
from functools import cached_property
from typing import TYPE_CHECKING, Any, ClassVar, Literal

import numpy as np

from sim2real.env import Task, TaskConfig
from sim2real.env.config import in_use
from sim2real.errors import InputError
from sim2real.evaluate.held import Held
from sim2real.robot import Robot
from sim2real.settings import Share

from ..common.stance import has_fallen
from .calibration import held_commands
from .commands import Commands
from .diagnosis import diagnose_walk
from .probe import WALKING
from .scorecard import walking_scorecard

if TYPE_CHECKING:
    from torch import Tensor

    from sim2real.env import Environment

SLOW = 0.1  # An error counts against at least this speed, on the reference robot [m/s].


class VelocityConfig(TaskConfig):
    training_only: ClassVar[tuple[str, ...]] = (
        *("pace", "calibrate"),
        *("twist_smoothing", "command_smoothing", "head_smoothing"),
    )

    pace: Literal["usual", "stroll"] = "usual"  # The configs' `by_pace` reads it.
    commands: Commands
    twist_smoothing: Share  # Twist is judged on a moving average, so that the sway of a stride is free.
    # So is the command, more slowly, to allow for the robot's answer. Against the bare command, overshoot pays.
    command_smoothing: Share = 1.0
    head_smoothing: Share
    calibrate: bool = False  # Correct each checkpoint's steady error in following its commands.

    def judged(self) -> dict[str, Any]:
        ranges = self.commands.model_dump(mode="json", include={"vx_range", "vy_range", "yaw_rate_range"})
        return super().judged() | {"commands": ranges}

    def rests_when_down(self) -> bool:
        """Episodes end with a fall, so the network knows nothing of the floor, and would thrash there."""
        senses = {"projected_gravity", "joint_pos"} <= in_use(self.observations).keys()
        return senses and "fallen" in in_use(self.terminations) and not self.role().gets_up

    def check_fits(self, robot: Robot) -> None:
        super().check_fits(robot)
        if len(robot.foot_sites) < 2:
            raise InputError("Walking needs at least two feet. Name a site on each sole in robot.feet.")
        limits, count = self.commands.head_limits, len(robot.head_slots)
        if isinstance(limits, tuple) and len(limits) != count:
            raise InputError(
                f"task.commands.head_limits must be one number or {count}, one for each of robot.head_joints."
            )


class VelocityTask(Task):
    """Follow a twist (vx, vy, yaw rate) and a head pose, and when standing a height, a roll and a pitch.

    Attributes:
        moving: 1 where the twist is not zero, (num_envs,).
        planar_error, yaw_error: Of the averaged twist, (num_envs,) [m/s, rad/s].
        shortfall: `planar_error` as a share of the speed asked for, (num_envs,).
    """

    Config: ClassVar[type[TaskConfig]] = VelocityConfig
    scorecard = staticmethod(walking_scorecard)
    diagnose = staticmethod(diagnose_walk)
    probe = WALKING

    def __init__(self, env: Environment, config: VelocityConfig) -> None:
        super().__init__(env, config)
        self._head_limits = head = config.commands.head_ranges(env.sim.robot)
        low, high = config.commands.twist_limits()
        self.slow = env.scaled(SLOW, "m/s")
        self.twist = env.buffer("twist_command", 3)
        self.head = env.buffer("head_command", len(head))
        self.commands = {"twist": self.twist, "head_command": self.head}
        self.command_limits = {"twist": (np.minimum(low, 0), np.maximum(high, 0)), "head_command": (-head, head)}
        if config.commands.body_share:
            low, high = config.commands.body_limits()
            self.commands["body_command"] = env.buffer("body_command", 6)
            self.command_limits["body_command"] = np.minimum(low, 0), np.maximum(high, 0)
        self.average_twist = env.buffer("average_twist", 3)
        smooths = config.command_smoothing < 1
        self.average_command = env.buffer("average_command", 3) if smooths else self.twist
        self.head_error = env.buffer("head_error", len(head))  # averaged [rad]
        self._time_left = env.buffer("command_time_left", 1)[:, 0]  # [s]

    @cached_property
    def average_lift(self) -> Tensor:
        """The memory of the reward `taking_turns`, (num_envs, feet). Only a run that has the term stores it."""
        return self.env.buffer("average_lift", len(self.env.sim.robot.foot_sites))

    @cached_property
    def head_velocity(self) -> Tensor:
        """Likewise for `head_bounce`: a tick ago, along and left of the heading and up, (num_envs, 3) [m/s]."""
        return self.env.buffer("head_velocity", 3)

    def body_error(self) -> Tensor:
        """The trunk's height [m], and gravity's x and y in its frame, less those asked for, (num_envs, 3).

        A body command counts only when standing, and so does the height.
        """
        state, standing = self.env.state, 1 - self.moving
        error = state.gravity_b.clone()
        error[:, 0], error[:, 1:] = (state.height - state.home_height) * standing, state.gravity_b[:, :2]
        if (body := self.commands.get("body_command")) is not None:
            height, roll, pitch = body[:, 2:5].T * standing
            error[:, 0] -= height
            error[:, 1] -= pitch.sin()
            error[:, 2] += roll.sin() * pitch.cos()
        return error

    def calibration(self) -> list[Held]:
        return held_commands(self.config.commands, self.env.sim.robot) if self.config.calibrate else []

    def reset(self, ids: np.ndarray) -> None:
        self.average_twist[ids] = self.average_command[ids] = 0.0
        self.head_error[ids] = 0.0
        self._draw(ids)

    def measure(self) -> Mapping[str, Tensor]:
        state = self.env.state
        self.average_twist.lerp_(state.twist, self.config.twist_smoothing)
        self.average_command.lerp_(self.twist, self.config.command_smoothing)
        self.head_error.lerp_(state.head_pos - self.head, self.config.head_smoothing)

        error = (self.average_twist - self.average_command).abs_()
        asked = self.twist[:, 0].hypot(self.twist[:, 1])
        self.planar_error, self.yaw_error = error[:, 0].hypot(error[:, 1]), error[:, 2]
        self.shortfall = self.planar_error / asked.clamp(min=self.slow)
        self.moving = (asked + self.twist[:, 2].abs()).sign_()
        error_vx, error_vy, error_yaw_rate = error.nanmean(dim=0)
        progress = 1 - self.planar_error.nansum() / asked.sum().clamp(min=1e-6)
        return {"error_vx": error_vx, "error_vy": error_vy, "error_yaw_rate": error_yaw_rate, "progress": progress}

    def fallen(self) -> Tensor:
        return has_fallen(self.env.state, self.env.sim.robot)

    def advance(self) -> None:
        self._time_left -= self.env.dt
        self._draw(np.flatnonzero(self._time_left.cpu().numpy() <= 0))

    def _draw(self, ids: np.ndarray) -> None:
        env, commands = self.env, self.config.commands
        twist, head = commands.draw(len(ids), self._head_limits, env.rng)
        share = commands.easy_share + (1 - commands.easy_share) * env.sim.difficulty
        self.twist[ids], self.head[ids] = env.tensor(twist), env.tensor(head * share)
        if commands.body_share:
            self.commands["body_command"][ids] = env.tensor(commands.draw_body(twist, env.rng) * share)
        shortest, longest = commands.interval_range
        self._time_left[ids] = env.tensor(env.rng.uniform(shortest, longest, len(ids)))
