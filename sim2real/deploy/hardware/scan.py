"""Finds what is on a bus, by reading alone."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from sim2real.deploy.hardware.bus import CORRUPT, Bus
from sim2real.deploy.hardware.busmap import FAMILIES, BusMap, Joint
from sim2real.deploy.hardware.pace import Pace
from sim2real.deploy.hardware.packets import PING, Packet
from sim2real.deploy.hardware.port import NoAnswer, Port
from sim2real.deploy.hardware.table import COUNTS_PER_TURN, Family

TIMEOUT = 0.03  # for an answer [s]
BLOCK = 32  # ids that are pinged before it waits for any of them
PING_BITS = 240  # of a ping and its answer
RETURN_DELAY = 0.0006  # the longest that a servo can be set to wait before it answers [s]
USUAL_RATES = (1_000_000, 57_600)  # a Feetech servo's at the factory, and a Dynamixel's


@dataclass
class Found:
    """The devices that answer in one protocol at one baud rate.

    Attributes:
        models: Each one's model number, by id.
        garbled: Ids whose every answer was spoilt, as when two devices share one.
    """

    family: Family
    baud_rate: int
    models: dict[int, int] = field(default_factory=dict)
    garbled: list[int] = field(default_factory=list)

    @property
    def servos(self) -> list[int]:
        """The ids of the models that the family lists."""
        return [device for device, number in self.models.items() if number in self.family.models]

    def bus_map(self) -> BusMap:
        """Enough of one to open a session with these servos. Their joints are unknown, and it sets no limits."""
        numbers = sorted({self.models[device] for device in self.servos})
        return BusMap(
            family=self.family.name,
            baud_rate=self.baud_rate,
            timeout=TIMEOUT + len(self.servos) * RETURN_DELAY,
            servo=self.family.models[numbers[0]].names[0],
            model_numbers=numbers,
            position_gain=0,
            eeprom={},
            min_voltage=0.0,
            max_voltage=math.inf,
            max_temperature=math.inf,
            max_twist=[],
            imu_id=None,
            imu_mounting=[],
            joints={f"servo {device}": Joint(device, COUNTS_PER_TURN // 2, 1, "") for device in self.servos},
        )


def scan(port: str, expected: BusMap | None = None) -> Iterator[Found]:
    """Each family and baud rate at which something answers, beginning with the likeliest. All of it takes a while."""
    for family, baud_rate in _settings(expected):
        if found := look(port, family, baud_rate):
            yield found


def look(port: str, family: Family, baud_rate: int, ids: Sequence[int] | None = None) -> Found | None:
    """What answers among `ids`, which are by default all."""
    found = Found(family, baud_rate)
    with Port(port, baud_rate, TIMEOUT) as opened:
        bus = Bus(opened, family)
        for device in _candidates(opened, family) if ids is None else ids:
            try:
                found.models[device] = bus.model_number(device)
            except NoAnswer as failure:
                found.garbled += [device] * (failure.problem == CORRUPT)
    return found if found.models or found.garbled else None


def _settings(expected: BusMap | None) -> list[tuple[Family, int]]:
    first = (expected.table, expected.baud_rate) if expected else None
    every = [(family, rate) for family in FAMILIES.values() for rate in family.baud_rates]
    return sorted(every, key=lambda setting: (setting != first, setting[1] not in USUAL_RATES, -setting[1]))


def _candidates(port: Port, family: Family) -> Iterator[int]:
    """Waiting out each silent id would take minutes, so a block of them is pinged in a row, and halved if heard."""
    ids = range(family.max_id + 1)
    blocks = [ids[start : start + BLOCK] for start in range(0, len(ids), BLOCK)]
    while blocks:
        block = blocks.pop(0)
        for device in block:
            port.send(family.protocol.encode(Packet(device, PING)), forget=device == block[0])
            Pace(PING_BITS / port.baud_rate + RETURN_DELAY).wait()
        if not port.receive(1):
            continue
        if len(block) == 1:
            yield block[0]
        else:
            port.receive(1 << 12)  # The rest of the answers must not be taken for the next block's.
            blocks[:0] = block[: len(block) // 2], block[len(block) // 2 :]
