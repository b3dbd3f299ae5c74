"""The framing of each family's packets, for both ends of the wire. The tests compare it with the makers' SDKs.

Those SDKs are not used here: they spin while they wait, take a late answer for the present one, and have no device's
side, and ROBOTIS's loses a byte of some stuffed packets.
"""

import struct
from abc import ABC, abstractmethod
from typing import NamedTuple

BROADCAST = 0xFE
PING, READ, WRITE, REBOOT, SYNC_READ, SYNC_WRITE = 0x01, 0x02, 0x03, 0x08, 0x82, 0x83  # the same in both families


class Packet(NamedTuple):
    id: int
    instruction: int
    parameters: bytes = b""


class Protocol(ABC):
    """A packet is `header`, an id, a length, a body of an instruction and its parameters, and a check.

    Attributes:
        span: Packs an address and a size, as reads and synchronous writes begin.
        width: Of an address, the length and the check [bytes].
        max_length: The most that the length, which counts the body and the check, may say.
    """

    header: bytes
    span: struct.Struct
    width: int
    max_length: int

    @abstractmethod
    def check(self, framed: bytes) -> bytes:
        """What follows the header, id, length and body in `framed`."""

    @abstractmethod
    def status(self, device: int, error: int, data: bytes) -> Packet:
        """A device's answer."""

    @abstractmethod
    def data(self, status: Packet) -> bytes | None:
        """What a device's answer holds; None if it refused the request."""

    def stuffed(self, body: bytes) -> bytes:
        return body

    def unstuffed(self, body: bytes) -> bytes:
        return body

    def is_torn(self, body: bytes) -> bool:
        """Whether the start of a body shows that another packet began within it."""
        return False

    def encode(self, packet: Packet) -> bytes:
        body = self.stuffed(bytes([packet.instruction]) + packet.parameters)
        framed = self.header + bytes([packet.id]) + (len(body) + self.width).to_bytes(self.width, "little") + body
        return framed + self.check(framed)


def _remainder(byte: int) -> int:
    value = byte << 8
    for _ in range(8):
        value = (value << 1 ^ (0x8005 if value & 0x8000 else 0)) & 0xFFFF
    return value


_REMAINDERS = [_remainder(byte) for byte in range(256)]


class Protocol2(Protocol):
    """ROBOTIS's. Wherever FF FF FD turns up in a body, an FD is stuffed in behind it, so that the header is unique."""

    header, span, width, max_length = b"\xff\xff\xfd\x00", struct.Struct("<HH"), 2, 1024
    STATUS = 0x55
    ALERT = 0x80  # in the error byte, while `hardware_error_status` is set

    def check(self, framed: bytes) -> bytes:
        """CRC-16 with the polynomial 0x8005."""
        value = 0
        for byte in framed:
            value = (value << 8 & 0xFFFF) ^ _REMAINDERS[value >> 8 ^ byte]
        return value.to_bytes(2, "little")

    def status(self, device: int, error: int, data: bytes) -> Packet:
        return Packet(device, self.STATUS, bytes([error]) + data)

    def data(self, status: Packet) -> bytes | None:
        sound = status.instruction == self.STATUS and status.parameters and not status.parameters[0] & ~self.ALERT
        return status.parameters[1:] if sound else None

    def stuffed(self, body: bytes) -> bytes:
        return body.replace(b"\xff\xff\xfd", b"\xff\xff\xfd\xfd")

    def unstuffed(self, body: bytes) -> bytes:
        return body.replace(b"\xff\xff\xfd\xfd", b"\xff\xff\xfd")

    def is_torn(self, body: bytes) -> bool:
        return self.header in body


class FtScs(Protocol):
    """Feetech's. An answer has the servo's error flags in place of the instruction, and a request is never refused."""

    header, span, width, max_length = b"\xff\xff", struct.Struct("<BB"), 1, 255

    def check(self, framed: bytes) -> bytes:
        return bytes([~sum(framed[2:]) & 0xFF])

    def status(self, device: int, error: int, data: bytes) -> Packet:
        return Packet(device, error, data)

    def data(self, status: Packet) -> bytes | None:
        return status.parameters


class Parser:
    """Finds the whole packets in a stream of bytes, however it is cut up and whatever lies between them.

    Attributes:
        pending: What may be the start of the next packet.
        spoilt: How many packets failed their check.
    """

    def __init__(self, protocol: Protocol) -> None:
        self._protocol = protocol
        self.pending, self.spoilt = b"", 0

    def feed(self, data: bytes) -> list[Packet]:
        protocol, packets, stream = self._protocol, [], self.pending + data
        header, width = protocol.header, protocol.width
        prefix = len(header) + 1 + width
        while (start := stream.find(header)) >= 0 and len(stream := stream[start:]) >= prefix:
            device, length = stream[len(header)], int.from_bytes(stream[prefix - width : prefix], "little")
            end = prefix + length
            body = stream[prefix : end - width]
            if device > BROADCAST or not width < length <= protocol.max_length or protocol.is_torn(body):
                stream = stream[1:]
            elif len(stream) < end:
                break
            elif protocol.check(stream[: end - width]) != stream[end - width : end]:
                self.spoilt += 1
                stream = stream[1:]
            else:
                body = protocol.unstuffed(body)
                packets.append(Packet(device, body[0], body[1:]))
                stream = stream[end:]
        self.pending = stream if start >= 0 else stream[-(len(header) - 1) :]
        return packets
