"""ROBOTIS's X series on protocol 2, with the figures of its e-Manual.

The models share these addresses. Initial values are the XL330-M288's, and limits the widest of any model. One that
does not sense its current has its load at `present_current`, and no `current_limit`.
"""

import math

import numpy.typing as npt

from sim2real.deploy.hardware.packets import Protocol2
from sim2real.deploy.hardware.table import INPUT_VOLTAGE, OVERHEATING, OVERLOAD, Family, Model, Register, Values

SPEED_UNIT = 0.229 * 2 * math.pi / 60  # [rad/s]
WATCHDOG_UNIT = 0.02  # [s]
WATCHDOG_TRIPPED = -1
FULL_PWM = 885
POSITION_MODE = 3

_GAIN = (0, 16_383)
REGISTERS = {
    "model_number": Register(0, 2, 1200),
    "model_information": Register(2, 4),
    "firmware_version": Register(6, 1),
    "id": Register(7, 1, 1, (0, 252)),
    "baud_rate": Register(8, 1, 1, (0, 7)),
    "return_delay_time": Register(9, 1, 250, (0, 254)),
    "drive_mode": Register(10, 1, 0, (0, 13)),
    "operating_mode": Register(11, 1, POSITION_MODE, (0, 16)),
    "secondary_id": Register(12, 1, 255, (0, 255)),
    "protocol_type": Register(13, 1, 2, (1, 22)),
    "homing_offset": Register(20, 4, 0, (-1_044_479, 1_044_479), signed=True),
    "moving_threshold": Register(24, 4, 10, (0, 1023)),
    "temperature_limit": Register(31, 1, 70, (0, 100)),
    "max_voltage_limit": Register(32, 2, 70, (31, 160)),
    "min_voltage_limit": Register(34, 2, 35, (31, 160)),
    "pwm_limit": Register(36, 2, FULL_PWM, (0, FULL_PWM)),
    "current_limit": Register(38, 2, 1750, (0, 2352)),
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
    "goal_current": Register(102, 2, 1750, (-2352, 2352), signed=True),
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


class Dynamixel(Family):
    name, tool, protocol = "dynamixel", "the DYNAMIXEL Wizard", Protocol2()
    registers, first_ram_address, max_id = REGISTERS, 64, 252
    baud_rates = (9600, 57_600, 115_200, 1_000_000, 2_000_000, 3_000_000, 4_000_000)
    models = {
        1200: Model("XL330-M288", ("xl330",), 0.001, 1750),
        1190: Model("XL330-M077", ("xl330_m077",), 0.001, 1750),
        1240: Model("XC330-M288", ("xc330_m288",), 0.001, 2352),
        1230: Model("XC330-M181", ("xc330_m181",), 0.001, 2352),
        1220: Model("XC330-T288", ("xc330_t288",), 0.001, 910),
        1210: Model("XC330-T181", ("xc330_t181",), 0.001, 910),
        1060: Model("XL430-W250", ("xl430_w250",)),
        1070: Model("XC430-W150", ("xc430_w150",)),
        1020: Model("XM430-W350", ("xm430_w350",), 0.00269, 1193),
        1030: Model("XM430-W210", ("xm430_w210",), 0.00269, 1193),
    }
    position_mode, full_pwm = POSITION_MODE, FULL_PWM
    errors = {
        INPUT_VOLTAGE: "input voltage",
        OVERHEATING: "overheating",
        0x08: "motor encoder",
        0x10: "electrical shock",
        OVERLOAD: "overload",
    }
    state = ("present_pwm", "present_current", "present_velocity", "present_position")
    health = (
        ("torque_enable", "hardware_error_status"),
        ("present_input_voltage", "present_temperature"),
        ("bus_watchdog",),
    )
    geometry = ("homing_offset", "drive_mode")
    has_watchdog = True
    stall_duty = 0.35  # where an XL330 on 7.4 V gives about 0.35 N m
    bench_gains = (100, 200, 400)

    def as_simulated(self, settings: Values) -> dict[str, npt.ArrayLike]:
        gains = ("position_i_gain", "position_d_gain", "feedforward_1st_gain", "feedforward_2nd_gain")
        # A watchdog that has tripped refuses every goal until it is cleared.
        return dict.fromkeys(("bus_watchdog", *gains, "profile_acceleration", "profile_velocity"), 0)

    def speed_unit(self, settings: Values) -> float:
        return SPEED_UNIT


DYNAMIXEL = Dynamixel()
