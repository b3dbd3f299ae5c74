"""Times `sim2real train` from the outside, as a user waits for it. Run it with nothing else running.

seeds    default runs: the time to the first policy that passes, the whole run's time and speed, and its memory
engines  the same short run on `aba` and on `mujoco`
against  a default run of this checkout and of another install, whose Python is `--other`, in turn
startup  `--help`, and the first iteration with a warm and a cold kernel cache
"""

import argparse
import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass, field
from pathlib import Path
from statistics import median
from typing import Any

COMMAND = [sys.executable, "-m", "sim2real"]
POLL = 0.1  # [s]


@dataclass
class Run:
    """Times are from the launch of the process [s]."""

    folder: Path
    first_iteration: float = float("nan")
    bests: list[tuple[float, Path]] = field(default_factory=list)  # when each best checkpoint appeared, and its copy
    seconds: float = 0.0
    megabytes: float = 0.0

    def metrics(self) -> list[dict[str, Any]]:
        return [json.loads(line) for line in (self.folder / "metrics.jsonl").read_text().splitlines()[1:]]


def train(
    folder: Path, overrides: list[str], environment: dict[str, str] | None = None, python: str = sys.executable
) -> Run:
    run, seen = Run(folder), None
    best, metrics = folder / "checkpoints" / "best.pt", folder / "metrics.jsonl"
    with tempfile.TemporaryFile("w+") as output:
        began = time.perf_counter()
        command = [python, "-P", *COMMAND[1:], "train", f"run_dir={folder}", *overrides]
        process = subprocess.Popen(command, stdout=output, stderr=output, env=os.environ | (environment or {}))
        while not (ended := os.wait4(process.pid, os.WNOHANG))[0]:
            time.sleep(POLL)
            now = time.perf_counter() - began
            if not run.first_iteration >= 0 and metrics.exists() and metrics.read_text().count("\n") > 1:
                run.first_iteration = now
            if best.exists() and seen != (seen := best.stat().st_mtime_ns):
                run.bests.append((now, Path(shutil.copy(best, f"{folder}-best-{len(run.bests)}.pt"))))
        run.seconds, run.megabytes = time.perf_counter() - began, ended[2].ru_maxrss / 1024
        if ended[1]:
            output.seek(0)
            raise SystemExit(f"Training failed:\n{output.read()}")
    return run


def first_pass(run: Run) -> tuple[float, float]:
    """The time and steps of the first kept checkpoint that passes the scorecard proper: in MuJoCo, on its own seeds."""
    from sim2real.evaluate import evaluate
    from sim2real.learn.checkpoints import load_checkpoint
    from sim2real.learn.export import export_policy
    from sim2real.runtime import Policy

    for seconds, path in run.bests:
        checkpoint = load_checkpoint(path)
        if evaluate(Policy(export_policy(checkpoint), path.name), brief=True)["passed"]:
            return seconds, checkpoint["steps"]
    return float("inf"), float("inf")


def seeds(work: Path, args: argparse.Namespace) -> None:
    # All train first: a child's peak memory starts from its parent's, which judging raises.
    runs = [train(work / f"seed-{seed}", [f"seed={seed}", *args.overrides]) for seed in range(args.seeds)]
    print("seed  first pass         whole run          steps/s  memory   final policy")
    times = []
    for seed, run in enumerate(runs):
        seconds, steps = first_pass(run)
        times.append(seconds)
        last, card = run.metrics()[-1], json.loads((run.folder / "scorecard.json").read_text())
        total = last["step"]
        print(
            f"{seed:<4}  {seconds:4.0f} s, {steps / 1e6:4.1f}M steps  {run.seconds:4.0f} s, {total / 1e6:4.1f}M "
            f"steps  {total / last['time/seconds']:7,.0f}  {run.megabytes:4.0f} MB  "
            f"{'passed' if card['passed'] else 'FAILED'}: {card['summary']['planar_error_m_s']:.3f} m/s, "
            f"{card['summary']['yaw_rate_error_rad_s']:.3f} rad/s, {card['summary']['falls']} falls",
            flush=True,
        )
    print(f"median time to the first pass: {median(times):.0f} s")


def engines(work: Path, args: argparse.Namespace) -> None:
    rates = {}
    for engine in ("aba", "mujoco"):
        run = train(work / engine, [f"physics={engine}", "max_steps=600_000", *args.overrides])
        rates[engine] = median(row["time/steps_per_second"] for row in run.metrics())
        print(f"{engine:7} {rates[engine]:8,.0f} steps/s")
    print(f"ratio   {rates['aba'] / rates['mujoco']:8.1f}")


def against(work: Path, args: argparse.Namespace) -> None:
    if not args.other:
        raise SystemExit("Give the other install's Python with --other.")
    seconds = {}
    for name, python in (("other", args.other), ("this", sys.executable)):
        train(work / f"{name}-warm", ["max_steps=1", *args.overrides], python=python)  # Compiles the kernels.
        run = train(work / name, args.overrides, python=python)
        card, steps = json.loads((run.folder / "scorecard.json").read_text()), run.metrics()[-1]["step"]
        seconds[name], result = run.seconds, "passed" if card["passed"] else "FAILED"
        rate = median(row["time/steps_per_second"] for row in run.metrics())
        print(f"{name:5}  {run.seconds:5.0f} s, {steps / 1e6:4.1f}M steps, {rate:7,.0f} steps/s, {result}", flush=True)
    print(f"this takes {seconds['this'] / seconds['other']:.3f} times as long")


def startup(work: Path, args: argparse.Namespace) -> None:
    def help_seconds() -> float:
        began = time.perf_counter()
        subprocess.run([*COMMAND, "--help"], check=True, stdout=subprocess.DEVNULL)
        return time.perf_counter() - began

    print(f"--help                 {median(help_seconds() for _ in range(5)):5.2f} s")
    for cache in ("cold", "warm"):
        run = train(work / cache, ["max_steps=1", *args.overrides], {"WARP_CACHE_PATH": str(work / "kernels")})
        print(f"first iteration, {cache}  {run.first_iteration:5.1f} s")


def main() -> None:
    measures = {measure.__name__: measure for measure in (seeds, engines, against, startup)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("measure", choices=measures)
    parser.add_argument("overrides", nargs="*", metavar="KEY=VALUE")
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--other", metavar="PYTHON")
    parser.add_argument("--keep", type=Path, metavar="DIR", help="keep the runs in this folder")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as work:
        measures[args.measure](args.keep or Path(work), args)


if __name__ == "__main__":
    main()
