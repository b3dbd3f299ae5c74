"""Reward weights that rise while the scorecard finds a load too near its limit.

This is dual ascent on a constraint, as in Lagrangian PPO (Ray et al., 2019), with the load measured on the exported
policy. No fixed weight suits every robot: what spares one robot's knees stops another from walking.
"""

from collections.abc import Mapping
from typing import Any

from sim2real.env.config import TaskConfig, in_use
from sim2real.evaluate.gentleness import NEAR_LIMIT

GAIN = 3.0  # A factor changes by this power of the load's ratio to its aim,
STEPS = (0.75, 1.35)  # and by no more than these for one checkpoint: the policy takes several to follow.
MOST = 40.0


def tightened(factors: Mapping[str, float], card: Mapping[str, Any], task: TaskConfig) -> dict[str, float]:
    """The factors on the weights of the terms that have `keeps_within`, after a checkpoint with this scorecard.

    None falls under 1. Only a policy that does its task is asked for a margin. The factors fall while it makes no
    headway, since a robot that stands is always gentle. The loads of a motion that is named as a phase of the task,
    such as getting up, raise only the terms of that phase, and those terms answer to no others.
    """
    loads = card.get("gentleness", ())
    missed = {check["name"] for check in card.get("checks", ()) if not check["passed"]}
    aim = 1.0 if missed - {row["load"] for row in loads} else NEAR_LIMIT
    motions = [row["motion"].replace(" ", "_") for row in loads]
    phases = [motion if motion in task.phases else None for motion in motions]
    updated = {}
    for name, term in in_use(task.rewards).items():
        if term.keeps_within:
            phase = term.when if term.when in phases else None
            rows = [row for row, its in zip(loads, phases, strict=True) if its == phase]
            own = [row for row in rows if row["kind"] == term.keeps_within and row["value"] and row["limit"]]
            share = 0.0 if card.get("idle") else max((row["value"] / row["limit"] for row in own), default=0.0)
            step = min(max((share / aim) ** GAIN, STEPS[0]), STEPS[1])
            updated[name] = min(max(factors.get(name, 1.0) * step, 1.0), MOST)
    return updated
