"""Short trials that give each robot one score, cheap enough to run under thousands of conditions at once."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Self

import numpy as np

from sim2real.errors import InputError
from sim2real.evaluate.bench import CHAINS, Bench, Trace
from sim2real.physics.simulation import CONTROL_DT
from sim2real.registry import PROBES
from sim2real.robot import Robot
from sim2real.runtime import Policy

SECONDS = 6.0
SETTLED = round(1.0 / CONTROL_DT)  # Means leave out the ticks before this.


@dataclass(frozen=True)
class Probe:
    """What a task asks of a policy under stress. A task registers one in `PROBES`, under its own name.

    Attributes:
        block: The observation block that takes the commands.
        labels: The name and unit of each of its components.
        weights: What makes errors in the components comparable.
        commands: One for each trial, in turn. None is zero, so that doing nothing is an error of 100%.
        achieved: The true value of what is commanded, (..., components).
        fallen: Whether each robot is down.
    """

    block: str
    labels: tuple[str, ...]
    weights: tuple[float, ...]
    commands: tuple[tuple[float, ...], ...]
    achieved: Callable[[Trace], np.ndarray]
    fallen: Callable[[Trace, Robot], np.ndarray]

    @property
    def cases(self) -> int:
        """The number of trials that gives every command on every chain once."""
        return len(CHAINS) * len(self.commands)


@dataclass(frozen=True)
class Outcomes:
    """How trials ended. The figures are over the last axis."""

    fell: np.ndarray  # bool
    errors: np.ndarray  # of the mean motion, as a share of the command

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


def probe_for(policy: Policy) -> Probe:
    task = policy.training.get("task")
    probe: Probe | None = PROBES.get(str(task))
    if probe is None:
        raise InputError(
            f"The task '{task}' of {policy.name} has no trials for stress. Judge it with eval and randomization "
            "overrides, or load a --plugin that registers a Probe for it."
        )
    return probe


def run_probe(
    policy: Policy,
    bench: Bench,
    count: int,
    fixed: Mapping[str, np.ndarray] | None = None,
    pushes: Mapping[int, np.ndarray] | None = None,
) -> Outcomes:
    """Run `count` trials, which go through the probe's cases in turn. See `Bench.ticks` for the other arguments."""
    probe = probe_for(policy)
    chain, case = np.divmod(np.arange(count) % probe.cases, len(probe.commands))
    commands = np.array(probe.commands)[case]
    fell, total, summed = np.zeros(count, bool), np.zeros(commands.shape), 0
    ticks = bench.ticks(policy, lambda _: {probe.block: commands}, chain == 1, SECONDS, fixed, pushes)
    for tick, now in enumerate(ticks):
        achieved = probe.achieved(now)
        fell |= probe.fallen(now, bench.robot) | ~np.isfinite(achieved).all(axis=1)
        if tick >= SETTLED:
            total += achieved
            summed += 1
    miss, asked = (np.linalg.norm(values * probe.weights, axis=1) for values in (total / summed - commands, commands))
    return Outcomes(fell, miss / asked)
