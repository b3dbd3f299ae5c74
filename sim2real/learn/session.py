"""A whole training run in its folder: progress, evaluations, checkpoints, and the end."""

import signal
import sys
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from typing import Any

from tqdm import tqdm

from sim2real.errors import InputError
from sim2real.files import write_atomically
from sim2real.learn.checkpoints import load_checkpoint, save_checkpoint
from sim2real.learn.config import Selection
from sim2real.learn.export import export_policy
from sim2real.learn.logs import RunLog
from sim2real.learn.trainer import Trainer
from sim2real.runs.folder import RunFolder

Judge = Callable[[bytes], Mapping[str, Any]]  # An ONNX file's content -> `passed`, `cost`, `verdict` and `summary`.


class Interrupted(Exception):
    """A signal ended the run, after its checkpoint was written."""

    def __init__(self, number: int) -> None:
        self.number = number


@dataclass
class Standing:
    """How the run has done so far."""

    verdict: str = "starting"
    best: tuple[bool, float] | None = None  # of the best checkpoint: failed, cost
    last_gain: float | None = None  # the cost at the last clear gain while passing
    stale: int = 0  # evaluations since then
    next_evaluation: int = 0  # [steps]
    seconds: float = 0.0  # spent on the run

    def record(self, result: Mapping[str, Any], selection: Selection) -> bool:
        """Take in an evaluation. Return whether it is the best yet."""
        self.verdict = result["verdict"] + (", passing" if result["passed"] else "")
        if result["passed"] and (self.last_gain is None or result["cost"] < self.last_gain * (1 - selection.min_gain)):
            self.last_gain, self.stale = result["cost"], 0
        elif self.last_gain is not None:
            self.stale += 1
        rank = (not result["passed"], result["cost"])
        if self.best is not None and rank >= self.best:
            return False
        self.best = rank
        return True


@contextmanager
def _deferred_signals() -> Iterator[list[int]]:
    """Collect the first Ctrl-C or SIGTERM, so that the run can stop between iterations. A second acts at once."""
    received: list[int] = []
    numbers = (signal.SIGINT, signal.SIGTERM) if threading.current_thread() is threading.main_thread() else ()
    usual = {number: signal.getsignal(number) for number in numbers}

    def restore() -> None:
        for number, handler in usual.items():
            signal.signal(number, handler)

    def defer(number: int, _: Any) -> None:
        received.append(number)
        restore()

    for number in numbers:
        signal.signal(number, defer)
    try:
        yield received
    finally:
        restore()


class Session:
    """Trains in `run`, from its last checkpoint if it has one."""

    def __init__(self, trainer: Trainer, run: RunFolder, judge: Judge) -> None:
        self._trainer, self._run, self._judge = trainer, run, judge
        self._config = trainer.config
        self._standing = Standing(next_evaluation=self._config.selection.every_steps)
        last = run.checkpoint("last")
        last.parent.mkdir(exist_ok=True)
        if last.exists():
            state = load_checkpoint(last)
            try:
                trainer.load_state_dict(state)
                self._standing = Standing(**state["standing"])
            except InputError:
                raise
            except (KeyError, TypeError, ValueError, RuntimeError):
                raise InputError(
                    f"{last} does not fit this run's config and robot. Restore them as they were."
                ) from None
        elif self._config.init_from:
            began = time.perf_counter()
            print(f"Starting from {self._config.init_from}: {trainer.warm_start()}.", file=sys.stderr)
            self._standing.seconds = time.perf_counter() - began

    def train(self, conclude: Callable[[], Mapping[str, float | str]] = dict) -> None:
        """Train to the end, and write the best checkpoint's policy. `conclude` judges it, for the logger's summary."""
        trainer, config = self._trainer, self._config
        log = RunLog(self._run, config.logger, config.plain(), trainer.steps)
        failed = True
        try:
            with _deferred_signals() as signals:
                self._loop(log, signals)
                if not signals and self._standing.best is None:  # Resumed at its end, and never yet judged.
                    self._evaluate()
                self._save()
            if signals:
                raise Interrupted(signals[0])
            write_atomically(self._run.policy, export_policy(load_checkpoint(self._run.checkpoint("best"))))
            log.conclude(conclude())
            failed = False
        finally:
            log.close(failed)

    def _loop(self, log: RunLog, signals: list[int]) -> None:
        trainer, standing, config = self._trainer, self._standing, self._config
        bar = tqdm(
            total=config.max_steps,
            initial=min(trainer.steps, config.max_steps),
            unit=" steps",
            unit_scale=True,
            smoothing=0.05,
            mininterval=0.2 if sys.stderr.isatty() else 10.0,
            bar_format="{l_bar}{bar}| {n_fmt} steps, {rate_fmt}, {elapsed}, up to {remaining} left{postfix}",
            postfix=standing.verdict,
        )
        with bar:
            while not signals and not self._finished():
                began, before = time.perf_counter(), trainer.steps
                metrics = trainer.iterate()
                metrics["time/steps_per_second"] = (trainer.steps - before) / (time.perf_counter() - began)
                due = trainer.steps >= standing.next_evaluation
                if due or trainer.steps >= config.max_steps:
                    metrics |= self._evaluate()
                    bar.set_postfix_str(standing.verdict + _warnings(metrics), refresh=False)
                standing.seconds += time.perf_counter() - began
                log.write(trainer.steps, metrics | {"time/seconds": standing.seconds})
                if due:
                    standing.next_evaluation += config.selection.every_steps
                    self._save()
                bar.update(min(trainer.steps, config.max_steps) - bar.n)

    def _finished(self) -> bool:
        patience = self._config.selection.patience
        return self._trainer.steps >= self._config.max_steps or (
            patience is not None and self._standing.stale >= patience
        )

    def _evaluate(self) -> dict[str, float]:
        """Judge the policy as it would be exported: without exploration noise, which can carry a gait."""
        networks = self._trainer.networks()
        result = self._judge(export_policy(networks))
        if self._standing.record(result, self._config.selection):
            save_checkpoint(self._run.checkpoint("best"), networks)
        figures = {"passed": result["passed"], "cost": result["cost"], **result["summary"]}
        return {f"eval/{name}": float(value) for name, value in figures.items() if value is not None}

    def _save(self) -> None:
        save_checkpoint(self._run.checkpoint("last"), self._trainer.state_dict() | {"standing": asdict(self._standing)})


def _warnings(metrics: Mapping[str, float]) -> str:
    counts = {"non-finite episodes": metrics["health/faults"], "unsolved steps": metrics["health/unsolved_steps"]}
    return "".join(f", {count:.0f} {name}" for name, count in counts.items() if count)
