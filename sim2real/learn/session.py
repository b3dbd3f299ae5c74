"""A whole training run in its folder: progress, evaluations, checkpoints, and the end."""

import copy
import signal
import sys
import threading
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass
from pathlib import Path
from types import MappingProxyType
from typing import Any, NamedTuple

import numpy as np
import torch
from google.protobuf.message import DecodeError
from tqdm import tqdm

from sim2real.errors import InputError
from sim2real.evaluate import Bench
from sim2real.evaluate.verdict import with_verdict
from sim2real.files import write_atomically
from sim2real.learn.checkpoints import load_checkpoint, save_checkpoint
from sim2real.learn.export import export_policy
from sim2real.learn.logs import RunLog
from sim2real.learn.standing import Standing
from sim2real.learn.tightening import tightened
from sim2real.learn.trainer import Trainer
from sim2real.messages import say
from sim2real.runs.folder import RunFolder

Judge = Callable[[bytes], Mapping[str, Any]]  # An ONNX file's content -> `passed`, `cost`, `verdict` and `summary`.


class Interrupted(KeyboardInterrupt):
    """A signal ended the run, after its checkpoint was written."""

    def __init__(self, number: int) -> None:
        self.number = number


@dataclass(frozen=True)
class Progress:
    """What a callback is given after each iteration of training.

    Attributes:
        steps: The control steps taken so far, by all environments together.
        metrics: This iteration's figures, under their names in `metrics.jsonl`, such as `ppo/kl`.
        evaluation: The checkpoint's scorecard, with `passed`, `cost`, `verdict`, `summary` and `checks`, if this
            iteration judged one. Otherwise it is None.
        folder: The run folder.
    """

    steps: int
    metrics: Mapping[str, float]
    evaluation: Mapping[str, Any] | None
    folder: Path


Callback = Callable[[Progress], object]  # Returning True ends the training. Any other value is ignored.


class _Iteration(NamedTuple):
    steps: int  # so far
    metrics: dict[str, float]
    seconds: float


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
    """Trains in `run`, from its last checkpoint if it has one.

    The work is saved before it is judged, and an evaluation that was cut short is made up on resuming. The folder's
    `policy.onnx` is the export of `checkpoints/best.pt`, and no verdict on an earlier policy stays beside it.

    Each of `callbacks` is called after every iteration. If one returns True, the training ends there and concludes as
    usual. If one raises, the work is saved first. `train_on` says that the user set `max_steps` or `selection` for this
    resume, so that a run that stopped early goes on.

    With `beside`, training goes on while a checkpoint is saved and judged, unless the verdict or a callback could end
    the run there. Those iterations are logged afterwards, so the run is the same. The judge must compile nothing after
    its first call, and must leave torch's generator alone.

    Before each evaluation, the commands are calibrated on `bench`.
    """

    def __init__(
        self,
        trainer: Trainer,
        run: RunFolder,
        judge: Judge,
        callbacks: Iterable[Callback] = (),
        train_on: bool = False,
        beside: bool = False,
        bench: Bench | None = None,
    ) -> None:
        self._trainer, self._run, self._judge, self._callbacks = trainer, run, judge, tuple(callbacks)
        self._config, self._beside, self._has_judged = trainer.config, beside and not self._callbacks, False
        self._bench = bench
        self._ahead: deque[_Iteration] = deque()  # trained, but not yet logged
        self._signals: list[int] = []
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
            best = run.checkpoint("best")
            if self._standing.limits is None and best.exists():  # Version 1 judged it on the defaults.
                self._standing.judged_anew(judge(export_policy(load_checkpoint(best), best)), self._config.selection)
        elif self._config.init_from:
            began = time.perf_counter()
            say(f"Starting from {self._config.init_from}: {trainer.warm_start()}.")
            self._standing.seconds = time.perf_counter() - began
        self._steps = trainer.steps  # of the iteration that is being logged
        self._standing.go_on_under(self._config.max_steps, self._config.selection, train_on)

    def train(self, conclude: Callable[[], Mapping[str, float | str]] = dict) -> None:
        """Train to the end. `conclude` then judges the best checkpoint's policy, for the logger's summary."""
        trainer, config, standing = self._trainer, self._config, self._standing
        self._mend_policy()
        if self._finished():
            say("This run has already ended. To train on, resume it with a higher max_steps.")
        # An iteration that is still to be judged is logged again, with its evaluation.
        log = RunLog(self._run, config.logger, config.plain(), trainer.steps - (standing.unjudged is not None))
        failed = True
        try:
            with _deferred_signals() as signals:
                self._signals = signals
                self._loop(log)
                if not signals and standing.best is None:  # Resumed at its end, and never yet judged.
                    self._evaluate()
                self._save()
            if signals:
                raise Interrupted(signals[0])
            log.conclude(conclude())
            failed = False
        finally:
            log.close(failed)

    def _loop(self, log: RunLog) -> None:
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
            while self._ahead or not (self._signals or self._finished()):
                self._iterate(log, bar)
                bar.update(min(self._steps, config.max_steps) - bar.n)

    def _finished(self) -> bool:
        config, standing = self._config, self._standing
        over = self._trainer.steps >= config.max_steps or standing.stopped_early(config.selection)
        return over and standing.unjudged is None

    def _iterate(self, log: RunLog, bar: tqdm) -> None:
        """Learn from one rollout, judge the result if that is due, tell the callbacks, and log."""
        standing = self._standing
        metrics = dict(standing.unjudged) if standing.unjudged is not None else self._learn()
        card = self._evaluate() if standing.unjudged is not None else None
        metrics["time/seconds"] = standing.seconds
        try:
            standing.ended |= self._tell_callbacks(metrics | _figures(card), card)
        except BaseException:
            log.write(self._steps, metrics | _figures(card))
            self._save()
            raise
        if standing.ended and card is None:
            standing.unjudged = metrics
            card = self._evaluate()
        log.write(self._steps, metrics | _figures(card))
        if card is not None:
            bar.set_postfix_str(standing.verdict + _warnings(metrics), refresh=False)

    def _learn(self) -> dict[str, float]:
        """Return the iteration's metrics, and note whether it is to be judged."""
        standing, config = self._standing, self._config
        self._steps, metrics, seconds = self._ahead.popleft() if self._ahead else self._timed_iteration()
        standing.seconds += seconds
        if due := self._steps >= standing.next_evaluation:
            standing.next_evaluation += config.selection.every_steps
        if due or self._steps >= config.max_steps:
            standing.unjudged = dict(metrics)
        return metrics

    def _timed_iteration(self) -> _Iteration:
        trainer = self._trainer
        began, before = time.perf_counter(), trainer.steps
        metrics = {name: float(value) for name, value in trainer.iterate().items()}
        seconds = time.perf_counter() - began
        return _Iteration(
            trainer.steps, metrics | {"time/steps_per_second": (trainer.steps - before) / seconds}, seconds
        )

    def _evaluate(self) -> Mapping[str, Any]:
        """Save, then judge the policy as it would be exported: without exploration noise, which can carry a gait.

        The outcome is saved with the next checkpoint. After a crash before that, the same networks are judged again.
        What it does to the reward weights holds from the next checkpoint, so training need not wait for it.
        """
        self._trainer.set_weight_factors(self._standing.weight_factors)
        began = time.perf_counter()
        if self._bench:
            self._trainer.calibrate(self._bench)
        networks = self._trainer.networks()
        policy = export_policy(networks)  # It refuses networks that diverged, before they replace a sound checkpoint.
        state, difficulty = self._state(), self._trainer.env.sim.difficulty

        def save_and_judge() -> Mapping[str, Any]:
            save_checkpoint(self._run.checkpoint("last"), state)
            return self._judge(policy)

        card = self._while_training(save_and_judge)
        if self._standing.record(card, self._config.selection):
            save_checkpoint(self._run.checkpoint("best"), networks)
            self._write_policy(policy)
        if difficulty == 1:
            self._standing.weight_factors = tightened(self._standing.weight_factors, card, self._config.task)
        self._standing.unjudged = None
        self._standing.seconds += time.perf_counter() - began - sum(each.seconds for each in self._ahead)
        return card

    def _while_training(self, judge: Callable[[], Mapping[str, Any]]) -> Mapping[str, Any]:
        """Training gets no further ahead than the next checkpoint."""
        standing, config = self._standing, self._config
        first, self._has_judged = not self._has_judged, True
        if first or not self._beside or standing.may_stop_at_next(config.selection):
            return judge()
        with ThreadPoolExecutor(1, "judge") as pool:
            card = pool.submit(judge)
            limit = min(standing.next_evaluation, config.max_steps)
            while not (card.done() or self._signals) and self._trainer.steps < limit:
                self._ahead.append(self._timed_iteration())
            return card.result()

    def _tell_callbacks(self, metrics: dict[str, float], card: Mapping[str, Any] | None) -> bool:
        """Return whether any of them ends the training."""
        progress = Progress(self._trainer.steps, MappingProxyType(metrics), copy.deepcopy(card), self._run.path)
        with torch.random.fork_rng(devices=[]):  # A callback's draws must not shift training's.
            answers = [callback(progress) for callback in self._callbacks]
        return any(answer is True or answer is np.True_ for answer in answers)

    def _state(self) -> dict[str, Any]:
        return self._trainer.state_dict() | {"standing": asdict(self._standing)}

    def _save(self) -> None:
        save_checkpoint(self._run.checkpoint("last"), self._state())

    def _mend_policy(self) -> None:
        """A crash between the two writes leaves `policy.onnx` behind the best checkpoint."""
        best = self._run.checkpoint("best")
        if best.exists():
            self._write_policy(export_policy(load_checkpoint(best), best))
        elif not self._run.policy.exists():  # Both were deleted, so the next evaluation is the best that there is.
            self._standing.best = None

    def _write_policy(self, content: bytes) -> None:
        """The verdicts on an earlier policy go first, so that no crash leaves one beside the new policy."""
        run = self._run
        with suppress(OSError, DecodeError, ValueError, KeyError):  # A damaged file is replaced too.
            if with_verdict(run.policy.read_bytes(), None) == content:
                return
        for file in (run.scorecard, run.path / "manifest.json", run.stress, run.path / "stress.html", run.report):
            file.unlink(missing_ok=True)
        write_atomically(run.policy, content)


def _figures(card: Mapping[str, Any] | None) -> dict[str, float]:
    figures = {} if card is None else {"passed": card["passed"], "cost": card["cost"], **card["summary"]}
    return {f"eval/{name}": float(value) for name, value in figures.items() if value is not None}


def _warnings(metrics: Mapping[str, float]) -> str:
    counts = {"non-finite episodes": metrics["health/faults"], "unsolved steps": metrics["health/unsolved_steps"]}
    counts["of them beyond physics.max_contacts"] = metrics["health/dropped_contact_steps"]
    return "".join(f", {count:.0f} {name}" for name, count in counts.items() if count)
