"""Where the commanded twist comes from. A command that has gone stale is zero."""

import os
import select
import struct
import termios
import tty
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Self

import numpy as np

from sim2real.errors import InputError


class Controls:
    """One twist from start to end. The other kinds follow a person.

    Attributes:
        started: Whether the policy may begin.
        ended: Why the run should end, if it should.
    """

    help = "Ctrl-C ends the run."

    def __init__(self, twist: Sequence[float]) -> None:
        self._scale = np.array(twist, float)
        self.started = True
        self.ended = ""

    def poll(self, now: float) -> np.ndarray:
        """The twist at the time `now` [s]. It never blocks."""
        return self._scale

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        pass


class Keyboard(Controls):
    """A terminal reports no release of a key, so a key counts as held while it repeats."""

    STALE = 0.5  # [s]
    KEYS = {
        **{"w": (1, 0, 0), "s": (-0.6, 0, 0), "a": (0, 0, 1), "d": (0, 0, -1)},
        **{"q": (1, 0, 0.5), "e": (1, 0, -0.5), "z": (0, 1, 0), "c": (0, -1, 0)},
    }
    help = "Enter starts the policy. Hold w/s to walk, a/d to turn, q/e to curve, z/c to sidestep. x ends the run."

    def __init__(self, terminal: int, max_twist: Sequence[float]) -> None:
        super().__init__(max_twist)
        if not os.isatty(terminal):
            raise InputError("The keyboard needs a terminal. Run it in one (ssh -t), or give --gamepad or --twist.")
        self.started = False
        self._terminal = terminal
        self._wanted, self._pressed = np.zeros(3), 0.0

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
            self._wanted, self._pressed = self._scale * self.KEYS.get(key, (0, 0, 0)), now
        return self._wanted * (now - self._pressed <= self.STALE)


class Gamepad(Controls):
    """A Linux joystick device. It reports only changes, so a lost radio link looks like a stick held dead still."""

    STALE = 2.0  # [s]
    EVENT = struct.Struct("IhBB")  # time, value, kind, number
    BUTTON, AXIS = 1, 2  # The events that describe the state at opening have 0x80 added, and are ignored.
    START, END = 0, 1
    AXES = (1, 0, 3)  # for vx, vy and the yaw rate; each is negative forward or to the left
    DEAD_ZONE = 0.1
    help = "A starts the policy. The left stick walks and the right stick turns. B ends the run."

    def __init__(self, device: Path, max_twist: Sequence[float]) -> None:
        super().__init__(max_twist)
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
        beyond = (np.abs(self._sticks) - self.DEAD_ZONE) / (1 - self.DEAD_ZONE)
        return self._scale * np.sign(self._sticks) * beyond.clip(0, 1)


def _available(device: int, limit: int) -> bytes | None:
    """What can be read at once; None if the device is gone."""
    try:
        return (os.read(device, limit) or None) if select.select([device], [], [], 0)[0] else b""
    except OSError:
        return None
