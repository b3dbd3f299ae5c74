"""Dynamixel protocol 2 on a serial port, through ROBOTIS's SDK."""

import os
import termios
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from errno import EACCES, EAGAIN, EBUSY
from typing import Self

import numpy as np
import numpy.typing as npt

from sim2real.deploy.hardware.table import ALERT, REGISTERS
from sim2real.errors import InputError

try:
    import dynamixel_sdk as sdk
    import serial
except ImportError:
    raise InputError('The servo bus needs dynamixel-sdk. Install it: pip install ".[robot]" in a clone.') from None

POLL = 0.001  # [s] that one read of the port may sleep; the SDK would spin
MAX_ANSWER = 8192  # [bytes] for one request; the SDK would read noise for as long as it lasts
STATUS_OVERHEAD = 4  # [bytes] in a status packet's length: instruction, error and CRC
ATTEMPTS = 4


class PortLost(Exception):
    """The serial port is gone."""


class NoAnswer(Exception):
    """A device's answer was missing or unusable. The devices after it in the request were not heard either."""

    def __init__(self, device: int, problem: str) -> None:
        super().__init__(device, problem)
        self.device, self.problem = device, problem


class _Port(sdk.PortHandler):
    """The SDK's port, held exclusively, and timed by a clock that never jumps."""

    def __init__(self, name: str, baud_rate: int) -> None:
        super().__init__(name)
        self.ser = serial.Serial(name, baud_rate, timeout=POLL, write_timeout=1.0, exclusive=True)
        with suppress(ValueError, OSError, NotImplementedError, AttributeError):  # Only some adapters have it.
            self.ser.set_low_latency_mode(True)
        self.unread = MAX_ANSWER

    def readPort(self, length: int) -> bytes:
        data: bytes = self.ser.read(max(0, min(length, self.unread)))
        self.unread -= len(data)
        return data

    def getCurrentTime(self) -> float:
        return time.monotonic() * 1000


class _Packets(sdk.Protocol2PacketHandler):
    def removeStuffing(self, packet: list[int]) -> list[int]:
        """The SDK's works in place, and so loses a byte of an FF FD FD that follows a stuffed one."""
        length = sdk.DXL_MAKEWORD(packet[sdk.PKT_LENGTH_L], packet[sdk.PKT_LENGTH_H])
        body = bytes(packet[sdk.PKT_INSTRUCTION :][: length - 2]).replace(b"\xff\xff\xfd\xfd", b"\xff\xff\xfd")
        return [*packet[: sdk.PKT_LENGTH_L], *(len(body) + 2).to_bytes(2, "little"), *body, *packet[-2:]]


class Bus:
    """Reads and writes registers of many devices in one packet. Any call may raise `PortLost`.

    Args:
        timeout: How long all the answers to one request may take [s].
    """

    def __init__(self, port: str, baud_rate: int, timeout: float) -> None:
        try:
            self._port = _Port(port, baud_rate)
        except (OSError, ValueError, termios.error) as error:
            code = getattr(error, "errno", None)
            in_use = "Another program is using it: stop that one"
            remedies = {EACCES: "Join the group that owns it, often dialout", EAGAIN: in_use, EBUSY: in_use}
            remedy = remedies.get(code or 0, "Check the cable and the name, such as /dev/ttyUSB0")
            raise InputError(
                f"Cannot open the serial port {port}: {os.strerror(code) if code else error}. {remedy}."
            ) from None
        self.name = port
        self._timeout = timeout
        self._packets = _Packets()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        with suppress(OSError):
            self._port.closePort()

    def ping(self, device: int) -> int | None:
        """The device's model number, or None if it does not answer."""
        for _ in range(ATTEMPTS):
            with self._exchange(), suppress(NoAnswer):
                self._packets.txPacket(self._port, [0, 0, 0, 0, device, 3, 0, sdk.INST_PING, 0, 0])
                return REGISTERS["model_number"].decode(self._answers([device], 3)[0])
        return None

    def read_blocks(self, ids: Sequence[int], address: int, size: int, attempts: int = 1) -> list[bytes]:
        """The same bytes of each device, or `NoAnswer`."""
        for _ in range(attempts - 1):
            with suppress(NoAnswer):
                return self.read_blocks(ids, address, size)
        with self._exchange():
            self._packets.syncReadTx(self._port, address, size, list(ids), len(ids), False)
            return self._answers(ids, size)

    def read(self, ids: Sequence[int], names: Sequence[str], attempts: int = 1) -> dict[str, np.ndarray]:
        """Registers that lie near each other, each (len(ids),), or `NoAnswer`."""
        registers = {name: REGISTERS[name] for name in names}
        start, end = min(r.address for r in registers.values()), max(r.end for r in registers.values())
        blocks = self.read_blocks(ids, start, end - start, attempts)
        return {name: np.array([r.decode(block, start) for block in blocks]) for name, r in registers.items()}

    def write(self, ids: Sequence[int], name: str, values: npt.ArrayLike) -> None:
        """Nothing acknowledges it."""
        register = REGISTERS[name]
        data: list[int] = []
        for device, value in zip(ids, np.broadcast_to(values, len(ids)), strict=True):
            data += [device, *register.encode(value)]
        with self._exchange():
            self._packets.syncWriteTxOnly(self._port, register.address, register.size, data, len(data))

    def set(self, ids: Sequence[int], name: str, values: npt.ArrayLike) -> list[int]:
        """Write, and read back. Return the devices that did not confirm; one of those does not hold up the rest."""
        wanted = dict(zip(ids, np.broadcast_to(values, len(ids)), strict=True))
        groups = [list(ids)]
        for _ in range(ATTEMPTS):
            self.write(list(wanted), name, list(wanted.values()))
            for group in groups:
                with suppress(NoAnswer):
                    found = dict(zip(group, self.read(group, [name])[name], strict=True))
                    wanted = {device: value for device, value in wanted.items() if found.get(device) != value}
            if not wanted:
                break
            groups = [[device] for device in wanted]
        return list(wanted)

    @contextmanager
    def _exchange(self) -> Iterator[None]:
        self._port.is_using = False  # The SDK leaves it set when an exception passes through.
        self._port.unread = MAX_ANSWER
        try:
            yield
        except (OSError, termios.error) as error:
            raise PortLost(f"The serial port {self.name} is gone. Check its cable.") from error

    def _answers(self, ids: Sequence[int], size: int) -> list[bytes]:
        """The SDK's group reader drops the error byte, and takes an answer of any length, such as a late one."""
        self._port.setPacketTimeoutMillis(self._timeout * 1000)
        blocks = []
        for device in ids:
            packet, result = self._packets.rxPacket(self._port, False)
            if result == sdk.COMM_RX_CORRUPT:
                raise NoAnswer(device, "corrupt")
            if result != sdk.COMM_SUCCESS or packet[sdk.PKT_ID] != device:
                raise NoAnswer(device, "missing")
            length = sdk.DXL_MAKEWORD(packet[sdk.PKT_LENGTH_L], packet[sdk.PKT_LENGTH_H])
            if packet[sdk.PKT_ERROR] & ~ALERT or length != size + STATUS_OVERHEAD:
                raise NoAnswer(device, "not what was asked for")
            blocks.append(bytes(packet[sdk.PKT_ERROR + 1 : sdk.PKT_ERROR + 1 + size]))
        return blocks
