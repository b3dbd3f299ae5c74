"""One job of a sweep, as a launcher calls it.

It trains in a child process, so that a crash ends only that job and nothing carries over to the next. The child reads
its order from a pipe. When the pipe closes, however the sweep ended, it saves a checkpoint and stops.
"""

import copy
import json
import os
import re
import signal
import subprocess
import sys
import threading
import traceback
from collections.abc import Iterable
from contextlib import chdir, nullcontext, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import filelock
from hydra.core.hydra_config import HydraConfig
from hydra.core.override_parser.types import Quote, QuotedString
from omegaconf import DictConfig

from sim2real import __version__
from sim2real.errors import InputError
from sim2real.experiments.compose import plain
from sim2real.experiments.profile import typed
from sim2real.experiments.sweep_runs import digest, find, identity, with_digest
from sim2real.files import read_json
from sim2real.messages import say
from sim2real.registry import load_plugin
from sim2real.runs.folder import RunFolder
from sim2real.runs.jobs import JobRecord

if TYPE_CHECKING:
    from sim2real.experiments.job import Job

LOG_FILE = "train.log"
NAME_LIMIT = 80
MATH_THREADS = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")


def as_text(overrides: Iterable[str]) -> dict[str, str]:
    """A job's overrides, as its record keeps them."""
    pairs = (text.lstrip("+").partition("=") for text in overrides)
    return {key: text for key, _, text in pairs if key != "run_dir"}


def quoted(path: object) -> str:
    """As the value of an override."""
    return QuotedString(str(path).replace("${", r"\${"), Quote.single).with_quotes()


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

    def __call__(self, composed: DictConfig) -> float | None:
        """The run's robustness score, or None if it has none."""
        overrides = as_text(HydraConfig.get().overrides.task)
        label = "_".join(f"{re.sub(r'^.*[.](?=[a-z])', '', key)}-{overrides.get(key, '')}" for key in self.swept)
        with chdir(self.working_dir):
            try:
                for plugin in self.plugins:
                    load_plugin(plugin)
                config = with_digest(typed(values := plain(composed)))
            except InputError as error:  # A search may combine values that do not fit together.
                (folder := self.sweep / folder_name(label, digest(overrides))).mkdir(exist_ok=True)
                JobRecord(overrides=overrides, state="failed", error=str(error), release=__version__).write(folder)
                return None
            run = RunFolder(find(self.sweep, config, overrides) or self.sweep / folder_name(label, identity(config)))
            finished = self.finish(run, overrides, values, identity(config))
            return _score(run) if finished else None

    def finish(self, run: RunFolder, overrides: dict[str, str], values: dict[str, Any], expected: str = "") -> bool:
        """Train `run` to its end, if it is not there, and return whether it came there.

        A run that has begun keeps its own config and model, and takes only the logger and the threads from `values`.
        A new one must have the `expected` identity.
        """
        run.path.mkdir(exist_ok=True)
        with filelock.FileLock(run.path / ".lock"):  # A job of a sweep that was killed may still be saving.
            finished = _is_finished(run)
        if finished:
            say(f"{run.path.name}: already finished.")
        else:
            say(f"{run.path.name}: started." + (f" Its output is in {LOG_FILE} there." if self.quiet else ""))
            finished = self._train(run, overrides, copy.deepcopy(values), expected)
            say(f"{run.path.name}: {'finished' if finished else 'failed'}.")
        return finished

    def _train(self, run: RunFolder, overrides: dict[str, str], values: dict[str, Any], expected: str) -> bool:
        release: str | None = __version__
        with suppress(InputError):
            release = before.release if (before := JobRecord.read(run.path)) else release
        begun = JobRecord(overrides=overrides, state="unfinished", release=release)
        begun.write(run.path)
        values["physics"]["threads"] = values["physics"]["threads"] or self.threads
        if values["logger"]["kind"] == "wandb":
            values["logger"]["group"] = values["logger"].get("group") or self.sweep.name
        order = {"values": values, "identity": expected, "folder": str(run.path), "plugins": [*map(str, self.plugins)]}
        with (run.path / LOG_FILE).open("ab") if self.quiet else nullcontext() as log:
            status = self._run_child(json.dumps(order), log)
        if JobRecord.read(run.path) == begun:
            cause = (signal.strsignal(-status) or "a signal") if status < 0 else f"exit status {status}"
            begun.model_copy(update={"state": "failed", "error": f"Its process ended early: {cause}."}).write(run.path)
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


def _score(run: RunFolder) -> float | None:
    if run.stress.is_file() and read_json(run.stress).get("format_version") == 1:  # It may be of other trials.
        from sim2real.report.results import Result

        Result.read(run.path, run.path.name).ensure_stress()
    return float(read_json(run.stress)["score"]) if run.stress.is_file() else None


def _planned(run: RunFolder, values: dict[str, Any], expected: str) -> "Job":
    from sim2real.experiments.job import plan_job
    from sim2real.learn.logs import LoggerConfig

    if not run.config.is_file():
        job = plan_job(values | {"run_dir": None}, [])
        if identity(job.config) != expected:
            raise InputError("Its model or a servo fit was changed as it started. Run the sweep again.")
        return job
    # A version 1 run has no copy of its model. That is where the sweep's command finds it now.
    model = [] if run.model.is_dir() or not expected else [f"robot.path={quoted(values['robot']['path'])}"]
    job = plan_job({"run_dir": None, "resume": str(run.path)}, model)
    physics = job.config.physics.model_copy(update={"threads": values["physics"]["threads"]})
    logger = LoggerConfig.parse(values["logger"], "logger")
    return replace(job, config=job.config.model_copy(update={"physics": physics, "logger": logger}))


def _stop_with_the_sweep() -> None:
    while os.read(sys.stdin.fileno(), 1):
        pass
    os.kill(os.getpid(), signal.SIGTERM)


def _child() -> int:
    order = json.loads(sys.stdin.buffer.readline())
    threading.Thread(target=_stop_with_the_sweep, daemon=True).start()
    from sim2real.experiments.job import run_job
    from sim2real.learn.session import Interrupted

    run = RunFolder(Path(order["folder"]))
    record = JobRecord.read(run.path)
    assert record
    outcome: dict[str, str] = {"state": "finished"}
    try:
        for plugin in order["plugins"]:
            load_plugin(Path(plugin))
        job = _planned(run, order["values"], order["identity"])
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
