"""The framing of Dynamixel protocol 2 on a device's side, which client libraries do not have.

A packet is FF FF FD 00, the id, a length, the instruction, its parameters and a CRC. Wherever FF FF FD turns up after
the length, an FD is stuffed in behind it, so that the header is unique.
"""

from dataclasses import dataclass

HEADER = b"\xff\xff\xfd\x00"
BROADCAST = 0xFE
PING, READ, WRITE, REBOOT, STATUS, SYNC_READ, SYNC_WRITE = 0x01, 0x02, 0x03, 0x08, 0x55, 0x82, 0x83
INSTRUCTION_ERROR, RANGE_ERROR, LENGTH_ERROR, LIMIT_ERROR, ACCESS_ERROR = 2, 4, 5, 6, 7
MAX_LENGTH = 1024
_PLAIN, _STUFFED = b"\xff\xff\xfd", b"\xff\xff\xfd\xfd"
_PREFIX = len(HEADER) + 3  # up to the end of the length


def _remainder(byte: int) -> int:
    value = byte << 8
    for _ in range(8):
        value = (value << 1 ^ (0x8005 if value & 0x8000 else 0)) & 0xFFFF
    return value


_REMAINDERS = [_remainder(byte) for byte in range(256)]


def crc(data: bytes) -> bytes:
    """CRC-16 with the polynomial 0x8005, as it is sent."""
    value = 0
    for byte in data:
        value = (value << 8 & 0xFFFF) ^ _REMAINDERS[value >> 8 ^ byte]
    return value.to_bytes(2, "little")


@dataclass(frozen=True)
class Packet:
    id: int
    instruction: int
    parameters: bytes = b""  # A status packet's begin with its error byte.

    def encode(self) -> bytes:
        body = bytes([self.instruction, *self.parameters]).replace(_PLAIN, _STUFFED)
        framed = HEADER + bytes([self.id]) + (len(body) + 2).to_bytes(2, "little") + body
        return framed + crc(framed)


class Parser:
    """Finds the whole packets in a stream of bytes, however it is cut up and whatever lies between them."""

    def __init__(self) -> None:
        self.pending = b""

    def feed(self, data: bytes) -> list[Packet]:
        packets = []
        stream = self.pending + data
        while (start := stream.find(HEADER)) >= 0 and len(stream := stream[start:]) >= _PREFIX:
            length = int.from_bytes(stream[_PREFIX - 2 : _PREFIX], "little")
            end = _PREFIX + length
            if not 3 <= length <= MAX_LENGTH or HEADER in stream[_PREFIX : end - 2]:  # or it was cut short
                stream = stream[1:]
            elif len(stream) < end:
                break
            elif crc(stream[: end - 2]) != stream[end - 2 : end]:
                stream = stream[1:]
            else:
                body = stream[_PREFIX : end - 2].replace(_STUFFED, _PLAIN)
                packets.append(Packet(stream[len(HEADER)], body[0], body[1:]))
                stream = stream[end:]
        self.pending = stream if start >= 0 else stream[-(len(HEADER) - 1) :]
        return packets
