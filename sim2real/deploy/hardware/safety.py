"""What makes a running robot stop. Each watch takes one tick's facts, and raises `SafetyStop`."""

from collections import Counter, deque
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

from sim2real.deploy.hardware.busmap import BusMap
from sim2real.deploy.hardware.port import NoAnswer, PortLost
from sim2real.deploy.hardware.table import INPUT_VOLTAGE, Values
from sim2real.errors import InputError

STOPPED = 1  # the exit code of a safety stop
FROZEN_TICKS = 25  # A live gyro's noise changes its bytes in nearly every tick.
NOT_FINITE_TICKS = 25
MAX_FAILURES = 10  # among the last `FAILURE_WINDOW` requests of one kind
FAILURE_WINDOW = 50
BATTERY_WINDOW = 8  # readings to average, so that the sag of one stride is not an empty battery
HEAT_MARGIN = 5  # [degrees Celsius] under a servo's own limit
STALL_SPEED = 0.5  # [rad/s]
FREE_SPEED = 2.0  # [rad/s] at which a joint has shown that nothing blocks it
STALL_TIME = 1.0  # [s]


class SafetyStop(Exception):
    """The robot must not go on. The message names the cause and the remedy."""


class Hot(SafetyStop):
    """Raised once. The servos are still under control, and may lower their load."""


def explain(error: Exception, bus_map: BusMap) -> str:
    if isinstance(error, NoAnswer):
        return f"The answer of {bus_map.describe(error.device)} was {error.problem}. Check its cable and its power."
    return str(error)


@contextmanager
def before_torque(bus_map: BusMap) -> Iterator[None]:
    """Until the robot moves, a fault is bad input."""
    try:
        yield
    except (SafetyStop, PortLost, NoAnswer) as error:
        raise InputError(explain(error, bus_map)) from None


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
        self._recent: deque[tuple[int | None, str] | None] = deque(maxlen=FAILURE_WINDOW)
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


class HeatWatch:
    """Stops at the map's limit, or sooner if a servo's own is nearly as low."""

    def __init__(self, bus_map: BusMap, settings: Values) -> None:
        self._map, self._told = bus_map, False
        self._limits = np.minimum(bus_map.max_temperature, settings["temperature_limit"] - HEAT_MARGIN)

    def update(self, temperatures: np.ndarray) -> None:
        worst = int(np.argmax(temperatures - self._limits))
        if temperatures[worst] >= self._limits[worst] and not self._told:
            self._told = True
            raise Hot(
                f"The servo of {self._map.describe(self._map.ids[worst])} is at {temperatures[worst]:g} degrees C, and "
                f"the limit is {self._limits[worst]:g}. Let it cool."
            )


class StallWatch:
    """Stops when a servo pushes hard and hardly moves, well before it would protect itself.

    Time without strain is taken off again, so that neither a policy that jitters against a stop nor noise hides it.
    """

    def __init__(self, bus_map: BusMap, settings: Values) -> None:
        self._map = bus_map
        self._own_duty, own_time = bus_map.table.overload(settings)
        self._duty = bus_map.stall_duty or bus_map.table.stall_duty
        self._limits = np.minimum(STALL_TIME, own_time / 2 + np.zeros(len(bus_map.ids)))
        self._strain = np.zeros(len(bus_map.ids))  # [s]

    def update(self, duty: np.ndarray, speed: np.ndarray, dt: float) -> None:
        effort = np.abs(duty)
        strained = (effort >= self._duty) & (np.abs(speed) < STALL_SPEED) | (effort >= self._own_duty)
        free = np.abs(speed) > FREE_SPEED
        self._strain = np.where(strained, self._strain + dt, np.where(free, 0.0, (self._strain - dt).clip(min=0.0)))
        if (over := self._strain > self._limits).any():
            worst = int(over.argmax())
            raise SafetyStop(
                f"The servo of {self._map.describe(self._map.ids[worst])} is stalled: it has pushed at "
                f"{effort[worst]:.0%} of full PWM for {self._limits[worst]:g} s. Free the joint, and check its zero."
            )


def check_hardware_errors(bus_map: BusMap, errors: np.ndarray, shutdown: np.ndarray) -> None:
    """A charged 2S battery is over the XL330's highest voltage limit, so that flag counts only where it cuts torque."""
    errors = errors & (shutdown | ~INPUT_VOLTAGE)
    if errors.any():
        slot = int(errors.nonzero()[0][0])
        error = int(errors[slot])
        causes = ", ".join(name for bit, name in bus_map.table.errors.items() if error & bit) or f"code {error}"
        remedy = "Check the supply and its shutdown register" if error & INPUT_VOLTAGE else "Let it rest and free it"
        raise SafetyStop(
            f"The servo of {bus_map.describe(bus_map.ids[slot])} reports a hardware error: {causes}. {remedy}, then "
            "switch the power off and on."
        )
