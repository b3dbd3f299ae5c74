"""The registers of the devices on one serial bus, many devices in a packet."""

from collections.abc import Sequence
from contextlib import suppress

import numpy as np
import numpy.typing as npt

from sim2real.deploy.hardware.packets import BROADCAST, READ, SYNC_READ, SYNC_WRITE, Packet, Parser
from sim2real.deploy.hardware.port import NoAnswer, Port
from sim2real.deploy.hardware.table import Family

ATTEMPTS = 4
MAX_READS = 10  # of the port for one request, however long noise lasts; only stuffed packets need more than one
BITS = 10  # on the wire for each byte
MISSING, CORRUPT = "missing", "corrupt"


class Bus:
    """Any call may raise `PortLost`. Answers get the port's timeout, and more while a slow wire delivers them."""

    def __init__(self, port: Port, family: Family) -> None:
        self.port, self.family, self._protocol = port, family, family.protocol
        self._overhead = len(self._protocol.encode(self._protocol.status(0, 0, b"")))  # [bytes] in each answer

    def read_one(self, device: int, names: Sequence[str]) -> dict[str, int]:
        """As `read`, with the plain instruction that every device knows."""
        start, size = self.family.span(names)
        self.port.send(self._protocol.encode(Packet(device, READ, self._protocol.span.pack(start, size))))
        return {name: int(values[0]) for name, values in self.decode(self._answers([device], size), names).items()}

    def model_number(self, device: int) -> int:
        """Or `NoAnswer`, after several attempts."""
        for _ in range(ATTEMPTS - 1):
            with suppress(NoAnswer):
                return self.read_one(device, ["model_number"])["model_number"]
        return self.read_one(device, ["model_number"])["model_number"]

    def read_blocks(self, ids: Sequence[int], address: int, size: int, attempts: int = 1) -> list[bytes]:
        """The same bytes of each device, or `NoAnswer`."""
        for _ in range(attempts - 1):
            with suppress(NoAnswer):
                return self.read_blocks(ids, address, size)
        request = Packet(BROADCAST, SYNC_READ, self._protocol.span.pack(address, size) + bytes(ids))
        self.port.send(self._protocol.encode(request))
        return self._answers(ids, size)

    def read(self, ids: Sequence[int], names: Sequence[str], attempts: int = 1) -> dict[str, np.ndarray]:
        """Registers that lie near each other, each (len(ids),), or `NoAnswer`."""
        return self.decode(self.read_blocks(ids, *self.family.span(names), attempts), names)

    def decode(self, blocks: Sequence[bytes], names: Sequence[str]) -> dict[str, np.ndarray]:
        registers, (start, _) = self.family.registers, self.family.span(names)
        return {name: np.array([registers[name].decode(block, start) for block in blocks]) for name in names}

    def packet(self, ids: Sequence[int], name: str, values: npt.ArrayLike) -> bytes:
        """What `write` sends."""
        register, each = self.family.registers[name], np.broadcast_to(values, len(ids)).tolist()
        rows = b"".join(bytes([device]) + register.encode(value) for device, value in zip(ids, each, strict=True))
        span = self._protocol.span.pack(register.address, register.size)
        return self._protocol.encode(Packet(BROADCAST, SYNC_WRITE, span + rows))

    def write(self, ids: Sequence[int], name: str, values: npt.ArrayLike) -> None:
        """Nothing acknowledges it."""
        self.port.send(self.packet(ids, name, values))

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

    def _answers(self, ids: Sequence[int], size: int) -> list[bytes]:
        """It asks the port for just the bytes that are due, so that it never waits once all have come."""
        parser, each, received = Parser(self._protocol), size + self._overhead, 0
        blocks: list[bytes] = []
        waits = int(len(ids) * each * BITS / self.port.baud_rate / self.port.timeout)  # that the wire alone outlasts
        for _ in range(MAX_READS + waits):
            due = max(1, (len(ids) - len(blocks)) * each - len(parser.pending))
            received += len(data := self.port.receive(due))
            for packet in parser.feed(data)[: len(ids) - len(blocks)]:
                if packet.id != (device := ids[len(blocks)]):
                    raise NoAnswer(device, CORRUPT if parser.spoilt else MISSING)
                if (block := self._protocol.data(packet)) is None or len(block) != size:
                    raise NoAnswer(device, "not what was asked for")
                blocks.append(block)
            if len(blocks) == len(ids):
                return blocks
            waits -= len(data) < due
            if parser.spoilt or not data or waits < 0:
                break
        garbled = parser.spoilt or received >= (len(blocks) + 1) * each
        raise NoAnswer(ids[len(blocks)], CORRUPT if garbled else MISSING)
