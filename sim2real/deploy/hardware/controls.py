"""Where the commanded twist and the requests for moves come from. A command that has gone stale is zero."""

import math
import os
import select
import struct
import termios
import tty
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Self, TypeVar

import numpy as np

from sim2real.errors import InputError

T = TypeVar("T")


class Controls:
    """One twist from start to end. The other kinds follow a person.

    Attributes:
        started: Whether the policy may begin.
        ended: Why the run should end, if it should.
        asked: The moves that `poll` heard asked for. Clear it.
    """

    help = "Ctrl-C ends the run."

    def __init__(self, twist: Sequence[float]) -> None:
        self._scale = np.array(twist, float)
        self.started = True
        self.ended = ""
        self.asked: list[str] = []

    def poll(self, now: float) -> np.ndarray:
        """The twist at the time `now` [s]. It never blocks."""
        return self._scale

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        pass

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
    help = "Enter starts the policy. Hold w/s to walk, a/d to turn, q/e to curve, z/c to sidestep. x ends the run."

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
        with suppress(termios.error):  # The terminal may be gone.
            termios.tcsetattr(self._terminal, termios.TCSAFLUSH, self._settings)

    def poll(self, now: float) -> np.ndarray:
        keys = _available(self._terminal, 1024)
        if keys is None or b"x" in keys.lower():
            self.ended = "The terminal is gone." if keys is None else "Ended from the keyboard."
        for key in (keys or b"").decode("latin-1"):
            self.started |= key in "\r\n"
            if key in self._moves:
                if now - self._last_seen[key] > self.REPEAT_DELAY:
                    self.asked.append(self._moves[key])
                self._last_seen[key] = now
            self._wanted, self._pressed = self._scale * self.KEYS.get(key, (0, 0, 0)), now
        return self._wanted * (now - self._pressed <= self.STALE)


class Gamepad(Controls):
    """A Linux joystick device. It reports only changes, so a lost radio link looks like a stick held dead still."""

    STALE = 2.0  # [s]
    EVENT = struct.Struct("IhBB")  # time, value, kind, number
    BUTTON, AXIS = 1, 2  # The events that describe the state at opening have 0x80 added, and are ignored.
    START, END = 0, 1
    MOVE_BUTTONS = {2: "X", 3: "Y", 4: "Left bumper", 5: "Right bumper"}
    AXES = (1, 0, 3)  # for vx, vy and the yaw rate; each is negative forward or to the left
    DEAD_ZONE = 0.1
    help = "A starts the policy. The left stick walks and the right stick turns. B ends the run."

    def __init__(self, device: Path, max_twist: Sequence[float], moves: Sequence[str] = ()) -> None:
        super().__init__(max_twist)
        self._moves = self._bind(moves, self.MOVE_BUTTONS, "gamepad")
        try:
            self._device = os.open(device, os.O_RDONLY | os.O_NONBLOCK | os.O_NOCTTY)
        except OSError as error:
            raise InputError(
                f"Cannot open the gamepad {device}: {error.strerror}. Connect it, and look in /dev/input for js0."
            ) from None
        self.started = False
        self._sticks, self._heard = np.zeros(3), 0.0

    def __exit__(self, *_: object) -> None:
        os.close(self._device)

    def poll(self, now: float) -> np.ndarray:
        events = _available(self._device, 128 * self.EVENT.size)
        if events is None or len(events) % self.EVENT.size:
            self.ended = "The gamepad is gone."
            return np.zeros(3)
        if now - self._heard > self.STALE:
            self._sticks[:] = 0.0
        for _, value, kind, number in self.EVENT.iter_unpack(events):
            self._heard = now
            if kind == self.AXIS and number in self.AXES:
                self._sticks[self.AXES.index(number)] = -value / 32767
            elif kind == self.BUTTON and value and number == self.START:
                self.started = True
            elif kind == self.BUTTON and value and number == self.END:
                self.ended = "Ended from the gamepad."
            elif kind == self.BUTTON and value and number in self._moves:
                self.asked.append(self._moves[number])
        beyond = (np.abs(self._sticks) - self.DEAD_ZONE) / (1 - self.DEAD_ZONE)
        return self._scale * np.sign(self._sticks) * beyond.clip(0, 1)


def _available(device: int, limit: int) -> bytes | None:
    """What can be read at once; None if the device is gone."""
    try:
        return (os.read(device, limit) or None) if select.select([device], [], [], 0)[0] else b""
    except OSError:
        return None
