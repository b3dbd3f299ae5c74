"""The control table of the XL330-M288, with the figures of ROBOTIS's e-Manual. Values are little-endian."""

import math
from dataclasses import dataclass

COUNTS_PER_TURN = 4096
RADIANS_PER_COUNT = 2 * math.pi / COUNTS_PER_TURN
SPEED_UNIT = 0.229 * 2 * math.pi / 60  # [rad/s]
VOLTAGE_UNIT = 0.1  # [V]
CURRENT_UNIT = 0.001  # [A]
WATCHDOG_UNIT = 0.02  # [s]
FULL_PWM = 885
POSITION_MODE = 3
WATCHDOG_TRIPPED = -1
FIRST_RAM_ADDRESS = 64  # What lies below is EEPROM, and is locked while the torque is on.

ALERT = 0x80  # in a status packet's error byte: see `hardware_error_status`
INPUT_VOLTAGE, OVERHEATING, ELECTRICAL_SHOCK, OVERLOAD = 0x01, 0x04, 0x10, 0x20
HARDWARE_ERRORS = {
    INPUT_VOLTAGE: "input voltage",
    OVERHEATING: "overheating",
    ELECTRICAL_SHOCK: "electrical shock",
    OVERLOAD: "overload",
}


@dataclass(frozen=True)
class Register:
    address: int
    size: int  # [bytes]
    initial: int = 0
    limits: tuple[int, int] | None = None  # of what may be written; None if it is read-only
    signed: bool = False

    @property
    def end(self) -> int:
        return self.address + self.size

    def encode(self, value: int) -> bytes:
        return int(value).to_bytes(self.size, "little", signed=self.signed)

    def decode(self, data: bytes | bytearray, start: int = 0) -> int:
        """Its value in `data`, which begins at the address `start`."""
        return int.from_bytes(data[self.address - start : self.end - start], "little", signed=self.signed)


_GAIN = (0, 16_383)
REGISTERS = {
    "model_number": Register(0, 2, 1200),
    "model_information": Register(2, 4),
    "firmware_version": Register(6, 1),
    "id": Register(7, 1, 1, (0, 252)),
    "baud_rate": Register(8, 1, 1, (0, 6)),
    "return_delay_time": Register(9, 1, 250, (0, 254)),
    "drive_mode": Register(10, 1, 0, (0, 5)),
    "operating_mode": Register(11, 1, POSITION_MODE, (0, 16)),
    "secondary_id": Register(12, 1, 255, (0, 255)),
    "protocol_type": Register(13, 1, 2, (2, 22)),
    "homing_offset": Register(20, 4, 0, (-1_044_479, 1_044_479), signed=True),
    "moving_threshold": Register(24, 4, 10, (0, 1023)),
    "temperature_limit": Register(31, 1, 70, (0, 100)),
    "max_voltage_limit": Register(32, 2, 70, (31, 70)),
    "min_voltage_limit": Register(34, 2, 35, (31, 70)),
    "pwm_limit": Register(36, 2, FULL_PWM, (0, FULL_PWM)),
    "current_limit": Register(38, 2, 1750, (0, 1750)),
    "velocity_limit": Register(44, 4, 445, (0, 2047)),
    "max_position_limit": Register(48, 4, 4095, (0, 4095)),
    "min_position_limit": Register(52, 4, 0, (0, 4095)),
    "startup_configuration": Register(60, 1, 0, (0, 3)),
    "pwm_slope": Register(62, 1, 140, (1, 255)),
    "shutdown": Register(63, 1, 53, (0, 255)),
    "torque_enable": Register(64, 1, 0, (0, 1)),
    "led": Register(65, 1, 0, (0, 1)),
    "status_return_level": Register(68, 1, 2, (0, 2)),
    "registered_instruction": Register(69, 1),
    "hardware_error_status": Register(70, 1),
    "velocity_i_gain": Register(76, 2, 1600, _GAIN),
    "velocity_p_gain": Register(78, 2, 180, _GAIN),
    "position_d_gain": Register(80, 2, 0, _GAIN),
    "position_i_gain": Register(82, 2, 0, _GAIN),
    "position_p_gain": Register(84, 2, 400, _GAIN),
    "feedforward_2nd_gain": Register(88, 2, 0, _GAIN),
    "feedforward_1st_gain": Register(90, 2, 0, _GAIN),
    "bus_watchdog": Register(98, 1, 0, (0, 127), signed=True),
    "goal_pwm": Register(100, 2, FULL_PWM, (-FULL_PWM, FULL_PWM), signed=True),
    "goal_current": Register(102, 2, 1750, (-1750, 1750), signed=True),
    "goal_velocity": Register(104, 4, 0, (-2047, 2047), signed=True),
    "profile_acceleration": Register(108, 4, 0, (0, 32_767)),
    "profile_velocity": Register(112, 4, 0, (0, 32_767)),
    "goal_position": Register(116, 4, 0, (0, 4095), signed=True),
    "realtime_tick": Register(120, 2),
    "moving": Register(122, 1),
    "moving_status": Register(123, 1),
    "present_pwm": Register(124, 2, signed=True),
    "present_current": Register(126, 2, signed=True),
    "present_velocity": Register(128, 4, signed=True),
    "present_position": Register(132, 4, signed=True),
    "velocity_trajectory": Register(136, 4, signed=True),
    "position_trajectory": Register(140, 4, signed=True),
    "present_input_voltage": Register(144, 2),
    "present_temperature": Register(146, 1),
    "backup_ready": Register(147, 1),
}
