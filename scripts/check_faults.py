"""Fault trials that take too long for the test suite. Each exits 1 if its promise is broken. They need Linux.

python scripts/check_faults.py kill       # SIGKILL at 20 random moments; the run must equal an unbroken one
python scripts/check_faults.py extremes   # ten million steps of extreme actions under wide randomization
python scripts/check_faults.py memory     # resident memory over 30 minutes of training

Further arguments are overrides for `sim2real train`.
"""

import argparse
import random
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import torch

from sim2real.experiments.compose import compose_training
from sim2real.experiments.job import plan_job
from sim2real.learn.checkpoints import load_checkpoint
from sim2real.learn.logs import read_metrics
from sim2real.learn.trainer import Trainer
from sim2real.runs.folder import RunFolder

ENDLESS = ("max_steps=1e12", "selection.patience=null")
DEEPEST = -0.01  # A trunk whose origin is lower has gone through the floor [m].
MOST_GROWTH = 0.05  # of resident memory, from the second quarter of the run to the last

# With this scorecard, a good share of a small run's time goes into writing checkpoints.
INSTANT_SCORECARD = """
from sim2real.registry import SCORECARDS
SCORECARDS["velocity"]  # The usual one registers first.
card = lambda bench, policy, brief: dict(checks=[], verdict="untried", cost=1 / policy.training["steps"], summary={})
SCORECARDS.register(card, "velocity")
"""


@contextmanager
def training(*arguments: str) -> Iterator[subprocess.Popen]:
    """Ends with SIGKILL."""
    command = [sys.executable, "-P", "-m", "sim2real", "train", *arguments]
    with tempfile.TemporaryFile("w+") as log, subprocess.Popen(command, stdout=log, stderr=log) as process:
        try:
            yield process
        finally:
            process.kill()
        if process.wait() > 0:
            log.seek(0)
            sys.exit(f"Training failed:\n{log.read()}")


def kill(args: argparse.Namespace, folder: Path) -> bool:
    (plugin := folder / "instant.py").write_text(INSTANT_SCORECARD)
    small = ["--plugin", str(plugin), "num_envs=64", "selection.every_steps=1", *ENDLESS, *args.overrides]
    killed, unbroken, rng, steps = RunFolder(folder / "killed"), RunFolder(folder / "unbroken"), random.Random(0), 0

    def started() -> int:
        return killed.config.stat().st_mtime_ns if killed.config.exists() else 0

    for count in range(1, args.kills + 1):
        before = started()
        with training(*small, f"run_dir={killed.path}", f"resume={bool(before)}") as process:
            while started() == before and process.poll() is None:
                time.sleep(0.01)
            time.sleep(rng.uniform(0, args.within))
        saved = {file.stem: load_checkpoint(file)["steps"] for file in killed.path.glob("checkpoints/*.pt")}
        writing = [file.name for file in killed.path.rglob("*.partial")]
        print(f"kill {count}: whole checkpoints at steps {saved}; cut short: {writing or 'nothing'}", flush=True)
        if saved.get("last", 0) < steps:
            return False
        steps = saved.get("last", 0)
    for run in (killed, unbroken):
        with training(*small, f"run_dir={run.path}", f"resume={run is killed}", f"max_steps={steps + 4096}") as process:
            process.wait()
    curves = [[(row["step"], row["ppo/value"]) for row in read_metrics(run)] for run in (killed, unbroken)]
    same = killed.policy.read_bytes() == unbroken.policy.read_bytes() and curves[0] == curves[1]
    print(
        f"After {len(curves[0])} iterations, policy and curves {'equal' if same else 'DIFFER from'} an unbroken run's."
    )
    return same and steps > 0


def extremes(args: argparse.Namespace, folder: Path) -> bool:
    """Each joint swings between the limits of the action, at its own pace. A fall does not end an episode."""
    overrides = ["randomization=wide", f"run_dir={folder}", *args.overrides]
    job = plan_job(compose_training(overrides), overrides)
    env = Trainer(job.config, job.robot).env
    env.sim.difficulty = 1.0
    env.task.fallen = lambda: torch.zeros(env.num_envs, dtype=torch.bool, device=env.device)
    action = torch.randn(env.num_envs, env.num_actions, device=env.device).sign() * 1e4
    pace, lowest, fastest, uncounted = torch.rand_like(action) ** 3, np.inf, 0.0, 0
    ticks = -(-int(args.steps) // env.num_envs)
    for _ in range(ticks):
        action = torch.where(torch.rand_like(action) < pace, -action, action)
        obs, reward, _, _ = env.step(action)
        outputs: list[Any] = [*obs.values(), reward, env.state.qpos, env.state.qvel]
        uncounted += sum(int((~values.isfinite()).sum()) for values in outputs)
        lowest, fastest = min(lowest, float(env.state.height.min())), max(fastest, float(env.state.qvel.abs().max()))
    print(
        f"{ticks * env.num_envs} steps: {uncounted} uncounted non-finite values, {env.faults} counted faults, "
        f"{env.take_metrics()['health/unsolved_steps']:.0f} unsolved physics steps; "
        f"lowest trunk {lowest * 1000:.1f} mm, highest speed {fastest:.0f} rad/s."
    )
    return uncounted == 0 and lowest > DEEPEST


def memory(args: argparse.Namespace, folder: Path) -> bool:
    run = RunFolder(folder / "run")
    samples: list[float] = []
    with training(*ENDLESS, *args.overrides, f"run_dir={run.path}") as process:
        while not run.checkpoint("last").exists() and process.poll() is None:
            time.sleep(1)
        while len(samples) < 120 and process.poll() is None:
            status = dict(line.split(":", 1) for line in Path(f"/proc/{process.pid}/status").read_text().splitlines())
            samples.append(int(status["VmRSS"].split()[0]) / 1024)
            time.sleep(args.minutes / 2)
    peaks = np.reshape(samples, (4, -1)).max(axis=1)
    print(f"{len(read_metrics(run))} iterations. Resident memory in each quarter [MB]: {peaks.round().tolist()}")
    return bool(peaks[3] <= peaks[1] * (1 + MOST_GROWTH))


def main() -> int:
    trials = {trial.__name__: trial for trial in (kill, extremes, memory)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("trial", choices=trials)
    parser.add_argument("overrides", nargs="*", metavar="KEY=VALUE")
    parser.add_argument("--kills", type=int, default=20, help="for kill")
    parser.add_argument("--within", type=float, default=2.0, help="for kill: seconds after training starts")
    parser.add_argument("--steps", type=float, default=1e7, help="for extremes")
    parser.add_argument("--minutes", type=float, default=30.0, help="for memory")
    args = parser.parse_intermixed_args()
    with tempfile.TemporaryDirectory() as folder:
        kept = trials[args.trial](args, Path(folder))
    print("PASSED" if kept else "FAILED")
    return 0 if kept else 1


if __name__ == "__main__":
    sys.exit(main())
