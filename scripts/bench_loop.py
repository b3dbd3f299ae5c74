"""Measure the robot's control loop while it records: the cost of a tick on one core, and the drift of its clock.

A tick is `sim2real drive`'s own, with made-up readings in place of the bus: controls, fall detection, switching,
observation, inference, action chain, and handing the row to the log's thread. It is taken at the loop's own pace, so
with the caches as cold as they are on a robot. It needs no more than `drive` does, and so runs on the robot too.
"""

import argparse
import json
import os
import tempfile
import time
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import numpy as np

from sim2real.deploy.hardware.controls import Controls
from sim2real.deploy.hardware.drive import Options, Run
from sim2real.deploy.hardware.outbox import Console
from sim2real.deploy.hardware.pace import Pace
from sim2real.deploy.hardware.servos import Health
from sim2real.interface import Readings
from sim2real.runtime.fitness import shared_chain
from sim2real.runtime.repertoire import Repertoire
from sim2real.shipped import REFERENCE

COST_LIMIT = 1.0  # at the 99th percentile [ms]
DRIFT_LIMIT = 1.0  # between the first and the last tenth of the run [ms]


def measure(repertoire: Repertoire, seconds: float, log: Path) -> dict[str, float]:
    rng, interface = np.random.default_rng(0), repertoire.resting.interface
    dt, home = interface.control_dt, np.array(interface.home)
    voltage = repertoire.resting.training.get("robot", {}).get("battery", {}).get("voltage", REFERENCE["voltage"])
    means = (np.zeros(3), np.array([0, 0, -1]), home, np.zeros_like(home), np.array([voltage]))
    robot: Any = SimpleNamespace(write=lambda targets: targets, battery=SimpleNamespace(mean=voltage))
    options = Options(shared_chain(repertoire.policies) == "daemon", record=log)
    run, costs, starts = Run(repertoire, robot, Controls((0.2, 0.0, 0.0)), options, Console()), [], []
    run.open_log()
    pace = Pace(dt)
    for _ in range(round(seconds / dt)):
        starts.append(time.perf_counter())
        readings = Readings(*(rng.normal(mean, 0.05)[None].astype(np.float32) for mean in means))
        robot.read, robot.health = lambda now=readings: now, Health(*rng.normal(size=(4, len(home))))
        before = time.perf_counter()
        run.tick(pace)
        costs.append(1000 * (time.perf_counter() - before))
        pace.wait()
    if failure := run.close_log():
        raise SystemExit(failure.reason)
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
        "rows_recorded": log.read_text().count("\n") - 1,
    }


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("policies", nargs="*", default=["velocity"], metavar="POLICY")
    parser.add_argument("--seconds", type=float, default=60.0)
    args = parser.parse_args()
    if not 1 <= args.seconds <= 86_400:
        parser.error("--seconds must be from 1 to 86400")
    if hasattr(os, "sched_setaffinity"):
        os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
    with tempfile.TemporaryDirectory() as folder:
        figures = measure(Repertoire.load(args.policies), args.seconds, Path(folder) / "log.jsonl")
    passed = figures["cost_p99_ms"] < COST_LIMIT and abs(figures["drift_ms"]) < DRIFT_LIMIT
    print(json.dumps({name: round(value, 4) for name, value in figures.items()} | {"passed": passed}, indent=2))
    return 0 if passed else 1


if __name__ == "__main__":
    raise SystemExit(main())
