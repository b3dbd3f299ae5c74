"""Short trials that give each robot one score, cheap enough to run under thousands of conditions at once."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from sim2real.errors import InputError
from sim2real.evaluate.bench import CHAINS, Bench, Trace
from sim2real.evaluate.trained import check_plugins
from sim2real.registry import PROBES
from sim2real.robot import Robot
from sim2real.runtime import Policy

SECONDS = 6.0  # on the reference robot
SETTLING = 1.0  # Means leave out the time before this [s].
PUSHES = (1 / 3, 2 / 3)  # when a trial is pushed, as shares of its length


@dataclass(frozen=True)
class Outcomes:
    """How trials ended. The figures are over the last axis."""

    fell: np.ndarray  # bool
    errors: np.ndarray  # of the mean motion, as a share of the command; of `Trials`, 1 for a failure and else 0

    def __getitem__(self, index: np.ndarray) -> Self:
        return type(self)(self.fell[index], self.errors[index])

    @property
    def falls(self) -> np.ndarray:
        """The share of the trials that fell."""
        return self.fell.mean(axis=-1)

    @property
    def error(self) -> np.ndarray:
        """The mean error of the trials that stayed up; NaN if none did."""
        with np.errstate(invalid="ignore"):
            return np.where(self.fell, 0.0, self.errors).sum(axis=-1) / (~self.fell).sum(axis=-1)

    @property
    def score(self) -> np.ndarray:
        """From 0 to 1: a trial earns the share of its command that it followed, and nothing if it fell."""
        return np.where(self.fell, 0.0, 1 - np.minimum(self.errors, 1.0)).mean(axis=-1)


@dataclass(frozen=True)
class Probe:
    """The stress trials of a task that follows a command. Give one to a task as its `probe`.

    Attributes:
        block: The observation block that takes the commands.
        labels: The name and unit of each of its components.
        weights: What makes errors in the components comparable.
        commands: One for each trial, in turn. None is zero, so that doing nothing is an error of 100%.
        achieved: The true value of what is commanded, (..., components).
        fallen: Whether each robot is down.
        units: Of the components, such as `m/s`, if the commands are the reference robot's and scale with another.
        start: `(bench, policy, count)` gives the `place` and `scenery` of that many trials, as `Bench.run` takes them.
        recovery_s: For trials that begin on the floor: the time at their start in which being down is no fall.
        limits: `(policy)` gives the lowest and the highest command that it was trained on, or None if that is unknown.
    """

    block: str
    labels: tuple[str, ...]
    weights: tuple[float, ...]
    commands: tuple[tuple[float, ...], ...]
    achieved: Callable[[Trace], np.ndarray]
    fallen: Callable[[Trace, Robot], np.ndarray]
    units: tuple[str, ...] | None = None
    start: Callable[[Bench, Policy, int], Mapping[str, Any]] | None = None
    recovery_s: float = 0.0
    limits: Callable[[Policy], tuple[np.ndarray, np.ndarray] | None] | None = None

    @property
    def cases(self) -> int:
        """The number of trials that gives every command on each of two chains once."""
        return len(CHAINS) * len(self.commands)

    def factors(self, robot: Robot) -> np.ndarray:
        """What each component of the commands is multiplied by on `robot`."""
        return np.array([robot.scaled(1.0, unit) for unit in self.units or [""] * len(self.labels)])

    def duration(self, policy: Policy, robot: Robot) -> float:
        """Of a trial [s]."""
        return robot.scaled(self.recovery_s + SECONDS, "s")

    def push_times(self, policy: Policy, robot: Robot) -> list[float]:
        """When `stress` pushes a trial [s]."""
        return [robot.scaled(self.recovery_s + share * SECONDS, "s") for share in PUSHES]

    def commands_for(self, policy: Policy, factors: np.ndarray | float = 1.0) -> np.ndarray:
        """The commands times `factors`, within the policy's `limits`. Others take the place of those that become 0."""
        usual = np.array(self.commands) * factors
        if (limits := self.limits(policy) if self.limits else None) is None:
            return usual
        within = usual.clip(*limits)
        moving = within[within.any(axis=1)]
        return np.resize(moving, usual.shape) if len(moving) else within

    def outcomes(self, bench: Bench, policy: Policy, count: int, **options: Any) -> Outcomes:
        """Run `count` trials, which go through the cases in turn. `options` are those of `Bench.ticks`."""
        robot, factors = bench.robot, self.factors(bench.robot)
        chain, case = np.divmod(np.arange(count) % self.cases, len(self.commands))
        commands = self.commands_for(policy, factors)[case]
        recovered, settled = (robot.ticks(robot.scaled(self.recovery_s + time, "s")) for time in (0.0, SETTLING))
        options = {**(self.start(bench, policy, count) if self.start else {}), **options}
        fell, total, summed = np.zeros(count, bool), np.zeros(commands.shape), 0
        ticks = bench.ticks(
            policy, lambda _: {self.block: commands}, chain == 1, self.duration(policy, robot), **options
        )
        for tick, now in enumerate(ticks):
            achieved = self.achieved(now)
            fell |= (self.fallen(now, robot) & (tick >= recovered)) | ~np.isfinite(achieved).all(axis=1)
            if tick >= settled:
                total += achieved
                summed += 1
        weights = self.weights / factors
        # A policy that was trained only to stand is asked for nothing. Its drift counts against the usual commands.
        yardstick = commands if commands.any() else np.array(self.commands)[case] * factors
        miss, asked = (np.linalg.norm(values * weights, axis=1) for values in (total / summed - commands, yardstick))
        return Outcomes(fell, miss / asked)


@dataclass(frozen=True)
class Trials:
    """The stress trials of a task that follows no steady command, such as a kick.

    Attributes:
        run: `(bench, policy, daemon, **options)` runs a trial for each entry of `daemon`, with `options` handed on to
            `Bench.run`. It returns where the robot fell, and each trial's error, from 0 to 1 (or true) for a failure.
        duration: `(policy, robot)` gives a trial's length [s].
        cases: How many trials make a sample.
    """

    run: Callable[..., tuple[np.ndarray, np.ndarray]]
    duration: Callable[[Policy, Robot], float]
    cases: int = 16

    def push_times(self, policy: Policy, robot: Robot) -> list[float]:
        """When `stress` pushes a trial [s]."""
        return [share * self.duration(policy, robot) for share in PUSHES]

    def outcomes(self, bench: Bench, policy: Policy, count: int, **options: Any) -> Outcomes:
        """As `Probe.outcomes`. Every other trial is on the daemon's chain."""
        fell, failed = self.run(bench, policy, np.arange(count) % 2 == 1, **options)
        return Outcomes(fell, failed.astype(float))


def probe_for(policy: Policy) -> Probe | Trials:
    task = policy.training.get("task")
    probe: Probe | Trials | None = PROBES.get(str(task))
    if probe is None:
        check_plugins(policy)
        raise InputError(
            f"The task '{task}' of {policy.name} has no trials for stress. Judge it with eval and randomization "
            "overrides, or give its class a `probe`."
        )
    return probe
