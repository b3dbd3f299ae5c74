"""A task: one class that has its settings, its episodes, its scorecard and its stress trials."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from sim2real.env.config import TaskConfig
from sim2real.env.script import Script
from sim2real.physics.simulation import Start

if TYPE_CHECKING:  # Judging a policy loads its task, and needs no torch.
    from torch import Tensor

    from sim2real.env.environment import Environment


class Task(ABC):
    """Register a subclass in `TASKS`. An environment makes one instance for all its robots.

    State that a checkpoint must keep comes from `env.buffer`, and random numbers from `env.rng`.

    Attributes:
        Config: Its settings, from which its role, command blocks and scenery follow.
        scorecard: A static method `(bench, policy, brief)` that judges an exported policy; see `evaluate`.
        diagnose: An optional static method that yields why a run failed and what to try, given its `Outcome`.
        probe: Its trials for `stress`, as a `Probe` or as `Trials`.
        commands: The command blocks of the observation, each (num_envs, size). A block left out is zero.
        command_limits: For each of those, the (low, high) that training covers. The policy clips its input to them.
        phases: For a reward's `when`: 1 where the episode is in that phase, else 0, (num_envs,). `measure` sets them.
        script, feedforward: A timed move's `Script`, if it has one, and that script's present actions.
    """

    Config: ClassVar[type[TaskConfig]]
    scorecard: ClassVar[Any] = None
    diagnose: ClassVar[Any] = None
    probe: ClassVar[Any] = None

    def __init__(self, env: Environment, config: Any) -> None:
        self.env = env
        self.config = config
        self.commands: dict[str, Tensor] = {}
        self.command_limits: dict[str, tuple[Any, Any]] = {}
        self.phases: dict[str, Tensor] = {}
        self.script: Script | None = None
        self.feedforward: Tensor | None = None

    def place(self, ids: np.ndarray, qpos: np.ndarray) -> Start:
        """The poses that the episodes `ids` begin in, given the usual ones: on a level floor, at any heading.

        To begin in motion, return the poses and the velocities, as MuJoCo's `qpos` and `qvel`.
        """
        return qpos

    @property
    def has_own_starts(self) -> bool:
        return type(self).place is not Task.place

    @abstractmethod
    def reset(self, ids: np.ndarray) -> None:
        """Begin episodes in `ids`, whose robots have just been reset."""

    @abstractmethod
    def measure(self) -> Mapping[str, Tensor]:
        """Before the rewards. Return scalars to log; `progress`, up to 1, drives the curriculum."""

    def fallen(self) -> Tensor | bool:
        """Where the episode has failed, (num_envs,) bool. This is the termination term `fallen`."""
        return False

    def expired(self) -> Tensor | bool:
        """Where the episode is to end early without having failed. This is the termination term `expired`."""
        return False

    def calibration(self) -> Sequence[Any]:
        """The `Held` trials from which each checkpoint's commands are calibrated. With none, they stay as they are."""
        return ()

    def restart_curriculum(self) -> None:  # noqa: B027  (optional)
        """Put a curriculum of the task's own back to its start."""

    @abstractmethod
    def advance(self) -> None:
        """After the rewards: move the commands on by one tick."""
