"""A robot on the bus, behind the two calls that a simulated one has: read the sensors, and write the targets."""

from dataclasses import dataclass
from itertools import cycle

import numpy as np
import numpy.typing as npt

from sim2real.deploy.hardware import imu, safety
from sim2real.deploy.hardware.bus import ATTEMPTS, Bus, NoAnswer
from sim2real.deploy.hardware.busmap import BusMap
from sim2real.deploy.hardware.pace import Pace
from sim2real.deploy.hardware.safety import SafetyStop
from sim2real.deploy.hardware.table import POSITION_MODE, REGISTERS, SPEED_UNIT, VOLTAGE_UNIT, WATCHDOG_TRIPPED
from sim2real.errors import InputError
from sim2real.interface import Readings

WATCHDOG = 10  # [20 ms] of silence after which a servo stops
HEALTH_PERIOD = 4  # [ticks] between two of the three slower reads
HEALTH_FAILURES = 5
IMU_SAMPLES = 25  # good ones in a row, before it is trusted
IMU_PATIENCE = 150  # [ticks]
IMU_PERIOD = 0.02  # [s]
NO_ESTIMATE = "without an estimate of its orientation"
UNMODELLED = (  # The simulated servo has none of these.
    *("position_i_gain", "position_d_gain", "feedforward_1st_gain", "feedforward_2nd_gain"),
    *("profile_acceleration", "profile_velocity"),
)


@dataclass(frozen=True)
class Sample:
    """One read of the bus, before any calibration."""

    gyro_s: np.ndarray  # in the sensor's frame [rad/s]
    gravity_s: np.ndarray
    position: np.ndarray  # [counts]
    velocity: np.ndarray  # [counts]


class BusRobot:
    """The joints of `bus_map`, in its order. Making one checks the devices and writes nothing.

    Attributes:
        eeprom: The servos' stored settings.
        battery: Has the mean voltage of the last seconds.
    """

    def __init__(self, bus: Bus, bus_map: BusMap) -> None:
        self._bus, self.map, self._ids = bus, bus_map, bus_map.ids
        self._mounting = np.array(bus_map.imu_mounting)
        self._check_devices()
        names = ["operating_mode", "min_position_limit", "max_position_limit", "shutdown", *bus_map.eeprom]
        self.eeprom = bus.read(self._ids, names, ATTEMPTS)

        self.battery = safety.BatteryWatch(bus_map)
        self._voltage = 0.0
        self._link, self._health_link = safety.LinkWatch(bus_map), safety.LinkWatch(bus_map, HEALTH_FAILURES)
        self._frozen = safety.Streak(
            safety.FROZEN_TICKS, "The IMU keeps sending the same sample. Switch the power off and on."
        )
        self._imu_block = b""
        self._reads = 0
        self._health = cycle((self._check_servos, self._check_supply, self._check_watchdog))

    @property
    def lost_reads(self) -> int:
        return self._link.lost + self._health_link.lost

    def sample(self) -> Sample:
        """Or `NoAnswer`."""
        own, *blocks = self._bus.read_blocks([self.map.imu_id, *self._ids], imu.ADDRESS, imu.BLOCK.size)
        if (estimate := imu.decode(own)) is None:
            raise NoAnswer(self.map.imu_id, NO_ESTIMATE)
        self._frozen.update(own == self._imu_block)
        self._imu_block = own
        registers = REGISTERS["present_position"], REGISTERS["present_velocity"]
        return Sample(*estimate, *(np.array([r.decode(block, imu.ADDRESS) for block in blocks]) for r in registers))

    def settled_samples(self) -> list[Sample]:
        """Half a second of samples, once the IMU has an estimate. The link may lose some in between."""
        samples: list[Sample] = []
        pace = Pace(IMU_PERIOD)
        while len(samples) < IMU_SAMPLES:
            if pace.ticks >= IMU_PATIENCE:
                raise InputError(
                    f"The IMU has no estimate of its orientation after {IMU_PATIENCE * IMU_PERIOD:g} s. "
                    "Keep the robot still, and switch its power off and on."
                )
            try:
                samples.append(self.sample())
                self._link.update(None)
            except NoAnswer as failure:
                if failure.problem == NO_ESTIMATE:
                    samples.clear()
                else:
                    self._link.update(failure)
            pace.wait()
        return samples

    def readings(self, sample: Sample) -> Readings:
        """For a batch of one robot."""
        gyro_b, gravity_b = self._mounting @ sample.gyro_s, self._mounting @ sample.gravity_s
        speeds = self.map.directions * sample.velocity * SPEED_UNIT
        values = gyro_b, gravity_b, self.map.angles(sample.position), speeds, [self._voltage]
        return Readings(*(np.array([value], np.float32) for value in values))

    def read(self) -> Readings | None:
        """This tick's readings; None if they were lost."""
        try:
            readings = self.readings(self.sample())
        except NoAnswer as failure:
            self._link.update(failure)
            return None
        self._link.update(None)
        self._reads += 1
        return readings

    def write(self, targets: np.ndarray) -> None:
        """Send the targets [rad]. The slower checks follow, where they delay nothing."""
        limits = self.eeprom["min_position_limit"], self.eeprom["max_position_limit"]
        self._bus.write(self._ids, "goal_position", self.map.counts(targets).clip(*limits))
        if self._reads >= HEALTH_PERIOD:
            self._reads = 0
            try:
                next(self._health)()
                self._health_link.update(None)
            except NoAnswer as failure:
                self._health_link.update(failure)

    def check_fit_to_run(self) -> None:
        if odd := self._where(self.eeprom["operating_mode"] != POSITION_MODE):
            raise InputError(f"Not in position mode: {odd}. Set Operating Mode to {POSITION_MODE}.")
        self._check_supply(ATTEMPTS)
        errors = self._bus.read(self._ids, ["hardware_error_status"], ATTEMPTS)["hardware_error_status"]
        safety.check_hardware_errors(self.map, errors, self.eeprom["shutdown"])

    def check_reach(self, angles: np.ndarray, pose: str) -> None:
        """A servo never crosses the end of its count: it would go the long way round."""
        counts = self.map.counts(angles)
        outside = (counts < self.eeprom["min_position_limit"]) | (counts > self.eeprom["max_position_limit"])
        if odd := self._where(outside):
            raise InputError(
                f"{pose} is beyond the servo's travel at {odd}. Check the joint's zero in the bus map and the "
                "servo's position limits, or remount its horn."
            )

    def engage(self, gains: npt.ArrayLike) -> np.ndarray:
        """Turn the torque on where the joints are, and return their angles [rad]."""
        self._set("bus_watchdog", 0)  # Clears one that has tripped, which would refuse every goal.
        for name in UNMODELLED:
            self._set(name, 0)
        self._set("position_p_gain", gains)
        angles = self.map.angles(self._bus.read(self._ids, ["present_position"], ATTEMPTS)["present_position"])
        self.check_reach(angles, "The present pose")
        self._set("goal_position", self.map.counts(angles))
        self._set("bus_watchdog", WATCHDOG)
        self._set("torque_enable", 1)
        return angles

    def release(self) -> list[int]:
        """Turn the torque off, and return the servos that did not confirm it. Those keep their watchdog."""
        unconfirmed = self._bus.set(self._ids, "torque_enable", 0)
        if limp := [device for device in self._ids if device not in unconfirmed]:
            self._bus.write(limp, "bus_watchdog", 0)
        return unconfirmed

    def _check_devices(self) -> None:
        models = {device: self._bus.ping(device) for device in self._ids}
        if all(model is None for model in models.values()):
            raise InputError(
                f"No servo answers on {self._bus.name} at {self.map.baud_rate} baud. "
                "Check the power, the cable and the bus map's baud_rate."
            )
        if silent := [device for device, model in models.items() if model is None]:
            raise InputError(f"No answer from {self.map.describe(*silent)}. Check its cable, id and baud rate.")
        for device, model in models.items():
            if model not in self.map.model_numbers:
                raise InputError(
                    f"The servo of {self.map.describe(device)} is model {model}, and the bus map has "
                    f"{self.map.model_numbers}. Fit that servo, or change model_numbers."
                )
        try:
            self._bus.read_blocks([self.map.imu_id], imu.ADDRESS, imu.BLOCK.size, ATTEMPTS)
        except NoAnswer:
            raise InputError(f"No answer from {self.map.describe(self.map.imu_id)}. Check its cable and id.") from None

    def _check_supply(self, attempts: int = 1) -> None:
        values = self._bus.read(self._ids, ["present_input_voltage", "present_temperature"], attempts)
        self._voltage = float(np.mean(values["present_input_voltage"])) * VOLTAGE_UNIT
        self.battery.update(self._voltage)
        safety.check_temperatures(self.map, values["present_temperature"])

    def _check_servos(self) -> None:
        values = self._bus.read(self._ids, ["torque_enable", "hardware_error_status"])
        safety.check_hardware_errors(self.map, values["hardware_error_status"], self.eeprom["shutdown"])
        if limp := self._where(values["torque_enable"] == 0):
            raise SafetyStop(f"The torque went off by itself at {limp}, as after a loss of power. Check its cable.")

    def _check_watchdog(self) -> None:
        if stopped := self._where(self._bus.read(self._ids, ["bus_watchdog"])["bus_watchdog"] == WATCHDOG_TRIPPED):
            raise SafetyStop(f"The bus watchdog stopped {stopped}: this computer stalled. Close other programs.")

    def _set(self, name: str, values: npt.ArrayLike) -> None:
        if unconfirmed := self._bus.set(self._ids, name, values):
            raise SafetyStop(f"Could not set {name} at {self.map.describe(*unconfirmed)}. Check its cable.")

    def _where(self, mask: np.ndarray) -> str:
        return self.map.describe(*np.array(self._ids)[mask].tolist())
