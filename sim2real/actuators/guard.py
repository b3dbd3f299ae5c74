"""The impact guard of ROBOTIS's special XL330 firmware, which spares the gears.

The figures are that firmware's factory settings, as Pollen Robotics' daemon writes them. When the hold ends is not
published: here it lasts until the servo asks for less than the holding current.
"""

from collections.abc import Sequence
from typing import Any, Self

import warp as wp

from sim2real.actuators.drives import KT, MAX_PWM, VoltageDrive, motor_current, within_supply
from sim2real.actuators.part import UNLIMITED, Group, Signals
from sim2real.compute.batch import Launch, kernel
from sim2real.settings import Positive, Share
from sim2real.spatial.algebra import sign
from sim2real.spatial.scalar import (  # noqa: F401
    absolute,
    add,
    clamp,
    div,
    less,
    maximum,
    minimum,
    mul,
    natural,
    select,
    splat,
    sub,
)

FAST_SPEED, FAST_PWM, LEAST_SPEED, DECELERATION, BRAKE_S, HOLD_CURRENT = range(7, 13)  # after `VoltageDrive`'s rows
GOAL, LAST_SPEED, BRAKING, HOLDING = range(4)


@kernel
def _guard(
    slots: wp.array[int],
    p: wp.array3d[Any],
    dt: float,
    voltage: wp.array[Any],
    position: wp.array2d[Any],
    speed: wp.array2d[Any],
    memory: wp.array3d[Any],
    effort: wp.array2d[Any],
    duty: wp.array2d[Any],
    current: wp.array2d[Any],
) -> None:
    """Narrows the duty that the usual firmware has set."""
    row, column = wp.tid()
    k, e = natural(row), natural(column)
    j = natural(slots[k])
    now = speed[j, e]
    last = memory[LAST_SPEED, k, e]
    towards_goal = last * sign(memory[GOAL, k, e] - position[j, e])
    hit = less(p[LEAST_SPEED, k, e], towards_goal) * less(p[DECELERATION, k, e] * dt, (last - now) * sign(last))
    left = select(hit * (1.0 - memory[HOLDING, k, e]), p[BRAKE_S, k, e], maximum(memory[BRAKING, k, e] - dt, 0.0))
    braking = less(splat(left, 0.5 * dt), left)

    most = p[MAX_PWM, k, e] + (p[FAST_PWM, k, e] - p[MAX_PWM, k, e]) * minimum(absolute(now) / p[FAST_SPEED, k, e], 1.0)
    wanted = clamp(duty[j, e], 0.0 - most, most) * voltage[e]
    held = within_supply(p, k, e, wanted, now, voltage[e], p[HOLD_CURRENT, k, e])
    holding = maximum(braking, memory[HOLDING, k, e] * less(absolute(held), absolute(wanted)))
    volts = select(braking, 0.0, select(holding, held, wanted))

    memory[LAST_SPEED, k, e] = now
    memory[BRAKING, k, e] = left
    memory[HOLDING, k, e] = holding
    current[j, e] = motor_current(p, k, e, volts, now)
    effort[j, e] = p[KT, k, e] * current[j, e]
    duty[j, e] = volts / voltage[e]


class GuardedDrive(VoltageDrive):
    """Its PWM limit falls with its speed. Stopped short on the way to its goal, it brakes, and then holds softly."""

    fast_speed: Positive = 9.0  # from which on the PWM limit is `fast_pwm` [rad/s]
    fast_pwm: Share = 0.5
    least_speed: Positive = 1.0  # from which a stop can be an impact [rad/s]
    deceleration: Positive = 400.0  # that is one [rad/s^2]
    brake_s: Positive = 0.05
    hold_current: Positive = 0.5  # from the battery [A]

    memory_rows = 4

    @classmethod
    def of(cls, drive: VoltageDrive, on: bool = True) -> Self:
        """`drive` with this firmware. Switched off, it acts as `drive` does."""
        off = {"fast_pwm": drive.max_pwm, "deceleration": UNLIMITED}
        return cls(**dict(drive), **({"fast_pwm": min(0.5, drive.max_pwm)} if on else off))

    def stages(self, group: Group, s: Signals) -> Sequence[Launch]:
        inputs = [group.slots, group.table, s.dt, s.voltage, s.position, s.motor_speed, group.memory]
        return [*super().stages(group, s), Launch(_guard, [*inputs, s.effort, s.duty, s.current], len(group.slots))]
