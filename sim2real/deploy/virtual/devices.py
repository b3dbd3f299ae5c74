"""The memory of each device on the virtual bus, and the rules by which its firmware guards it."""

from collections.abc import Mapping

import mujoco
import numpy as np

from sim2real.deploy.hardware import imu, table
from sim2real.deploy.hardware.table import REGISTERS
from sim2real.deploy.virtual.packets import ACCESS_ERROR, LENGTH_ERROR, LIMIT_ERROR, RANGE_ERROR

TABLE_SIZE = max(register.end for register in REGISTERS.values())
ROOM_TEMPERATURE = 25  # [degrees Celsius]
_BY_ADDRESS = {register.address: name for name, register in REGISTERS.items()}


class Device:
    """Memory that can only be read. `read` and `write` return a status packet's error number, 0 for none."""

    def __init__(self) -> None:
        self.memory = bytearray(TABLE_SIZE)

    def __getitem__(self, name: str) -> int:
        return REGISTERS[name].decode(self.memory)

    def __setitem__(self, name: str, value: int) -> None:
        """As the firmware sets it: with no checks."""
        register = REGISTERS[name]
        self.memory[register.address : register.end] = register.encode(value)

    def read(self, address: int, size: int) -> tuple[int, bytes]:
        if address + size > TABLE_SIZE:
            return ACCESS_ERROR, b""
        return 0, bytes(self.memory[address : address + size])

    def write(self, address: int, data: bytes) -> int:
        return ACCESS_ERROR

    def reboot(self) -> None:
        pass


class Imu(Device):
    """The IMU board. `mounting` turns its vectors into the trunk's frame."""

    def __init__(self, mounting: np.ndarray) -> None:
        super().__init__()
        self._mounting = mounting
        self._rng = np.random.default_rng(0)

    def sense(self, gyro_b: np.ndarray, gravity_b: np.ndarray, heading: float, estimating: bool) -> None:
        """The gyro has a count of noise, as a real one has at rest."""
        counts = np.rint(gyro_b @ self._mounting / imu.GYRO_UNIT) + self._rng.integers(-1, 2, 3)
        trunk, level, sensor = np.zeros(4), np.zeros(4), np.zeros(4)
        mujoco.mju_quatZ2Vec(level, -gravity_b.astype(float))
        mujoco.mju_mulQuat(trunk, np.array([np.cos(heading / 2), 0, 0, np.sin(heading / 2)]), level * (1, -1, -1, -1))
        mujoco.mju_mat2Quat(sensor, self._mounting.ravel())
        mujoco.mju_mulQuat(sensor, trunk, sensor.copy())
        vector = sensor[1:] * np.copysign(1, sensor[0]) if estimating else np.zeros(3)
        imu.BLOCK.pack_into(self.memory, imu.ADDRESS, *counts.clip(-32768, 32767).astype(int), *vector)


class Servo(Device):
    """An XL330 in position mode.

    Args:
        eeprom: What differs from the factory's settings.
    """

    def __init__(self, eeprom: Mapping[str, int]) -> None:
        super().__init__()
        for name, register in REGISTERS.items():
            self[name] = eeprom.get(name, register.initial)
        self["present_temperature"] = ROOM_TEMPERATURE
        self._silence = 0.0  # [s]

    @property
    def obeys(self) -> bool:
        """Whether it would follow a new goal."""
        return bool(self["torque_enable"]) and self["bus_watchdog"] != table.WATCHDOG_TRIPPED

    def write(self, address: int, data: bytes) -> int:
        """All of it or nothing."""
        values: dict[str, int] = {}
        at = address
        while at < address + len(data):
            if at not in _BY_ADDRESS:
                return ACCESS_ERROR
            register = REGISTERS[name := _BY_ADDRESS[at]]
            if register.end > address + len(data):
                return LENGTH_ERROR
            values[name] = register.decode(data, address)
            if error := self._refusal(name, values[name]):
                return error
            at = register.end
        for name, value in values.items():
            self[name] = value
        self._protect()
        return 0

    def reboot(self) -> None:
        for name, register in REGISTERS.items():
            if table.FIRST_RAM_ADDRESS <= register.address < REGISTERS["goal_position"].address:
                self[name] = register.initial

    def hear(self) -> None:
        self._silence = 0.0

    def pass_time(self, dt: float) -> None:
        """The bus watchdog stops the servo where it is. The torque stays on."""
        self["realtime_tick"] = (self["realtime_tick"] + round(dt * 1000)) % 32768
        self._silence = self._silence + dt if self["torque_enable"] else 0.0
        if 0 < self["bus_watchdog"] * table.WATCHDOG_UNIT < self._silence - 1e-9:
            self["bus_watchdog"] = table.WATCHDOG_TRIPPED
            self["goal_position"] = self["present_position"]

    def sense(self, position: int, speed: float, duty: float, current: float, voltage: float) -> None:
        """From counts, rad/s, a share of full duty, A and V."""
        self["present_position"] = position
        self["present_velocity"] = round(speed / table.SPEED_UNIT)
        self["present_pwm"] = round(duty * table.FULL_PWM)
        self["present_current"] = max(-32768, min(round(current / table.CURRENT_UNIT), 32767))
        self["present_input_voltage"] = round(voltage / table.VOLTAGE_UNIT)
        self["moving"] = abs(self["present_velocity"]) > self["moving_threshold"]
        if not self["min_voltage_limit"] <= self["present_input_voltage"] <= self["max_voltage_limit"]:
            self["hardware_error_status"] |= table.INPUT_VOLTAGE
        if self["present_temperature"] > self["temperature_limit"]:
            self["hardware_error_status"] |= table.OVERHEATING
        self._protect()

    def _protect(self) -> None:
        """Only a reboot clears an error."""
        if self["hardware_error_status"] & self["shutdown"]:
            self["torque_enable"] = 0

    def _refusal(self, name: str, value: int) -> int:
        register = REGISTERS[name]
        if register.limits is None or (register.address < table.FIRST_RAM_ADDRESS and self["torque_enable"]):
            return ACCESS_ERROR
        stopped = name.startswith("goal_") and self["bus_watchdog"] == table.WATCHDOG_TRIPPED
        if stopped or not register.limits[0] <= value <= register.limits[1]:
            return RANGE_ERROR
        if name == "goal_position" and not self["min_position_limit"] <= value <= self["max_position_limit"]:
            return LIMIT_ERROR
        return 0
