"""The memory of each device on the virtual bus, and the rules by which its firmware guards it."""

from collections.abc import Mapping

from sim2real.deploy.hardware import dynamixel, feetech
from sim2real.deploy.hardware.table import (
    COUNTS_PER_TURN,
    INPUT_VOLTAGE,
    OVERHEATING,
    OVERLOAD,
    RADIANS_PER_COUNT,
    VOLTAGE_UNIT,
    Family,
)

ROOM_TEMPERATURE = 25  # [degrees Celsius]
INSTRUCTION_ERROR, RANGE_ERROR, LENGTH_ERROR, LIMIT_ERROR, ACCESS_ERROR = 2, 4, 5, 6, 7  # as protocol 2 numbers them


class Device:
    """Memory that can only be read. `read` and `write` return an error number, 0 for none."""

    family: Family = dynamixel.DYNAMIXEL

    def __init__(self) -> None:
        self.memory = bytearray(max(register.end for register in self.family.registers.values()))

    def __getitem__(self, name: str) -> int:
        return self.family.registers[name].decode(self.memory)

    def __setitem__(self, name: str, value: int) -> None:
        """As the firmware sets it: with no checks."""
        register = self.family.registers[name]
        self.memory[register.address : register.end] = register.encode(value)

    def read(self, address: int, size: int) -> tuple[int, bytes]:
        if address + size > len(self.memory):
            return ACCESS_ERROR, b""
        return 0, bytes(self.memory[address : address + size])

    def write(self, address: int, data: bytes) -> int:
        return ACCESS_ERROR

    def error_byte(self, error: int) -> int:
        return error | (0x80 if self["hardware_error_status"] else 0)

    def identity(self) -> bytes:
        """What it answers to a ping."""
        return self.read(0, 2)[1] + bytes([self["firmware_version"]])

    def reboot(self) -> None:
        pass

    def hear(self) -> None:
        pass


class Servo(Device):
    """A servo in position mode.

    Args:
        eeprom: What differs from the factory's settings.
    """

    def __init__(self, eeprom: Mapping[str, int]) -> None:
        super().__init__()
        model = self.family.model(eeprom.get("model_number", self.family.registers["model_number"].initial))
        stored = {"current_limit": model.current_limit or 0, **eeprom}
        for name, register in self.family.registers.items():
            self[name] = stored.get(name, register.initial)
        self._names = {register.address: name for name, register in self.family.registers.items()}
        self._current_unit = model.current_unit or 0.001  # [A]
        self["present_temperature"] = ROOM_TEMPERATURE
        self["goal_pwm"] = self["pwm_limit"]

    @property
    def obeys(self) -> bool:
        """Whether it would follow a new goal."""
        return self["torque_enable"] == 1

    @property
    def max_duty(self) -> float:
        return min(abs(self["goal_pwm"]), self["pwm_limit"]) / self.family.full_pwm

    def write(self, address: int, data: bytes) -> int:
        """All of it or nothing."""
        values: dict[str, int] = {}
        at = address
        while at < address + len(data):
            if at not in self._names:
                if error := self._gap():
                    return error
                at += 1
                continue
            register = self.family.registers[name := self._names[at]]
            if register.end > address + len(data):
                return LENGTH_ERROR
            values[name] = register.decode(data, address)
            if error := self._refusal(name, values[name]):
                return error
            at = register.end
        for name, value in values.items():
            self._store(name, value)
        self._protect()
        return 0

    def reboot(self) -> None:
        for name, register in self.family.registers.items():
            in_ram = register.address >= self.family.first_ram_address
            if in_ram and name != "goal_position" and (register.limits or name == "hardware_error_status"):
                self[name] = register.initial
        self["goal_pwm"] = self["pwm_limit"]

    def pass_time(self, dt: float) -> None:
        raise NotImplementedError

    def sense(self, position: int, speed: float, duty: float, current: float, voltage: float) -> None:
        """From counts, rad/s, a share of full duty, A and V."""
        self["present_position"] = position
        self["present_velocity"] = round(speed / self._speed_unit())
        self["present_pwm"] = round(duty * self.family.full_pwm)
        self["present_current"] = max(-32767, min(round(current / self._current_unit), 32767))
        self["present_input_voltage"] = min(round(voltage / VOLTAGE_UNIT), 255)
        self["moving"] = abs(speed) > 0.24
        if not self["min_voltage_limit"] <= self["present_input_voltage"] <= self["max_voltage_limit"]:
            self["hardware_error_status"] |= INPUT_VOLTAGE
        if self["present_temperature"] > self["temperature_limit"]:
            self["hardware_error_status"] |= OVERHEATING
        self._protect()

    def _speed_unit(self) -> float:
        raise NotImplementedError

    def _gap(self) -> int:
        """The error of a write to an address that is in no register."""
        return ACCESS_ERROR

    def _store(self, name: str, value: int) -> None:
        self[name] = value

    def _protect(self) -> None:
        """Only a reboot clears an error."""
        if self["hardware_error_status"] & self["shutdown"]:
            self["torque_enable"] = 0

    def _refusal(self, name: str, value: int) -> int:
        if (limits := self.family.registers[name].limits) is None:
            return ACCESS_ERROR
        return 0 if limits[0] <= value <= limits[1] else RANGE_ERROR


class DynamixelServo(Servo):
    def __init__(self, eeprom: Mapping[str, int]) -> None:
        super().__init__(eeprom)
        self._silence = 0.0  # [s]
        self._turns = 0  # [counts] by which it counted anew when its torque went on

    @property
    def obeys(self) -> bool:
        return super().obeys and self["bus_watchdog"] != dynamixel.WATCHDOG_TRIPPED

    def hear(self) -> None:
        self._silence = 0.0

    def pass_time(self, dt: float) -> None:
        """The bus watchdog stops the servo where it is. The torque stays on."""
        self["realtime_tick"] = (self["realtime_tick"] + round(dt * 1000)) % 32768
        self._silence = self._silence + dt if self["torque_enable"] else 0.0
        if 0 < self["bus_watchdog"] * dynamixel.WATCHDOG_UNIT < self._silence - 1e-9:
            self["bus_watchdog"] = dynamixel.WATCHDOG_TRIPPED
            self["goal_position"] = self["present_position"]

    def sense(self, position: int, speed: float, duty: float, current: float, voltage: float) -> None:
        super().sense(position + self._turns, speed, duty, current, voltage)

    def _speed_unit(self) -> float:
        return dynamixel.SPEED_UNIT

    def _store(self, name: str, value: int) -> None:
        """When the torque goes on, the position becomes the encoder's within one turn, plus the homing offset."""
        if name == "torque_enable" and value and not self[name]:
            jump = -((self["present_position"] - self["homing_offset"]) // COUNTS_PER_TURN) * COUNTS_PER_TURN
            self._turns += jump
            self["present_position"] += jump
        self[name] = value

    def _refusal(self, name: str, value: int) -> int:
        if self.family.registers[name].address < self.family.first_ram_address and self["torque_enable"]:
            return ACCESS_ERROR
        if error := super()._refusal(name, value):
            return error
        if name.startswith("goal_") and self["bus_watchdog"] == dynamixel.WATCHDOG_TRIPPED:
            return RANGE_ERROR
        if name == "goal_position" and not self["min_position_limit"] <= value <= self["max_position_limit"]:
            return LIMIT_ERROR
        return 0


class FeetechServo(Servo):
    """It has no watchdog, and a goal turns its torque on.

    Attributes:
        kept: The stored settings that it comes back with after a loss of power.
    """

    family = feetech.FEETECH

    def __init__(self, eeprom: Mapping[str, int]) -> None:
        super().__init__(eeprom)
        self.kept = {name: self[name] for name in self.family.stored}
        self._overloaded = 0.0  # [s]

    def error_byte(self, error: int) -> int:
        return self["hardware_error_status"]

    def identity(self) -> bytes:
        return b""

    def reboot(self) -> None:
        for name, value in self.kept.items():
            self[name] = value
        super().reboot()

    def pass_time(self, dt: float) -> None:
        high = abs(self["present_pwm"]) > self["overload_torque"] * feetech.FULL_PWM / 100
        self._overloaded = self._overloaded + dt if high else 0.0
        if self._overloaded > self["protection_time"] * feetech.TIME_UNIT:
            self["hardware_error_status"] |= OVERLOAD

    def sense(self, position: int, speed: float, duty: float, current: float, voltage: float) -> None:
        super().sense(position % COUNTS_PER_TURN, speed, -duty, abs(current), voltage)

    def _speed_unit(self) -> float:
        return RADIANS_PER_COUNT * (1 if self["phase"] & feetech.FINE_SPEED else feetech.COARSE_SPEED)

    def _gap(self) -> int:
        return 0

    def _store(self, name: str, value: int) -> None:
        if name == "goal_position":
            value = min(max(value, self["min_position_limit"]), self["max_position_limit"])
            self["torque_enable"] = 1
        if name in self.kept and not self["lock"]:
            self.kept[name] = value
        self[name] = value


SERVOS: dict[str, type[Servo]] = {kind.family.name: kind for kind in (DynamixelServo, FeetechServo)}
