"""Fits a friction model, judges it on logs that were left out, and chooses among models."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from sim2real.actuators.fits import ServoFit
from sim2real.identify.logs import Log
from sim2real.identify.pendulum import Pendulums
from sim2real.identify.search import minimize
from sim2real.identify.servo import Servo, fit_at

NEGLIGIBLE = 0.01  # a share of the error that is not worth a larger model


@dataclass(frozen=True)
class Effort:
    generations: int = 300  # the most for one search
    starts: int = 8  # searches for the fit to all logs, of which the best counts; a fold gets half as many
    folds: int = 4  # 0 leaves no log out


@dataclass(frozen=True)
class Result:
    """A fit, with its mean absolute error on each log [rad].

    Attributes:
        left_out: The same for fits that had not seen that log, if any were made.
        at_bound: The parameters that ended on a bound of the search, other than zero.
    """

    fit: ServoFit
    errors: np.ndarray
    left_out: np.ndarray | None = None
    at_bound: tuple[str, ...] = ()


def replay(pendulums: Pendulums, fit: ServoFit) -> Result:
    return Result(fit, pendulums.errors(fit.model_dump())[0])


def narrowed(pendulums: Pendulums, servo: Servo, effort: Effort, rng: np.random.Generator) -> Servo:
    """A new servo's size is first found with the simplest model."""
    if "servo" not in servo.known or not servo.space("m1").axes:
        return servo
    return servo.around(fit_model(pendulums, servo, "m1", Effort(effort.generations, effort.starts, 0), rng).fit)


def fit_model(pendulums: Pendulums, servo: Servo, model: str, effort: Effort, rng: np.random.Generator) -> Result:
    """The fit to all logs. The folds are searched from the same start, so nothing of a left-out log reaches them."""
    space, count = servo.space(model), len(pendulums.logs)
    fold_of = assign_folds(pendulums.logs, effort.folds)
    subsets = [np.ones(count), *(1.0 * (fold_of != fold) for fold in np.unique(fold_of[fold_of >= 0]))]
    owners = np.repeat(np.arange(len(subsets)), [effort.starts, *[-(-effort.starts // 2)] * (len(subsets) - 1)])
    weights = [subsets[owner] for owner in owners]
    places, costs = minimize(pendulums, space, weights, space.usual, effort.generations, rng)
    best = np.array([places[np.where(owners == owner, costs, np.inf).argmin()] for owner in range(len(subsets))])

    errors = pendulums.errors(space.fits(best))
    left_out = errors[1 + fold_of, np.arange(count)] if len(subsets) > 1 else None
    fit = fit_at(space, best[0])
    at_bound = tuple(name for name, axis in space.axes.items() if axis.ends_at(getattr(fit, name)))
    return Result(fit, errors[0], left_out, at_bound)


def assign_folds(logs: Sequence[Log], folds: int) -> np.ndarray:
    """The fold that leaves out each log, or -1. Like logs are dealt out in turn, so no fold takes all of a kind."""
    if min(folds, len(logs)) < 2:
        return np.full(len(logs), -1)
    kinds = [(log.enabled.all(), log.trajectory, log.level_torque, log.kp) for log in logs]
    order = sorted(range(len(logs)), key=kinds.__getitem__)
    return np.argsort(order) % folds


def recommend(results: Sequence[Result]) -> Result:
    """The first that does as well as the best on left-out logs: within a standard error of the differences by log."""
    errors = np.array([result.left_out for result in results], float)
    best = errors[errors.mean(axis=1).argmin()]
    excess = errors - best
    margins = np.maximum(excess.std(axis=1, ddof=1) / np.sqrt(len(best)), NEGLIGIBLE * best.mean())
    return results[int(np.argmax(excess.mean(axis=1) <= margins))]
