"""A serial port, held exclusively, and the two ways in which a device on it fails."""

import os
import select
import termios
from contextlib import suppress
from errno import EACCES, EAGAIN, EBUSY
from typing import Self

from sim2real.errors import InputError

WRITE_TIMEOUT = 1.0  # [s]


class PortLost(Exception):
    """The serial port is gone."""


class NoAnswer(Exception):
    """A device's answer was missing or unusable. The devices after it in the request were not heard either.

    Attributes:
        device: Its id; None for an IMU that is not on the bus.
    """

    def __init__(self, device: int | None, problem: str) -> None:
        super().__init__(device, problem)
        self.device, self.problem = device, problem


class Port:
    """Any call may raise `PortLost`.

    Args:
        timeout: How long `receive` waits [s].
    """

    def __init__(self, name: str, baud_rate: int, timeout: float) -> None:
        try:
            import serial
        except ImportError:
            raise InputError("A serial port needs pyserial. Install it: pip install pyserial") from None
        try:
            self._serial = serial.Serial(name, baud_rate, timeout=timeout, write_timeout=WRITE_TIMEOUT, exclusive=True)
        except (OSError, ValueError, termios.error) as error:
            raise cannot_open(f"the serial port {name}", error, "/dev/ttyUSB0", "dialout") from None
        with suppress(ValueError, OSError, NotImplementedError, AttributeError):  # Only some adapters have it.
            self._serial.set_low_latency_mode(True)
        self.name, self.baud_rate, self.timeout = name, baud_rate, timeout
        self._late = serial.SerialTimeoutException

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        with suppress(OSError):
            self._serial.close()

    def fileno(self) -> int:
        return int(self._serial.fileno())

    def send(self, data: bytes, forget: bool = True) -> None:
        """Unless told not to `forget`, it drops what has arrived, so that a late answer is not taken for the next."""
        try:
            if forget:
                self._serial.reset_input_buffer()
            self._serial.write(data)
        except self._late as error:
            # pyserial also says so of a write that went out, if this process was held up. The port still works then.
            if not select.select([], [self], [], 0)[1]:
                raise self._lost() from error
        except (OSError, termios.error) as error:
            raise self._lost() from error

    def receive(self, size: int) -> bytes:
        """Fewer bytes than `size` mean that the time ran out."""
        try:
            return bytes(self._serial.read(size))
        except (OSError, termios.error) as error:
            raise self._lost() from error

    def _lost(self) -> PortLost:
        return PortLost(f"The serial port {self.name} is gone. Check its cable.")


def cannot_open(what: str, error: Exception, example: str, group: str) -> InputError:
    code = getattr(error, "errno", None)
    in_use = "Another program is using it: stop that one"
    remedies = {EACCES: f"Join the group that owns it, often {group}", EAGAIN: in_use, EBUSY: in_use}
    remedy = remedies.get(code or 0, f"Check the cable and the name, such as {example}")
    return InputError(f"Cannot open {what}: {os.strerror(code) if code else error}. {remedy}.")
