"""Drives: the laws that turn a position target into an effort.

The BAM laws are from Duclusaud, Passault, Padois and Ly, "Extended Friction Models for the Physics Simulation of Servo
Actuators", ICRA 2025. Each law reads its numbers from `p[ROW, k, e]`, in the order of its class's fields.
"""

from collections.abc import Mapping, Sequence
from typing import Any, ClassVar

import warp as wp

from sim2real.actuators.law import DRIVES, Drive
from sim2real.actuators.part import UNLIMITED, Group, Signals
from sim2real.compute.batch import Launch, kernel
from sim2real.settings import NonNegative, Positive
from sim2real.spatial.scalar import add, clamp, div, mul, natural, select, sqrt, sub  # noqa: F401

KT, RESISTANCE, GAIN, MAX_PWM, MAX_CURRENT, MAX_SUPPLY_CURRENT, MAX_SLEW = range(7)
SPEED_GAIN, MAX_AMPS = 3, 4  # A current-controlled drive's rows after GAIN.
KP, KD, CONST_EFFORT, KI, INTEGRAL_MAX = range(5)


@wp.func
def motor_current(p: Any, k: int, e: int, volts: Any, speed: Any) -> Any:
    """I = (volts - kt speed) / R; the torque is kt I."""
    return (volts - p[KT, k, e] * speed) / p[RESISTANCE, k, e]


@wp.func
def slewed_target(p: Any, k: int, e: int, last: Any, target: Any, dt: float) -> Any:
    return clamp(target, last - p[MAX_SLEW, k, e] * dt, last + p[MAX_SLEW, k, e] * dt)


@wp.func
def within_supply(p: Any, k: int, e: int, volts: Any, speed: Any, voltage: Any, amps: Any) -> Any:
    """The supply current is duty times the motor's. It is `amps` at the roots of that quadratic."""
    emf = p[KT, k, e] * speed
    span = sqrt(emf * emf + voltage * p[RESISTANCE, k, e] * amps * 4.0)
    return clamp(volts, (emf - span) * 0.5, (emf + span) * 0.5)


@wp.func
def firmware_duty(p: Any, k: int, e: int, error: Any, speed: Any, voltage: Any) -> Any:
    """duty = gain error, narrowed to (emf +- R max_current) / V and by the supply's limit, and then to +-max_pwm."""
    emf = p[KT, k, e] * speed
    motor_span = p[RESISTANCE, k, e] * p[MAX_CURRENT, k, e]
    volts = clamp(p[GAIN, k, e] * error * voltage, emf - motor_span, emf + motor_span)
    volts = within_supply(p, k, e, volts, speed, voltage, p[MAX_SUPPLY_CURRENT, k, e])
    return clamp(volts / voltage, 0.0 - p[MAX_PWM, k, e], p[MAX_PWM, k, e])


@wp.func
def regulated_current(p: Any, k: int, e: int, error: Any, speed: Any, voltage: Any) -> Any:
    """I = clip(gain error - speed_gain speed, +-max), held within what +-voltage can drive."""
    wanted = p[GAIN, k, e] * error - p[SPEED_GAIN, k, e] * speed
    amps = clamp(wanted, 0.0 - p[MAX_AMPS, k, e], p[MAX_AMPS, k, e])
    return clamp(amps, motor_current(p, k, e, 0.0 - voltage, speed), motor_current(p, k, e, voltage, speed))


@kernel
def _drive_by_voltage(
    slots: wp.array[int],
    p: wp.array3d[Any],
    dt: float,
    age: wp.array[Any],
    voltage: wp.array[Any],
    target: wp.array2d[Any],
    position: wp.array2d[Any],
    speed: wp.array2d[Any],
    goal: wp.array3d[Any],
    effort: wp.array2d[Any],
    duty: wp.array2d[Any],
    current: wp.array2d[Any],
) -> None:
    row, column = wp.tid()
    k, e = natural(row), natural(column)
    j = natural(slots[k])
    slewed = slewed_target(p, k, e, select(age[e], goal[0, k, e], position[j, e]), target[j, e], dt)
    pwm = firmware_duty(p, k, e, slewed - position[j, e], speed[j, e], voltage[e])
    amps = motor_current(p, k, e, pwm * voltage[e], speed[j, e])
    goal[0, k, e] = slewed
    effort[j, e] = p[KT, k, e] * amps
    duty[j, e] = pwm
    current[j, e] = amps


@kernel
def _drive_by_current(
    slots: wp.array[int],
    p: wp.array3d[Any],
    voltage: wp.array[Any],
    target: wp.array2d[Any],
    position: wp.array2d[Any],
    speed: wp.array2d[Any],
    effort: wp.array2d[Any],
    duty: wp.array2d[Any],
    current: wp.array2d[Any],
) -> None:
    k, e = wp.tid()
    j = slots[k]
    amps = regulated_current(p, k, e, target[j, e] - position[j, e], speed[j, e], voltage[e])
    effort[j, e] = p[KT, k, e] * amps
    duty[j, e] = (p[RESISTANCE, k, e] * amps + p[KT, k, e] * speed[j, e]) / voltage[e]
    current[j, e] = amps


# The kernels above also report duty and current. The implicit mode needs the effort alone, at other states.
@wp.func
def _voltage_law(p: Any, goal: Any, k: int, e: int, x: Any) -> Any:
    pwm = firmware_duty(p, k, e, goal[0, k, e] - x.position, x.speed, x.voltage)
    return p[KT, k, e] * motor_current(p, k, e, pwm * x.voltage, x.speed)


@wp.func
def _current_law(p: Any, memory: Any, k: int, e: int, x: Any) -> Any:
    return p[KT, k, e] * regulated_current(p, k, e, x.target - x.position, x.speed, x.voltage)


@wp.func
def _pd_law(p: Any, memory: Any, k: int, e: int, x: Any) -> Any:
    feedback = p[KP, k, e] * (x.target - x.position) + p[KD, k, e] * (x.target_speed - x.speed)
    return p[CONST_EFFORT, k, e] + x.feedforward + feedback


@wp.func
def _integrate_error(p: Any, integral: Any, k: int, e: int, x: Any, out: Any) -> None:
    limit = p[INTEGRAL_MAX, k, e]
    out[0, k, e] = clamp(integral[0, k, e] + (x.target - x.position) * x.dt, 0.0 - limit, limit)


@wp.func
def _pid_law(p: Any, integral: Any, k: int, e: int, x: Any) -> Any:
    return _pd_law(p, integral, k, e, x) + p[KI, k, e] * integral[0, k, e]


class _Motor(Drive):
    kt: Positive  # at the output [N m/A]
    resistance: Positive  # [ohm]
    gain: NonNegative  # per radian of error: duty, or amperes

    scaled_by: ClassVar[Mapping[str, str]] = {"kt": "kt_scale", "resistance": "resistance_scale", "gain": "kp_scale"}
    lanes = uses_battery = True
    uses_feedforward = False


@DRIVES.register
class VoltageDrive(_Motor):
    """A hobby servo: its firmware sets a duty in proportion to the error, on a DC motor with back-EMF."""

    max_pwm: Positive = 1.0
    max_current: Positive = UNLIMITED  # in the motor [A]
    max_supply_current: Positive = UNLIMITED  # from the battery [A]
    max_slew: Positive = UNLIMITED  # of the firmware's target [rad/s]

    memory_rows = 1  # the slewed target
    law = _voltage_law

    def stages(self, group: Group, s: Signals) -> Sequence[Launch]:
        inputs = [group.slots, group.table, s.dt, s.age, s.voltage, s.target, s.position, s.motor_speed]
        return [Launch(_drive_by_voltage, [*inputs, group.memory, s.effort, s.duty, s.current], len(group.slots))]


@DRIVES.register
class CurrentDrive(_Motor):
    """A servo that regulates its motor's current."""

    speed_gain: NonNegative  # [A s/rad]
    max_current: Positive  # [A]

    law = _current_law

    def stages(self, group: Group, s: Signals) -> Sequence[Launch]:
        inputs = [group.slots, group.table, s.voltage, s.target, s.position, s.motor_speed]
        return [Launch(_drive_by_current, [*inputs, s.effort, s.duty, s.current], len(group.slots))]


@DRIVES.register
class PdDrive(Drive):
    """const_effort + feedforward + kp (target - position) + kd (target_speed - speed), whatever the battery does."""

    kp: NonNegative  # [N m/rad]
    kd: NonNegative = 0.0  # [N m s/rad]
    const_effort: float = 0.0  # [N m]

    scaled_by: ClassVar[Mapping[str, str]] = {"kp": "kp_scale"}
    lanes = True
    law = _pd_law


@DRIVES.register
class PidDrive(PdDrive):
    """The PD + ki integral, where the integral of the position error is held within +-integral_max."""

    ki: NonNegative  # [N m/(rad s)]
    integral_max: NonNegative = UNLIMITED  # [rad s]

    memory_rows = 1
    remember = _integrate_error
    law = _pid_law
