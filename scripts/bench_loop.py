"""Measure the robot's control loop: the cost of a tick on one core, and the drift of its clock.

The cost is that of observation, inference and action chain, taken at the loop's own pace, so with the caches as cold
as they are on a robot. It needs no more than `sim2real drive` does, and so runs on the robot's computer too.
"""

import argparse
import json
import os
import time

import numpy as np

from sim2real.deploy.hardware.pace import Pace
from sim2real.interface import Readings
from sim2real.runtime import ControlLoop, Policy

COST_LIMIT = 1.0  # at the 99th percentile [ms]
DRIFT_LIMIT = 1.0  # between the first and the last tenth of the run [ms]


def measure(policy: Policy, seconds: float) -> dict[str, float]:
    rng, dt, home = np.random.default_rng(0), policy.interface.control_dt, np.array(policy.interface.home)
    loop, costs, starts = ControlLoop(policy, [True]), [], []
    means = (np.zeros(3), np.array([0, 0, -1]), home, np.zeros_like(home), np.array([7.4]))
    pace = Pace(dt)
    for _ in range(round(seconds / dt)):
        starts.append(time.perf_counter())
        readings = Readings(*(rng.normal(mean, 0.05)[None].astype(np.float32) for mean in means))
        before = time.perf_counter()
        loop.tick(readings, {"twist": (0.2, 0.0, 0.0)})
        costs.append(1000 * (time.perf_counter() - before))
        pace.wait()
    behind = 1000 * (np.array(starts) - starts[0] - dt * np.arange(len(starts)))  # an ideal clock [ms]
    tenth = max(1, len(starts) // 10)
    return {
        "ticks": len(costs),
        "cost_median_ms": float(np.median(costs)),
        "cost_p99_ms": float(np.percentile(costs, 99)),
        "cost_max_ms": max(costs),
        "jitter_p99_ms": float(np.percentile(np.abs(np.diff(behind)), 99)),
        "drift_ms": float(np.median(behind[-tenth:]) - np.median(behind[:tenth])),
        "missed_ticks": pace.missed,
    }


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("policy", nargs="?", default="velocity", metavar="POLICY")
    parser.add_argument("--seconds", type=float, default=60.0)
    args = parser.parse_args()
    if not 1 <= args.seconds <= 86_400:
        parser.error("--seconds must be from 1 to 86400")
    if hasattr(os, "sched_setaffinity"):
        os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
    figures = measure(Policy.load(args.policy), args.seconds)
    passed = figures["cost_p99_ms"] < COST_LIMIT and abs(figures["drift_ms"]) < DRIFT_LIMIT
    print(json.dumps({name: round(value, 4) for name, value in figures.items()} | {"passed": passed}, indent=2))
    return 0 if passed else 1


if __name__ == "__main__":
    raise SystemExit(main())
