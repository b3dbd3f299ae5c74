"""One session with the servos of a bus map, in SI units, for any family. `drive`, `calibrate` and `record` use it."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from itertools import cycle
from typing import Self

import numpy as np
import numpy.typing as npt

from sim2real.deploy.hardware import guard, safety
from sim2real.deploy.hardware.bus import ATTEMPTS, MISSING, Bus
from sim2real.deploy.hardware.busmap import BusMap
from sim2real.deploy.hardware.dynamixel import WATCHDOG_TRIPPED
from sim2real.deploy.hardware.pace import Pace
from sim2real.deploy.hardware.port import NoAnswer, Port, PortLost
from sim2real.deploy.hardware.safety import SafetyStop
from sim2real.deploy.hardware.table import RADIANS_PER_COUNT, VOLTAGE_UNIT, Values
from sim2real.errors import InputError

WATCHDOG = 10  # [20 ms] of silence after which a servo that has a watchdog stops
HEALTH_PERIOD = 0.07  # [s] at least between two of the slower reads
HEALTH_FAILURES = 5
LONGEST_STEP = 0.1  # [s] of strain that one reading may stand for
_RESTARTED = "The torque went off by itself at {}, as after a loss of power. Check its cable."


@dataclass(frozen=True)
class State:
    counts: np.ndarray  # as the servos give them
    position: np.ndarray  # [rad]
    velocity: np.ndarray  # [rad/s]


@dataclass(frozen=True)
class Health:
    """Each servo's newest figures. Current and PWM are positive towards a rising angle."""

    current: np.ndarray | None  # [A]; None unless every servo senses it
    pwm: np.ndarray  # as a share of full duty
    voltage: np.ndarray  # [V]
    temperature: np.ndarray  # [degrees Celsius]


class ServoBus:
    """The joints of `bus_map`, in its order. Making one checks that they answer, and writes nothing.

    Any call may raise `PortLost`. While the torque is on, call `read` and `write_targets` in every tick: they watch
    for faults, and raise `SafetyStop`.

    Attributes:
        family: Says what the servos can do.
        models, settings: Each servo's model, and its stored settings.
        passengers: What `read` last got from each other device that it asks along with the servos, by id.
        battery: Has the mean voltage of the last seconds.
    """

    def __init__(self, bus: Bus, bus_map: BusMap) -> None:
        self.bus, self.map, self.family, self._ids = bus, bus_map, bus_map.table, bus_map.ids
        self.models = [self.family.model(number) for number in self._model_numbers()]
        self.settings = bus.read(self._ids, list(self.family.stored), ATTEMPTS)
        self.passengers: dict[int, bytes] = {}
        self.battery = safety.BatteryWatch(bus_map)
        self._heat, self._stall = safety.HeatWatch(bus_map, self.settings), safety.StallWatch(bus_map, self.settings)
        self._health_link = safety.LinkWatch(bus_map, HEALTH_FAILURES)
        self._speed_unit = self.family.speed_unit(self.settings) * bus_map.directions
        units = [model.current_unit for model in self.models]
        self._current_unit = np.array(units) * bus_map.directions if all(units) else None
        self._state, self._span = self.family.state, self.family.span(self.family.state)
        self._groups = cycle(self.family.health)
        self._clock = Pace(HEALTH_PERIOD)
        self._read_at = self._checked_at = 0.0  # [s]
        self._guard: guard.Guard | None = None
        self._written: dict[str, np.ndarray] = {}  # what a servo that restarts would forget
        self._values: dict[str, np.ndarray] = {}
        for names in (self.family.state, *self.family.health):
            self._values |= bus.read(self._ids, names, ATTEMPTS)

    @classmethod
    @contextmanager
    def open(cls, port: str, bus_map: BusMap) -> Iterator[Self]:
        """On the way out it turns off a torque that was left on."""
        with Port(port, bus_map.baud_rate, bus_map.timeout) as opened:
            servos = cls(Bus(opened, bus_map.table), bus_map)
            try:
                yield servos
            finally:
                if servos.engaged:
                    with suppress(PortLost):
                        servos.release()

    @property
    def engaged(self) -> bool:
        """Whether this session has turned the torque on, or begun to."""
        return self._guard is not None

    @property
    def stiff(self) -> np.ndarray:
        """Which servos had their torque on when that was last read."""
        return self._values["torque_enable"] != 0

    @property
    def lost_reads(self) -> int:
        """Of the slower ones."""
        return self._health_link.lost

    @property
    def left_on(self) -> str:
        """What becomes of a servo that `release` did not reach."""
        if self.family.has_watchdog:
            return "A servo that hears nothing is stopped by its watchdog, but stays stiff. Switch the power off."
        return "These servos have no watchdog, and keep pushing towards their last target. Switch the power off."

    @property
    def voltage(self) -> float:
        """The mean of the servos' newest readings [V]."""
        return float(self._values["present_input_voltage"].mean()) * VOLTAGE_UNIT

    @property
    def health(self) -> Health:
        duty, current = self.family.effort(self._values)
        amps = None if self._current_unit is None else current * self._current_unit
        volts, degrees = self._values["present_input_voltage"] * VOLTAGE_UNIT, self._values["present_temperature"]
        return Health(amps, duty * self.map.directions, volts, degrees.astype(float))

    def read_supply_too(self) -> None:
        """From now on `read` gets the voltage and the temperature as well, which may make its answers longer."""
        self._state = (*self.family.state, "present_input_voltage", "present_temperature")
        self._span = self.family.span(self._state)

    def read(self, attempts: int = 1) -> State:
        """Or `NoAnswer`."""
        blocks = self.bus.read_blocks([*self.passengers, *self._ids], *self._span, attempts)
        self.passengers.update(zip(list(self.passengers), blocks, strict=False))
        self._values |= (values := self.bus.decode(blocks[len(self.passengers) :], self._state))
        counts = values["present_position"]
        state = State(counts, self.map.angles(counts), values["present_velocity"] * self._speed_unit)
        before, self._read_at = self._read_at, self._clock.elapsed
        if self.engaged:
            self._judge(values)
            self._stall.update(self.family.effort(values)[0], state.velocity, min(self._read_at - before, LONGEST_STEP))
        return state

    def write_targets(self, targets: np.ndarray) -> np.ndarray:
        """Send the targets [rad], and return them as they were sent: in whole counts, within each servo's travel.

        The slower checks follow, where they delay nothing.
        """
        if self._guard is None:
            raise RuntimeError("A goal can turn a servo's torque on, so `engage` must come first.")
        counts = self.map.counts(targets).clip(self.settings["min_position_limit"], self.settings["max_position_limit"])
        self._beat()
        self.bus.write(self._ids, "goal_position", counts)
        if (now := self._clock.elapsed) >= self._checked_at + HEALTH_PERIOD:
            self._checked_at = now
            try:
                self._judge(self.bus.read(self._ids, next(self._groups)))
                self._health_link.update(None)
            except NoAnswer as failure:
                self._health_link.update(failure)
        return self.map.directions * (counts - self.map.zeros) * RADIANS_PER_COUNT

    def limit_effort(self, share: float) -> None:
        """Cap the PWM at a share, from 0 to 1, of each servo's stored limit."""
        self._set("goal_pwm", np.rint(share * self.settings["pwm_limit"]).astype(int))

    def check_health(self) -> None:
        """All of the slower checks at once."""
        for names in (self.family.state, *self.family.health):
            self._judge(self.bus.read(self._ids, names, ATTEMPTS))

    def check_reach(self, angles: np.ndarray, pose: str) -> None:
        """A servo never crosses the end of its count: it would go the long way round."""
        counts = self.map.counts(angles)
        outside = (counts < self.settings["min_position_limit"]) | (counts > self.settings["max_position_limit"])
        if odd := self.map.where(outside):
            raise InputError(
                f"{pose} is beyond the servo's travel at {odd}. Check the joint's zero in the bus map and the "
                "servo's position limits, or remount its horn."
            )

    def engage(self, gains: npt.ArrayLike, effort: float = 1.0) -> np.ndarray:
        """Turn the torque on where the joints are, with that `limit_effort`, and return their angles [rad].

        A servo may count its position anew when its torque goes on. So it gets no PWM until that has been read again.
        """
        stiff = self.bus.read(self._ids, ["torque_enable"], ATTEMPTS)["torque_enable"] != 0
        if self._guard is None:
            patience = None if self.family.has_watchdog else guard.PATIENCE + 2 * ATTEMPTS * self.map.timeout
            limp, powerless = (self.bus.packet(self._ids, name, 0) for name in ("torque_enable", "goal_pwm"))
            self._guard = guard.Guard(self.bus.port.fileno(), limp, patience, disarm=powerless)
        for name, values in self.family.as_simulated(self.settings).items():
            self._set(name, values)
        self._set("position_p_gain", gains)
        self._set("goal_pwm", self.settings["pwm_limit"] * stiff)
        self._hold(self._counts())
        if self.family.has_watchdog:
            self._set("bus_watchdog", WATCHDOG)
        self._set("torque_enable", 1)
        counts = self._counts()
        if jumped := self.map.where(self.map.counts(self.map.angles(counts)) != counts):
            raise SafetyStop(
                f"The position of {jumped} jumped by a turn when the torque went on, so the servo would go the long "
                "way round. Clear its homing_offset or remount its horn, and run `sim2real calibrate`."
            )
        angles = self._hold(counts)
        self.limit_effort(effort)
        return angles

    def release(self) -> list[int]:
        """Turn the torque off, and return the servos that did not confirm it; see `left_on`."""
        was_engaged, self._written = self.engaged, {}
        try:
            unconfirmed = self.bus.set(self._ids, "torque_enable", 0)
            limp = ~np.isin(self._ids, unconfirmed)
            if ids := np.array(self._ids)[limp].tolist():
                if self.family.has_watchdog:
                    self.bus.write(ids, "bus_watchdog", 0)
                if was_engaged:
                    self.bus.write(ids, "goal_pwm", self.settings["pwm_limit"][limp])
        finally:
            if self._guard:
                self._guard.dismiss()
            self._guard = None
        return unconfirmed

    def _model_numbers(self) -> list[int]:
        found, failures = {}, []
        for device in self._ids:
            try:
                found[device] = self.bus.model_number(device)
            except NoAnswer as failure:
                failures.append(failure)
        if not found:
            raise InputError(
                f"No {self.family.name.title()} servo answers on {self.bus.port.name} at {self.map.baud_rate} baud. "
                "Check the power and the cable. `sim2real doctor` finds what is on the bus."
            )
        if silent := [failure.device for failure in failures if failure.problem == MISSING]:
            raise InputError(f"No answer from {self.map.describe(*silent)}. Check its cable, id and baud rate.")
        if failures:
            garbled = self.map.describe(*(failure.device for failure in failures))
            raise InputError(f"The answers of {garbled} are garbled. Check that no second servo has that id.")
        for device, number in found.items():
            if number not in self.map.model_numbers:
                raise InputError(
                    f"The servo of {self.map.describe(device)} is model {number}, and the bus map has "
                    f"{self.map.model_numbers}. Fit that servo, or change model_numbers."
                )
        return list(found.values())

    def _judge(self, values: Values) -> None:
        self._values |= values
        if "hardware_error_status" in values:
            safety.check_hardware_errors(self.map, values["hardware_error_status"], self.settings["shutdown"])
        if "present_input_voltage" in values:
            self.battery.update(self.voltage)
            self._heat.update(values["present_temperature"])
        if self.engaged and "bus_watchdog" in values:
            if stopped := self.map.where(values["bus_watchdog"] == WATCHDOG_TRIPPED):
                raise SafetyStop(f"The bus watchdog stopped {stopped}: this computer stalled. Close other programs.")
            return
        for name in values.keys() & self._written.keys():
            if restarted := self.map.where(values[name] != self._written[name]):
                self._beat()  # It may have been the guard.
                raise SafetyStop(_RESTARTED.format(restarted))

    def _counts(self) -> np.ndarray:
        return self.bus.read(self._ids, ["present_position"], ATTEMPTS)["present_position"]

    def _hold(self, counts: np.ndarray) -> np.ndarray:
        self.check_reach(angles := self.map.angles(counts), "The present pose")
        self._set("goal_position", self.map.counts(angles))
        return angles

    def _beat(self) -> None:
        if self._guard and not self._guard.beat():
            raise SafetyStop("The guard turned the torque off: this computer stalled. Close other programs.")

    def _set(self, name: str, values: npt.ArrayLike) -> None:
        self._beat()
        if unconfirmed := self.bus.set(self._ids, name, values):
            raise SafetyStop(f"Could not set {name} at {self.map.describe(*unconfirmed)}. Check its cable.")
        self._written[name] = np.broadcast_to(values, len(self._ids))
