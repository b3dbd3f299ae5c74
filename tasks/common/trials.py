"""What scorecards that count successful trials share."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from sim2real.evaluate import Trace
from sim2real.evaluate.bench import CHAINS
from sim2real.physics.simulation import CONTROL_DT
from sim2real.robot import Robot

from .stance import is_stance


def both_chains(cases: Iterable[str], trials: int) -> tuple[np.ndarray, np.ndarray]:
    """For `trials` of every case on each chain: each trial's case, and whether it is on the daemon's chain."""
    once = np.repeat(list(cases), trials)
    return np.tile(once, len(CHAINS)), np.repeat([chain == "daemon" for chain in CHAINS], len(once))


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


def time_until_always(holds: np.ndarray) -> np.ndarray:
    """From when on `holds`, (ticks, trials), is true to the end [s]; infinite if it is false there."""
    last_run = np.logical_and.accumulate(holds[::-1]).sum(axis=0)
    return np.where(last_run > 0, (len(holds) - last_run + 1) * CONTROL_DT, np.inf)


def in_stance(trace: Trace, robot: Robot) -> np.ndarray:
    return np.asarray(is_stance(trace.gravity_b[..., 2], trace.height, robot.home_qpos[2], trace.body_contact))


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
