"""Where a run's commands come from, and the ways in which it is ended."""

import math
import os
import select
import signal
import termios
import tty
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Self, TypeVar

import numpy as np

from sim2real.deploy.hardware.safety import STOPPED
from sim2real.errors import InputError

T = TypeVar("T")
LOG_FAILED, GAMEPAD_LOST, TERMINAL_STOPPED = 3, 4, 5  # exit codes


@dataclass(frozen=True)
class End:
    """Why a run ends, and its exit code. Unless it does so `at_once`, the robot first stops and is lowered."""

    reason: str
    code: int = 0
    at_once: bool = False


EMERGENCY = End("Emergency stop.", STOPPED, at_once=True)


class Controls:
    """One twist from start to end. The other kinds follow a person.

    Attributes:
        started: Whether the policy may begin.
        end: The end that was asked for, if any.
        asked: The moves that `poll` heard asked for. Clear it.
    """

    help = "Ctrl-C lowers the robot and ends the run. A second Ctrl-C, or Ctrl-\\, is the emergency stop."

    def __init__(self, twist: Sequence[float]) -> None:
        self._scale = np.array(twist, float)
        self.started = True
        self.end: End | None = None
        self.asked: list[str] = []

    def poll(self, now: float) -> Mapping[str, np.ndarray]:
        """The command blocks at the time `now` [s], in arrays that stay as they are. It never blocks."""
        return {"twist": self._scale}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        pass

    def _ask_to_end(self, end: End) -> None:
        if self.end is None or end.at_once:
            self.end = end

    def _bind(self, moves: Sequence[str], buttons: Mapping[T, str], kind: str) -> dict[T, str]:
        """Give the moves the `buttons` in order, and name those in the help."""
        if len(moves) > len(buttons):
            raise InputError(f"The {kind} can ask for {len(buttons)} moves, not {len(moves)}. Give fewer policies.")
        self.help += "".join(f"\n{label}: {move}" for label, move in zip(buttons.values(), moves, strict=False))
        return dict(zip(buttons, moves, strict=False))


class Keyboard(Controls):
    """A terminal reports no release of a key, so a key counts as held while it repeats."""

    STALE = 0.5  # [s]
    REPEAT_DELAY = 0.75  # [s] within which a move's key is still the same press
    KEYS = {
        **{"w": (1, 0, 0), "s": (-0.6, 0, 0), "a": (0, 0, 1), "d": (0, 0, -1)},
        **{"q": (1, 0, 0.5), "e": (1, 0, -0.5), "z": (0, 1, 0), "c": (0, -1, 0)},
    }
    ENDS = {"x": End("Ended from the keyboard."), "k": EMERGENCY}
    GONE = End("The terminal is gone.", 128 + signal.SIGHUP)  # The signal says the same, and either may come first.
    help = (
        "Enter starts the policy. Hold w/s to walk, a/d to turn, q/e to curve, z/c to sidestep.\n"
        "x lowers the robot and ends the run. k is the emergency stop."
    )

    def __init__(self, terminal: int, max_twist: Sequence[float], moves: Sequence[str] = ()) -> None:
        super().__init__(max_twist)
        if not os.isatty(terminal):
            raise InputError("The keyboard needs a terminal. Run it in one (ssh -t), or give --gamepad or --twist.")
        self.started = False
        self._terminal = terminal
        self._wanted, self._pressed = np.zeros(3), 0.0
        self._moves = self._bind(moves, {key: key for key in "123456789"}, "keyboard")
        self._last_seen = dict.fromkeys(self._moves, -math.inf)

    def __enter__(self) -> Self:
        self._settings = termios.tcgetattr(self._terminal)
        tty.setcbreak(self._terminal)
        return self

    def __exit__(self, *_: object) -> None:
        with suppress(termios.error):  # The terminal may be gone. TCSAFLUSH would wait for one that is stopped.
            termios.tcflush(self._terminal, termios.TCIFLUSH)
            termios.tcsetattr(self._terminal, termios.TCSANOW, self._settings)

    def poll(self, now: float) -> Mapping[str, np.ndarray]:
        keys = _available(self._terminal)
        if keys is None:
            self._ask_to_end(self.GONE)
        for key in (keys or b"").decode("latin-1"):
            self.started |= key in "\r\n"
            if key.lower() in self.ENDS:
                self._ask_to_end(self.ENDS[key.lower()])
            if key in self._moves:
                if now - self._last_seen[key] > self.REPEAT_DELAY:
                    self.asked.append(self._moves[key])
                self._last_seen[key] = now
            self._wanted, self._pressed = self._scale * self.KEYS.get(key, (0, 0, 0)), now
        return {"twist": self._wanted * (now - self._pressed <= self.STALE)}


def _available(device: int) -> bytes | None:
    """What can be read at once; None if the device is gone."""
    try:
        return (os.read(device, 1024) or None) if select.select([device], [], [], 0)[0] else b""
    except OSError:
        return None
