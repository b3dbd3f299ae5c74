"""Output that a control loop must never wait for. A thread of its own does the writing."""

import os
import queue
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any

from sim2real.runtime.recording import Recorder

CONSOLE_BACKLOG, CONSOLE_PATIENCE = 1000, 1.0  # [messages]; [s] at the end
LOG_BACKLOG, LOG_PATIENCE = 30.0, 5.0  # [s] of rows, which outlasts a memory card's usual stall; [s] at the end


class Outbox:
    """Runs jobs in the order given. After one has failed, or once `backlog` are waiting, it takes no more.

    Attributes:
        problem: Why not all jobs are done, if that is so.
    """

    def __init__(self, backlog: int) -> None:
        self._jobs: queue.SimpleQueue[Callable[[], object] | None] = queue.SimpleQueue()
        self._backlog, self._done = backlog, 0
        self.problem = ""
        self._thread = threading.Thread(target=self._work, daemon=True)
        self._thread.start()

    def put(self, job: Callable[[], object]) -> None:
        """It returns at once."""
        if self._jobs.qsize() >= self._backlog:
            self.problem = self.problem or "it does not respond"
        if not self.problem:
            self._jobs.put(job)

    def close(self, patience: float) -> None:
        """Wait for the jobs, unless none is finished for `patience` [s]."""
        self._jobs.put(None)
        done = None
        while self._thread.is_alive() and done != self._done:
            done = self._done
            self._thread.join(patience)
        if self._thread.is_alive():
            self.problem = self.problem or "it does not respond"

    def _work(self) -> None:
        try:
            while job := self._jobs.get():
                job()
                self._done += 1
        except OSError as error:
            self.problem = error.strerror or str(error)


class Console(Outbox):
    """Messages for a terminal that may be stopped, slow or gone."""

    def __init__(self) -> None:
        super().__init__(CONSOLE_BACKLOG)

    def say(self, message: str) -> None:
        self.put(partial(_write, f"{message}\n"))


def _write(text: str) -> None:
    """Past `sys.stderr`'s buffer: Python cannot exit while a thread that is stuck holds its lock."""
    try:
        descriptor = sys.stderr.fileno()
    except (OSError, AttributeError):
        print(text, end="", file=sys.stderr)
        return
    content = text.encode(errors="backslashreplace")
    while content:
        content = content[os.write(descriptor, content) :]


class BackgroundLog(Outbox):
    """A `Recorder` on a disk that may fill up or stall."""

    def __init__(self, recorder: Recorder, control_dt: float) -> None:
        super().__init__(round(LOG_BACKLOG / control_dt))
        self._recorder = recorder

    def add(self, *row: Any) -> None:
        """As `Recorder.add`. The arrays must not change afterwards."""
        self.put(partial(self._recorder.add, *row))

    def _work(self) -> None:
        super()._work()
        with suppress(OSError):  # It tries the row that failed once more.
            self._recorder.close()
