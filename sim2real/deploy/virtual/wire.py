"""The devices' end of a servo bus: who hears a packet, and what comes back."""

from collections.abc import Sequence
from functools import reduce

from sim2real.deploy.hardware import packets
from sim2real.deploy.hardware.packets import BROADCAST, Packet, Protocol
from sim2real.deploy.virtual.devices import INSTRUCTION_ERROR, Device


class Wire:
    def __init__(self, protocol: Protocol) -> None:
        self._protocol = protocol
        self.parser = packets.Parser(protocol)

    def span(self, packet: Packet) -> tuple[int, int] | None:
        """The address and the size that a read or a synchronous write names."""
        named = packet.instruction in (packets.READ, packets.SYNC_READ, packets.SYNC_WRITE)
        span = self._protocol.span
        return span.unpack_from(packet.parameters) if named and len(packet.parameters) >= span.size else None

    def obey(self, packet: Packet, devices: Sequence[Device]) -> list[bytes]:
        """The answers of `devices`, in the order in which they are sent."""
        by_id: dict[int, list[Device]] = {}
        for device in devices:
            device.hear()
            by_id.setdefault(device["id"], []).append(device)
        span, rest = self.span(packet), packet.parameters[self._protocol.span.size :]
        if packet.id != BROADCAST:
            return [self._answer(by_id[packet.id], packet)] if packet.id in by_id else []
        answers = []
        if span and packet.instruction == packets.SYNC_READ:
            for asked in rest:  # Each device waits for the one before it, so a silent one silences the rest.
                if asked not in by_id:
                    break
                read = Packet(asked, packets.READ, self._protocol.span.pack(*span))
                answers.append(self._answer(by_id[asked], read))
        elif span and packet.instruction == packets.SYNC_WRITE:
            address, size = span
            for start in range(0, 0 if len(rest) % (size + 1) else len(rest), size + 1):
                for device in by_id.get(rest[start], ()):
                    device.write(address, rest[start + 1 : start + 1 + size])
        else:
            answers = [self._answer(group, packet) for _, group in sorted(by_id.items())]
        return answers if packet.instruction in (packets.SYNC_READ, packets.PING) else []

    def _answer(self, devices: Sequence[Device], packet: Packet) -> bytes:
        """Devices that share an id talk at once, a little out of step, and a low bit wins on the wire."""
        sent = []
        for device in devices:
            error, data = self._carry_out(device, packet)
            sent.append(self._protocol.encode(self._protocol.status(device["id"], device.error_byte(error), data)))
        return reduce(lambda a, b: bytes(x & y for x, y in zip(a, b"\xff" + b, strict=False)), sent)

    def _carry_out(self, device: Device, packet: Packet) -> tuple[int, bytes]:
        data, span, width = packet.parameters, self._protocol.span, self._protocol.width
        match packet.instruction:
            case packets.PING:
                return 0, device.identity()
            case packets.READ if len(data) == span.size:
                return device.read(*span.unpack(data))
            case packets.WRITE if len(data) > width:
                return device.write(int.from_bytes(data[:width], "little"), data[width:]), b""
            case packets.REBOOT:
                device.reboot()
                return 0, b""
        return INSTRUCTION_ERROR, b""
