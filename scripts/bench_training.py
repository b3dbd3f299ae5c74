"""Times `sim2real train` from the outside, as a user waits for it. Run it with nothing else running.

seeds    default runs: the time to the first policy that passes, the whole run's time and speed, and its memory
against  the same, each after a whole run of the commit `--ref`, which is installed beside this checkout
engines  the same short run on `aba` and on `mujoco`
sizes    a short run with 4096 environments, and with ten times as many
startup  `--help`, and the first iteration with a warm and a cold kernel cache
"""

import argparse
import json
import math
import multiprocessing
import os
import signal
import subprocess
import sys
import sysconfig
import tempfile
import time
import venv
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from statistics import median
from typing import Any

POLL = 0.1  # [s]
HOPELESS = 4.5  # A checkpoint that costs more in training is not judged in MuJoCo. One that passes costs under 3.


@dataclass
class Run:
    """Times are from the launch of the process, less the pauses in which it is judged [s]."""

    folder: Path
    first_iteration: float = math.inf
    first_pass: float = math.inf
    first_pass_steps: float = math.inf
    seconds: float = 0.0
    megabytes: float = 0.0

    def metrics(self) -> list[dict[str, Any]]:
        file = self.folder / "metrics.jsonl"
        return [json.loads(line) for line in (file.read_text() if file.exists() else "").split("\n")[1:-1]]

    def rate(self) -> float:
        """Steps per second, from the first iteration to the end, with the checkpoints' judging."""
        return float(self.metrics()[-1]["step"] / (self.seconds - self.first_iteration))

    def iteration_rate(self) -> float:
        return float(median(row["time/steps_per_second"] for row in self.metrics()))

    def line(self) -> str:
        text = f"first pass {self.first_pass:4.0f} s, {self.first_pass_steps / 1e6:4.1f}M steps"
        text += f", {self.rate():7,.0f} steps/s"
        if not (self.folder / "scorecard.json").exists():
            return text
        card = json.loads((self.folder / "scorecard.json").read_text())
        figures, steps = card["summary"], self.metrics()[-1]["step"]
        return (
            f"{text}; ends at {self.seconds:4.0f} s, {steps / 1e6:4.1f}M steps, {self.megabytes:4.0f} MB, "
            f"{'passed' if card['passed'] else 'FAILED'}: {figures['planar_error_m_s']:.3f} m/s, "
            f"{figures['yaw_rate_error_rad_s']:.3f} rad/s, {figures['falls']} falls, "
            f"{max(card['rms_current_a'].values()):.2f} A"
        )


def passes(file: Path) -> bool:
    """The scorecard proper: in MuJoCo, on its own seeds."""
    from sim2real.evaluate import evaluate
    from sim2real.learn.checkpoints import load_checkpoint
    from sim2real.learn.export import export_policy
    from sim2real.runtime import Policy

    return bool(evaluate(Policy(export_policy(load_checkpoint(file)), file.name), brief=True)["passed"])


def train(
    folder: Path,
    overrides: list[str],
    judge: Callable[[Path], bool] | None = None,
    python: str | Path = sys.executable,
    environment: dict[str, str] | None = None,
) -> Run:
    """The process waits while `judge` has each new best.pt, until one passes."""
    run, best, seen = Run(folder), folder / "checkpoints" / "best.pt", None
    with tempfile.TemporaryFile("w+") as output:
        began = time.perf_counter()
        command = [python, "-P", "-m", "sim2real", "train", f"run_dir={folder}", *overrides]
        process = subprocess.Popen(command, stdout=output, stderr=output, env=os.environ | (environment or {}))
        while not (ended := os.wait4(process.pid, os.WNOHANG))[0]:
            time.sleep(POLL)
            now = time.perf_counter() - began
            if run.first_iteration == math.inf and run.metrics():
                run.first_iteration = now
            if not (judge and run.first_pass == math.inf and best.exists() and seen != best.stat().st_mtime_ns):
                continue
            if (folder / "metrics.jsonl").stat().st_mtime_ns < best.stat().st_mtime_ns:  # Its row is still to come.
                continue
            seen, judged = best.stat().st_mtime_ns, [row for row in run.metrics() if "eval/passed" in row]
            os.kill(process.pid, signal.SIGSTOP)
            try:
                if judged and judged[-1]["eval/cost"] < HOPELESS and judge(best):
                    run.first_pass, run.first_pass_steps = now, judged[-1]["step"]
            finally:
                os.kill(process.pid, signal.SIGCONT)
            began = time.perf_counter() - now
        run.seconds, run.megabytes = time.perf_counter() - began, ended[2].ru_maxrss / 1024
        if ended[1]:
            output.seek(0)
            raise SystemExit(f"Training failed:\n{output.read()}")
    return run


def install(ref: str, folder: Path) -> Path:
    """A commit of this repository, on this install's dependencies. Return its Python."""
    subprocess.run(["git", "clone", "--quiet", Path(__file__).parents[1], folder], check=True)
    subprocess.run(["git", "-C", folder, "checkout", "--quiet", ref], check=True)
    venv.create(folder / ".venv", with_pip=True)
    (packages,) = (folder / ".venv").glob("lib/*/site-packages")
    (packages / "dependencies.pth").write_text(sysconfig.get_path("purelib"))
    python = folder / ".venv" / "bin" / "python"
    subprocess.run([python, "-m", "pip", "install", "--quiet", "--no-deps", "--editable", folder], check=True)
    return python


def seeds(work: Path, args: argparse.Namespace, other: Path | None = None) -> None:
    pythons = {"this": Path(sys.executable)} if other is None else {args.ref: other, "this": Path(sys.executable)}
    runs: dict[str, list[Run]] = {name: [] for name in pythons}
    for k, python in enumerate(pythons.values()):
        train(work / f"warm-{k}", ["max_steps=1", *args.overrides], python=python)  # Compiles the kernels.
    # The judge has a process of its own: a child's peak memory starts from its parent's.
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        for seed in args.seeds:
            for k, (name, python) in enumerate(pythons.items()):
                if name != "this" and seed not in args.seeds[: args.ref_runs]:
                    continue
                folder, overrides = work / f"seed-{seed}-{k}", [f"seed={seed}", *args.overrides]
                judge = (lambda file: pool.submit(passes, file).result()) if name == "this" else None
                runs[name].append(train(folder, overrides, judge, python))
                print(f"seed {seed}, {name:8} {runs[name][-1].line()}", flush=True)
    medians = [(median(run.seconds for run in each), median(map(Run.rate, each))) for each in runs.values()]
    for name, (seconds, rate) in zip(runs, medians, strict=True):
        print(f"median of {name:8} whole run {seconds:4.0f} s, {rate:7,.0f} steps/s")
    if other:
        (their_seconds, their_rate), (seconds, rate) = medians
        print(f"this takes {seconds / their_seconds:.2f} of the time, at {rate / their_rate:.2f} times the rate")


def against(work: Path, args: argparse.Namespace) -> None:
    seeds(work, args, install(args.ref, work / "other"))


def engines(work: Path, args: argparse.Namespace) -> None:
    rates = {}
    for engine in ("aba", "mujoco"):
        run = train(work / engine, [f"physics={engine}", "max_steps=300_000", *args.overrides])
        rates[engine] = run.iteration_rate()
        print(f"{engine:7} {rates[engine]:8,.0f} steps/s")
    print(f"ratio   {rates['aba'] / rates['mujoco']:8.1f}")


def sizes(work: Path, args: argparse.Namespace) -> None:
    for count in (4096, 40_960):
        run = train(work / f"{count}", [f"num_envs={count}", f"max_steps={count * 64}", *args.overrides])
        print(f"{count:6} environments  {run.iteration_rate():8,.0f} steps/s  {run.megabytes:5.0f} MB", flush=True)


def startup(work: Path, args: argparse.Namespace) -> None:
    def help_seconds() -> float:
        began = time.perf_counter()
        subprocess.run([sys.executable, "-m", "sim2real", "--help"], check=True, stdout=subprocess.DEVNULL)
        return time.perf_counter() - began

    print(f"--help                 {median(help_seconds() for _ in range(5)):5.2f} s")
    for cache in ("cold", "warm"):
        run = train(
            work / cache, ["max_steps=1", *args.overrides], environment={"WARP_CACHE_PATH": str(work / "kernels")}
        )
        print(f"first iteration, {cache}  {run.first_iteration:5.1f} s")


def main() -> None:
    measures = {measure.__name__: measure for measure in (seeds, against, engines, sizes, startup)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("measure", choices=measures)
    parser.add_argument("overrides", nargs="*", metavar="KEY=VALUE")
    parser.add_argument("--seeds", type=int, nargs="+", default=range(5), metavar="SEED")
    parser.add_argument("--ref", default="bc30d67", metavar="COMMIT", help="by default, release 0.1.0")
    parser.add_argument("--ref-runs", type=int, metavar="N", help="run that commit on only the first N seeds")
    parser.add_argument("--keep", type=Path, metavar="DIR", help="keep the runs in this folder")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as work:
        measures[args.measure]((args.keep or Path(work)).resolve(), args)


if __name__ == "__main__":
    main()
