"""Fits a folder of bench logs, and times a candidate's evaluation beside BAM's own simulator.

The fit is the whole command for an m6, in a process of its own: start-up, left-out folds and report included.
BAM scores a candidate as its fitter does, on all logs at once in NumPy, on one thread. Ours is timed on one thread too.
"""

import argparse
import json
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from bam.model import load_model_from_dict
from bam.simulate import Simulator

from sim2real.compute.batch import available_cores
from sim2real.identify.logs import DT, Log, read_logs
from sim2real.identify.pendulum import Pendulums

CANDIDATES = 768  # as in a generation of that fit
TARGETS = {"error": 0.035, "seconds": 60.0, "ratio": 100.0}


def bam_batch(logs: Sequence[Log]) -> dict[str, Any]:
    """As `bam.logs.Logs.make_batch` has it: cut to the shortest log."""
    columns = {"position": "position", "goal_position": "goal", "torque_enable": "enabled"}
    entries = [
        {key: np.array([getattr(log, name)[t] for log in logs]) for key, name in columns.items()}
        for t in range(min(len(log.position) for log in logs))
    ]
    entries[0]["speed"] = np.array([log.start_speed for log in logs])
    header = {key: np.array([getattr(log, key) for log in logs]) for key in ("mass", "arm_mass", "length", "kp", "vin")}
    return header | {"dt": DT, "entries": entries}


def bam_error(fit: dict[str, Any], batch: dict[str, Any]) -> float:
    """Without the current limit that BAM gives the XL330 and the trainer does not, unless the fit has one."""
    model = load_model_from_dict(fit)
    model.actuator.max_current = fit.get("max_current")
    positions, *_ = Simulator(model).rollout_log(batch, simulate_control=True)
    return float(np.mean(np.abs(np.array(positions) - [entry["position"] for entry in batch["entries"]])))


def fastest(call: Callable[[], object], repeats: int = 5) -> float:
    """[s], after a first call."""
    seconds = []
    for _ in range(repeats + 1):
        start = time.perf_counter()
        call()
        seconds.append(time.perf_counter() - start)
    return min(seconds[1:])


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("logs", type=Path, metavar="LOG_DIR", help="such as the XL330 logs in Rhoban/bam")
    parser.add_argument("options", nargs=argparse.REMAINDER, help="for `sim2real identify`")
    args = parser.parse_args()

    with tempfile.TemporaryDirectory() as folder:
        command = [sys.executable, "-m", "sim2real", "identify", args.logs, "--out", f"{folder}/fit.json", "--json"]
        start = time.perf_counter()
        done = subprocess.run([*command, "--model", "m6", *args.options], stdout=subprocess.PIPE)
        seconds = time.perf_counter() - start
    if done.returncode:
        return done.returncode
    study = json.loads(done.stdout)
    result = study["models"][study["model"]]

    logs, _ = read_logs(args.logs)
    fit, batch, pendulums = result["fit"], bam_batch(logs), Pendulums(logs, threads=1)
    candidates = fit | {"kt": fit["kt"] * np.linspace(0.9, 1.1, CANDIDATES)}
    ours, theirs = (
        CANDIDATES / fastest(lambda: pendulums.errors(candidates)),
        1 / fastest(lambda: bam_error(fit, batch)),
    )

    print(f"{study['model']} of the {study['servo']} on {len(logs)} logs: {seconds:.1f} s on {available_cores()} cores")
    print(f"Mean error: {1000 * result['error']:.2f} mrad; in BAM's simulator {1000 * bam_error(fit, batch):.2f} mrad")
    if result["left_out_error"] is not None:
        print(f"On left-out logs: {1000 * result['left_out_error']:.2f} mrad")
    print(f"Candidates per second on one thread: {ours:,.0f}; BAM {theirs:.1f}; {ours / theirs:,.0f} times as many")
    met = result["error"] <= TARGETS["error"] and seconds <= TARGETS["seconds"] and ours / theirs >= TARGETS["ratio"]
    print(f"Targets (35 mrad, 60 s, 100 times): {'met' if met else 'missed'}")
    return 0 if met else 1


if __name__ == "__main__":
    sys.exit(main())
