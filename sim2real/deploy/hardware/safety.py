"""What makes a running robot stop. Each watch takes one tick's facts, and raises `SafetyStop`."""

from collections import Counter, deque

import numpy as np

from sim2real.deploy.hardware.bus import NoAnswer
from sim2real.deploy.hardware.busmap import BusMap
from sim2real.deploy.hardware.table import HARDWARE_ERRORS, INPUT_VOLTAGE

FROZEN_TICKS = 25  # A live gyro's noise changes its bytes in nearly every tick.
NOT_FINITE_TICKS = 25
MAX_FAILURES = 10  # among the last `FAILURE_WINDOW` requests of one kind
FAILURE_WINDOW = 50
BATTERY_WINDOW = 8  # readings to average, so that the sag of one stride is not an empty battery


class SafetyStop(Exception):
    """The robot must not go on. The message names the cause and the remedy."""


class Streak:
    """Stops when something has been so for `limit` ticks in a row."""

    def __init__(self, limit: int, message: str) -> None:
        self._limit, self._message = limit, message
        self.length = 0

    def update(self, so: bool) -> None:
        self.length = self.length + 1 if so else 0
        if self.length >= self._limit:
            raise SafetyStop(self._message)


class LinkWatch:
    """Rides out a lost answer, and stops when too many are lost."""

    def __init__(self, bus_map: BusMap, limit: int = MAX_FAILURES) -> None:
        self._map, self._limit = bus_map, limit
        self._recent: deque[tuple[int, str] | None] = deque(maxlen=FAILURE_WINDOW)
        self.lost = 0

    def update(self, failure: NoAnswer | None) -> None:
        self._recent.append((failure.device, failure.problem) if failure else None)
        if failure is None:
            return
        self.lost += 1
        failures = Counter(filter(None, self._recent))
        if failures.total() >= self._limit:
            (device, problem), _ = failures.most_common(1)[0]
            raise SafetyStop(
                f"{failures.total()} of the last {len(self._recent)} reads failed, most often because the answer of "
                f"{self._map.describe(device)} was {problem}. Check its cable and its power."
            )


class BatteryWatch:
    def __init__(self, bus_map: BusMap) -> None:
        self._map = bus_map
        self._recent: deque[float] = deque(maxlen=BATTERY_WINDOW)

    @property
    def mean(self) -> float:
        return round(sum(self._recent) / len(self._recent), 6)

    def update(self, voltage: float) -> None:
        self._recent.append(voltage)
        low, high = self._map.min_voltage, self._map.max_voltage
        if self.mean < low:
            raise SafetyStop(f"The battery is at {self.mean:.2f} V, under the limit of {low:g} V. Charge it.")
        if self.mean > high:
            raise SafetyStop(f"The bus is at {self.mean:.2f} V, over the limit of {high:g} V. Check the supply.")


def check_temperatures(bus_map: BusMap, temperatures: np.ndarray) -> None:
    hottest = int(np.argmax(temperatures))
    if temperatures[hottest] >= bus_map.max_temperature:
        raise SafetyStop(
            f"The servo of {bus_map.describe(bus_map.ids[hottest])} is at {temperatures[hottest]} degrees C, and the "
            f"limit is {bus_map.max_temperature:g}. Let it cool."
        )


def check_hardware_errors(bus_map: BusMap, errors: np.ndarray, shutdown: np.ndarray) -> None:
    """A charged 2S battery is over the XL330's highest voltage limit, so that flag counts only where it cuts torque."""
    for device, error in zip(bus_map.ids, errors & (shutdown | ~INPUT_VOLTAGE), strict=True):
        if error:
            causes = ", ".join(name for bit, name in HARDWARE_ERRORS.items() if error & bit) or f"code {error}"
            remedy = (
                "Check the supply and its shutdown register" if error & INPUT_VOLTAGE else "Let it rest and free it"
            )
            raise SafetyStop(
                f"The servo of {bus_map.describe(device)} reports a hardware error: {causes}. {remedy}, then switch "
                "the power off and on."
            )
