"""Feetech's STS series, with the figures of its memory table for magnetic-encoder servos.

The model numbers are those that Hugging Face's LeRobot lists. Where the table gives no initial value, the one here
only serves the virtual servo. These servos have no watchdog, and writing a goal can turn their torque on.
"""

import numpy as np
import numpy.typing as npt

from sim2real.deploy.hardware.packets import FtScs
from sim2real.deploy.hardware.table import (
    INPUT_VOLTAGE,
    OVERHEATING,
    OVERLOAD,
    RADIANS_PER_COUNT,
    Family,
    Model,
    Register,
    Values,
)

FULL_PWM = 1000
CURRENT_UNIT = 0.0065  # [A]
TIME_UNIT = 0.01  # [s]
FINE_SPEED, ZERO_IS_FULL_SPEED = 0x04, 0x08  # bits of `phase`
COARSE_SPEED = 50  # [counts/s] in a unit of speed, without FINE_SPEED; with it, 1

_BYTE, _SPAN = (0, 254), (-32_767, 32_767)
REGISTERS = {
    "firmware_version": Register(0, 2),
    "model_number": Register(3, 2, 777),
    "id": Register(5, 1, 1, (0, 253)),
    "baud_rate": Register(6, 1, 0, (0, 7)),
    "status_return_level": Register(8, 1, 1, (0, 1)),
    "min_position_limit": Register(9, 2, 0, (0, 4094)),
    "max_position_limit": Register(11, 2, 4095, (0, 4095)),
    "temperature_limit": Register(13, 1, 70, (0, 100)),
    "max_voltage_limit": Register(14, 1, 140, _BYTE),
    "min_voltage_limit": Register(15, 1, 40, _BYTE),
    "pwm_limit": Register(16, 2, FULL_PWM, (0, FULL_PWM)),  # "maximum torque"
    "phase": Register(18, 1, FINE_SPEED | ZERO_IS_FULL_SPEED, _BYTE),
    "shutdown": Register(19, 1, 44, _BYTE),  # "unload condition"
    "position_p_gain": Register(21, 1, 32, _BYTE),
    "position_d_gain": Register(22, 1, 32, _BYTE),
    "position_i_gain": Register(23, 1, 0, _BYTE),
    "protection_current": Register(28, 2, 511, (0, 2047)),
    "angle_resolution": Register(30, 1, 1, (1, 128)),
    "homing_offset": Register(31, 2, 0, (0, 8191)),  # "position offset", as it is stored
    "operating_mode": Register(33, 1, 0, (0, 3)),
    "holding_torque": Register(34, 1, 20, _BYTE),  # [%]
    "protection_time": Register(35, 1, 200, _BYTE),
    "overload_torque": Register(36, 1, 80, _BYTE),  # [%]
    "overcurrent_protection_time": Register(38, 1, 200, _BYTE),
    "torque_enable": Register(40, 1, 0, (0, 2)),
    "profile_acceleration": Register(41, 1, 0, _BYTE),
    "goal_position": Register(42, 2, 0, _SPAN, sign_bit=15),
    "profile_velocity": Register(46, 2, 0, _SPAN, sign_bit=15),  # "running speed"
    "goal_pwm": Register(48, 2, FULL_PWM, (0, FULL_PWM)),  # "torque limit"
    "lock": Register(55, 1, 1, (0, 1)),
    "present_position": Register(56, 2, sign_bit=15),
    "present_velocity": Register(58, 2, sign_bit=15),
    "present_pwm": Register(60, 2, sign_bit=10),  # "present load"
    "present_input_voltage": Register(62, 1),
    "present_temperature": Register(63, 1),
    "hardware_error_status": Register(65, 1),  # "servo status"
    "moving": Register(66, 1),
    "present_current": Register(69, 2, sign_bit=15),
}


class Feetech(Family):
    name, tool, protocol = "feetech", "Feetech's FD software", FtScs()
    registers, first_ram_address, max_id = REGISTERS, 40, 253
    baud_rates = (1_000_000, 500_000, 250_000, 128_000, 115_200, 76_800, 57_600, 38_400)
    models = {
        777: Model("STS3215", ("sts3215", "sts3215_12v"), CURRENT_UNIT),
        2825: Model("STS3250", ("sts3250",), CURRENT_UNIT),
    }
    position_mode, full_pwm = 0, FULL_PWM
    errors = {
        INPUT_VOLTAGE: "input voltage",
        0x02: "encoder",
        OVERHEATING: "overheating",
        0x08: "overcurrent",
        OVERLOAD: "overload",
    }
    state = ("present_position", "present_velocity", "present_pwm", "present_current", "hardware_error_status")
    # A servo that has restarted turns its torque on at the next goal, so only its stored gains give it away.
    health = (
        ("torque_enable", "goal_pwm"),
        ("present_input_voltage", "present_temperature"),
        ("position_p_gain", "position_d_gain"),
    )
    geometry = ("homing_offset", "phase", "angle_resolution")
    has_watchdog = False
    stall_duty = 0.7
    bench_gains = (8, 16, 32)

    def as_simulated(self, settings: Values) -> dict[str, npt.ArrayLike]:
        """The gains lie among the stored settings. While `lock` is set, a write to those lasts until the power goes."""
        fastest = np.where(settings["phase"] & ZERO_IS_FULL_SPEED, 0, _SPAN[1])
        unused = dict.fromkeys(("position_i_gain", "position_d_gain", "profile_acceleration"), 0)
        return {"lock": 1, **unused, "profile_velocity": fastest}

    def speed_unit(self, settings: Values) -> np.ndarray:
        return np.where(settings["phase"] & FINE_SPEED, 1, COARSE_SPEED) * RADIANS_PER_COUNT

    def effort(self, values: Values) -> tuple[np.ndarray, np.ndarray]:
        """The PWM's sign bit is set towards rising counts (measured in LeRobot's pull request 4547)."""
        duty = -values["present_pwm"] / FULL_PWM
        return duty, np.copysign(values["present_current"], duty)

    def overload(self, settings: Values) -> tuple[np.ndarray, np.ndarray]:
        ticks = np.minimum(settings["protection_time"], settings["overcurrent_protection_time"])
        return settings["overload_torque"] / 100, ticks * TIME_UNIT


FEETECH = Feetech()
