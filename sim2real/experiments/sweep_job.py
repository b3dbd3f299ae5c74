"""One job of a sweep, as a launcher calls it.

It trains in a child process, so that a crash ends only that job and nothing carries over to the next. The child reads
its order from a pipe. When the pipe closes, however the sweep ended, it saves a checkpoint and stops.
"""

import hashlib
import json
import os
import re
import signal
import subprocess
import sys
import threading
import traceback
from collections.abc import Mapping
from contextlib import nullcontext, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import filelock
from hydra.core.hydra_config import HydraConfig
from omegaconf import DictConfig

from sim2real.errors import InputError
from sim2real.experiments.compose import plain
from sim2real.files import read_json
from sim2real.messages import say
from sim2real.registry import load_plugin
from sim2real.runs.folder import RunFolder
from sim2real.runs.jobs import JobRecord
from sim2real.settings import Settings

LOG_FILE = "train.log"
NAME_LIMIT = 80
MATH_THREADS = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")


def digest(values: Any) -> str:
    return hashlib.sha256(json.dumps(values, sort_keys=True, default=str).encode()).hexdigest()[:8]


def identity(values: Mapping[str, Any]) -> str:
    """A digest of those settings of a config that decide which policy comes out."""
    kept = {key: value for key, value in values.items() if key not in ("run_dir", "resume", "logger")}
    return digest(kept | {"physics": {**kept["physics"], "threads": None}})


def check_unchanged(run: RunFolder, config: Settings) -> None:
    """A run is found by the names in its config. What those name, such as a servo fit, must still be the same."""
    stored = type(config).parse(run.read_config(), str(run.config)) if run.config.is_file() else config
    if identity(stored.plain()) != identity(config.plain()):
        raise InputError(f"A file that {run.path} was trained with has changed. Restore it, or choose another run_dir.")


def folder_name(label: str, tag: str) -> str:
    readable = re.sub(r"[^A-Za-z0-9_.]+", "-", label)[:NAME_LIMIT].strip("-._").replace("-_", "_")
    return f"{readable or 'run'}-{tag}"


@dataclass(frozen=True)
class SweepJob:
    """Hydra's task function. It holds only plain data, since launchers send it to other processes and machines."""

    sweep: Path
    working_dir: Path
    swept: tuple[str, ...]  # the keys that name a run
    plugins: tuple[Path, ...]
    threads: int | None
    quiet: bool  # Write to the run's log file, not to the terminal.

    def find(self, values: Mapping[str, Any]) -> Path | None:
        """The folder of this config's run, under whatever name it was begun."""
        return next(self.sweep.glob(f"*-{identity(values)}/"), None)

    def __call__(self, config: DictConfig) -> float | None:
        """The run's robustness score, or None if it has none."""
        values = plain(config)
        pairs = (text.lstrip("+").partition("=") for text in HydraConfig.get().overrides.task)
        overrides = {key: text for key, _, text in pairs if key != "run_dir"}
        label = "_".join(f"{re.sub(r'^.*[.](?=[a-z])', '', key)}-{overrides.get(key, '')}" for key in self.swept)
        run = RunFolder(self.find(values) or self.sweep / folder_name(label, identity(values)))
        run.path.mkdir(exist_ok=True)
        with filelock.FileLock(run.path / ".lock"):  # A job of a sweep that was killed may still be saving.
            finished = _is_finished(run)
        if finished:
            say(f"{run.path.name}: already finished.")
        else:
            say(f"{run.path.name}: started." + (f" Its output is in {LOG_FILE} there." if self.quiet else ""))
            finished = self._train(run, values, overrides)
            say(f"{run.path.name}: {'finished' if finished else 'failed'}.")
        return float(read_json(run.stress)["score"]) if finished and run.stress.is_file() else None

    def _train(self, run: RunFolder, values: dict[str, Any], overrides: dict[str, str]) -> bool:
        JobRecord(overrides=overrides, state="unfinished").write(run.path)
        values["physics"]["threads"] = values["physics"]["threads"] or self.threads
        if values["logger"]["kind"] == "wandb":
            values["logger"]["group"] = values["logger"].get("group") or self.sweep.name
        order = {"values": values, "folder": str(run.path), "plugins": [str(path) for path in self.plugins]}
        with (run.path / LOG_FILE).open("ab") if self.quiet else nullcontext() as log:
            status = self._run_child(json.dumps(order), log)
        record = JobRecord.read(run.path)
        if record and record.state == "unfinished":
            cause = (signal.strsignal(-status) or "a signal") if status < 0 else f"exit status {status}"
            JobRecord(overrides=overrides, state="failed", error=f"Its process ended early: {cause}.").write(run.path)
        return _is_finished(run)

    def _run_child(self, order: str, log: Any) -> int:
        child = subprocess.Popen(
            [sys.executable, "-P", "-m", __name__],
            stdin=subprocess.PIPE,
            stdout=log,
            stderr=log,
            cwd=self.working_dir,
            env=os.environ | MATH_THREADS,
            process_group=0,  # Ctrl-C reaches it once, through the pipe. A second signal would cut saving short.
        )
        assert child.stdin
        try:
            with suppress(BrokenPipeError):
                child.stdin.write(order.encode() + b"\n")
                child.stdin.flush()
            return child.wait()
        finally:
            with suppress(BrokenPipeError):
                child.stdin.close()
            child.wait()


def _is_finished(run: RunFolder) -> bool:
    with suppress(InputError):
        record = JobRecord.read(run.path)
        return bool(record and record.state == "finished" and run.policy.is_file() and run.scorecard.is_file())
    return False


def _stop_with_the_sweep() -> None:
    while os.read(sys.stdin.fileno(), 1):
        pass
    os.kill(os.getpid(), signal.SIGTERM)


def _child() -> int:
    order = json.loads(sys.stdin.buffer.readline())
    threading.Thread(target=_stop_with_the_sweep, daemon=True).start()
    from sim2real.experiments.job import plan_job, run_job
    from sim2real.learn.session import Interrupted

    run = RunFolder(Path(order["folder"]))
    record = JobRecord.read(run.path)
    assert record
    outcome: dict[str, str] = {"state": "finished"}
    try:
        for plugin in order["plugins"]:
            load_plugin(Path(plugin))
        job = plan_job(order["values"] | {"run_dir": None}, [])
        check_unchanged(run, job.config)
        print(run_job(replace(job, run=run, resuming=True, in_sweep=True)).summary())
    except Interrupted as interruption:
        return 128 + interruption.number
    except Exception as error:
        expected = isinstance(error, InputError | OSError)
        if not expected:
            traceback.print_exc()
        outcome = {"state": "failed", "error": str(error) if expected else f"{type(error).__name__}: {error}"}
    record.model_copy(update=outcome).write(run.path)
    return int("error" in outcome)


if __name__ == "__main__":
    sys.exit(_child())
