"""What scorecards that count successful trials share."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from sim2real.evaluate import Trace
from sim2real.evaluate.bench import CHAINS
from sim2real.robot import Robot

from .stance import has_fallen

POSTURE = ("gravity_b", "height", "body_contact")  # the fields of a trace that tell a stance and a fall


def mean(values: np.ndarray | np.generic) -> float:
    """NaN for no values, which fails any check."""
    return float(values.mean()) if values.size else float("nan")


def halves(chains: Sequence[str], count: int) -> np.ndarray:
    """For two runs of `count` trials, whether each is on the daemon's chain. With one chain, both runs are raw."""
    return np.repeat([False, "daemon" in chains], count)


def on_each_chain(chains: Sequence[str], cases: Sequence[str], trials: int) -> tuple[np.ndarray, np.ndarray]:
    """For `trials` of every case, twice: each trial's case, and whether it is on the daemon's chain."""
    once = np.repeat(list(cases), trials)
    return np.tile(once, 2), halves(chains, len(once))


def shares(case: np.ndarray, daemon: np.ndarray, succeeded: np.ndarray) -> list[dict[str, Any]]:
    """A scorecard's table of successes, by chain and case."""
    groups = {
        (CHAINS[int(chain)], str(name)): (daemon == chain) & (case == name)
        for chain, name in zip(daemon, case, strict=True)
    }
    return [
        {"chain": chain, "case": name, "succeeded": int(succeeded[trials].sum()), "trials": int(trials.sum())}
        for (chain, name), trials in groups.items()
    ]


def tilt(trace: Trace) -> np.ndarray:
    """Of the trunk from upright [rad]."""
    return np.asarray(np.arccos(np.clip(-trace.gravity_b[..., 2], -1, 1)))


def time_until_always(holds: np.ndarray, dt: float) -> np.ndarray:
    """From when on `holds`, (ticks, trials), is true to the end [s]; infinite if it is false there."""
    last_run = np.logical_and.accumulate(holds[::-1]).sum(axis=0)
    return np.where(last_run > 0, (len(holds) - last_run + 1) * dt, np.inf)


def fell(trace: Trace, robot: Robot) -> np.ndarray:
    """Whether each trial fell at any time, or stopped being finite."""
    return np.asarray((has_fallen(trace, robot) | ~np.isfinite(trace.height)).any(axis=0))


def counted(
    case: np.ndarray, daemon: np.ndarray, failures: Mapping[str, np.ndarray], success: str, quality: float
) -> dict[str, Any]:
    """All of a scorecard but its checks, from the trials that failed in each way.

    The verdict is `success`, or the commonest way of failing if a twentieth did. `quality` adds to the cost.
    """
    rates = {name: float(failed.mean()) for name, failed in failures.items()}
    succeeded, worst = ~np.any(list(failures.values()), axis=0), max(rates, key=rates.__getitem__)
    return {
        "verdict": worst if rates[worst] > 0.05 else success,
        "cost": sum(rates.values()) * 5 + quality,
        "trials": shares(case, daemon, succeeded),
        "summary": {
            "success_share": float(succeeded.mean()),
            **{f"{name.replace(' ', '_')}_share": rate for name, rate in rates.items()},
        },
    }
