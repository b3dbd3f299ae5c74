"""Signals while the torque is on."""

import signal
from collections.abc import Iterator
from contextlib import contextmanager

SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGQUIT, signal.SIGTSTP)


@contextmanager
def noting_signals(noted: list[int]) -> Iterator[None]:
    """A signal is only noted, so that it cuts short neither a packet nor the way out."""
    before = {number: signal.signal(number, lambda caught, _: noted.append(caught)) for number in SIGNALS}
    try:
        yield
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
