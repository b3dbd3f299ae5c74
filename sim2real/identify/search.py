"""CMA-ES over a box of parameters. Many searches advance together, so that a generation of all is one launch."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from cmaes import CMA

from sim2real.identify.pendulum import Candidates, Pendulums

POPULATION = 32
FIRST_STEP = 0.15  # of an axis
PATIENCE = 30  # [generations] within which the error must fall by `MIN_GAIN`
MIN_GAIN = 5e-4
PULL = 0.005  # the share that the cost rises by across a whole axis from the anchor


@dataclass(frozen=True)
class Axis:
    """The values that a parameter may take, at places from 0 to 1. They are spaced by ratio if all are positive."""

    low: float
    high: float
    usual: float

    def value(self, place: Any) -> Any:
        if self.low > 0:
            return self.low * (self.high / self.low) ** place
        return self.low + (self.high - self.low) * place

    def place(self, value: Any) -> Any:
        if self.low > 0:
            return np.log(value / self.low) / np.log(self.high / self.low)
        return (value - self.low) / (self.high - self.low)

    def ends_at(self, value: float) -> bool:
        """Whether a bound that is ours, and not nature's zero, holds `value`."""
        return bool(self.place(value) > 0.99 or (self.place(value) < 0.01 and self.low != 0))


@dataclass(frozen=True)
class Space:
    """What is searched. `complete` turns values on the `axes` into whole fits."""

    axes: Mapping[str, Axis]
    complete: Callable[[dict[str, Any]], Candidates]

    @property
    def usual(self) -> np.ndarray:
        return np.array([axis.place(axis.usual) for axis in self.axes.values()]).clip(0, 1)

    def values(self, places: np.ndarray) -> dict[str, Any]:
        """By name, from (..., len(axes))."""
        return {name: axis.value(places[..., k]) for k, (name, axis) in enumerate(self.axes.items())}

    def fits(self, places: np.ndarray) -> Candidates:
        return self.complete(self.values(places))


class _Search:
    """A cosine folds CMA-ES's unbounded space into the box, so an optimum on a bound is as smooth as any other."""

    def __init__(self, weights: np.ndarray, start: np.ndarray, anchor: np.ndarray, seed: int) -> None:
        self._weights, self._anchor = weights / weights.sum(), anchor
        self._cma = CMA(np.arccos(1 - 2 * start) / np.pi, FIRST_STEP, seed=seed, population_size=POPULATION)
        self._medians: list[float] = []
        self.best, self.cost = start, np.inf

    @property
    def stalled(self) -> bool:
        """By the population's median, since one lucky sample can stand as the best for long."""
        recent, earlier = self._medians[-PATIENCE:], self._medians[-2 * PATIENCE : -PATIENCE]
        return len(earlier) == PATIENCE and max(np.ptp(recent), np.ptp(earlier) / 10) < MIN_GAIN * self.cost

    def ask(self) -> np.ndarray:
        self._points = np.array([self._cma.ask() for _ in range(POPULATION)])
        self._places = (1 - np.cos(np.pi * self._points)) / 2
        return self._places

    def tell(self, errors: np.ndarray) -> None:
        """The faint pull keeps a parameter that the logs say nothing about at its anchor, not at a chance value."""
        costs = errors @ self._weights * (1 + PULL * np.square(self._places - self._anchor).sum(axis=1))
        self._cma.tell(list(zip(self._points, costs.tolist(), strict=True)))
        self._medians.append(float(np.median(costs)))
        if costs.min() < self.cost:
            self.best, self.cost = self._places[costs.argmin()], costs.min()


def minimize(
    pendulums: Pendulums,
    space: Space,
    weights: Sequence[np.ndarray],
    start: np.ndarray,
    generations: int,
    rng: np.random.Generator,
    scatter: bool = False,
) -> tuple[np.ndarray, np.ndarray]:
    """One search from the place `start` for each set of weights on the logs. Returns their best places and costs.

    What the logs leave open stays at `start`, or with `scatter` ends at a random place in each search.
    """
    searches = [
        _Search(own, start, rng.random(len(start)) if scatter else start, int(rng.integers(1 << 31))) for own in weights
    ]
    running = searches
    for _ in range(generations):
        errors = pendulums.errors(space.fits(np.concatenate([search.ask() for search in running])))
        for search, own in zip(running, np.split(errors, len(running)), strict=True):
            search.tell(own)
        if not (running := [search for search in running if not search.stalled]):
            break
    return np.array([search.best for search in searches]), np.array([search.cost for search in searches])
