"""How a run has done so far: which checkpoint is the best, and whether it has stopped improving."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from sim2real.learn.config import Selection


@dataclass
class Standing:
    """It is stored in the last checkpoint, so a new field needs a default."""

    verdict: str = "starting"
    best: tuple[bool, float] | None = None  # of the best checkpoint: failed, cost
    idle: bool = False  # whether the best checkpoint makes no headway
    last_gain: float | None = None  # the cost at the last clear gain while passing
    stale: int = 0  # passing evaluations in a row since then
    next_evaluation: int = 0  # [steps]
    seconds: float = 0.0  # spent on the run
    unjudged: dict[str, float] | None = None  # the last iteration's metrics, while its evaluation is still owed
    ended: bool = False  # by a callback
    limits: dict[str, Any] | None = None  # the `max_steps` and `selection` that it last trained under
    weight_factors: dict[str, float] = field(default_factory=dict)  # for training from the next checkpoint on

    def __post_init__(self) -> None:
        if self.best is not None:
            self.best = (self.best[0], _rankable(self.best[1]))

    def record(self, result: Mapping[str, Any], selection: Selection) -> bool:
        """Take in an evaluation. Return whether it is the best yet.

        Passing ranks first, then making headway, and then the lower cost: a robot that stands never falls, so it often
        costs less than one that has begun to walk. Among checkpoints that have no cost, the latest is the best.
        """
        passed, cost = result["passed"], _rankable(result["cost"])
        self.verdict = result["verdict"] + (", passing" if passed else "")
        if passed and (self.last_gain is None or cost < self.last_gain * (1 - selection.min_gain)):
            self.last_gain, self.stale = cost, 0
        else:  # A policy that passes only now and then is likely to fail on other draws.
            self.stale = self.stale + 1 if passed else 0
        idle = not passed and bool(result.get("idle"))
        rank, best = (not passed, idle, cost), self.best and (self.best[0], self.idle, self.best[1])
        is_best = best is None or rank < best or (rank == best and cost == math.inf)
        if is_best:
            self.best, self.idle = (not passed, cost), idle
        return is_best

    def judged_anew(self, result: Mapping[str, Any], selection: Selection) -> None:
        """Take in another evaluation of the best checkpoint. If it differs, no earlier one compares with the next."""
        if self.best is None or (self.best[0], round(self.best[1], 3)) != (
            not result["passed"],
            round(_rankable(result["cost"]), 3),
        ):
            self.best, self.last_gain, self.stale = None, None, 0
            self.record(result, selection)

    def stopped_early(self, selection: Selection) -> bool:
        return self.ended or (selection.patience is not None and self.stale >= selection.patience)

    def may_stop_at_next(self, selection: Selection) -> bool:
        """Whether one more evaluation can use up the patience."""
        return self.last_gain is not None and selection.patience is not None and self.stale + 1 >= selection.patience

    def go_on_under(self, max_steps: int, selection: Selection, train_on: bool) -> None:
        """Begin the patience afresh if these limits are new, or if `train_on` asks it of a run that stopped early.

        The command that began a run can thus be repeated after an interruption, and the run ends where it would have.
        """
        limits = {"max_steps": max_steps, "selection": selection.plain()}
        changed = train_on if self.limits is None else limits != self.limits
        if changed or (train_on and self.stopped_early(selection)):
            self.stale, self.ended = 0, False
        self.limits = limits


def _rankable(cost: float | None) -> float:
    """A cost that is missing or not finite ranks last."""
    return float(cost) if cost is not None and math.isfinite(cost) else math.inf
