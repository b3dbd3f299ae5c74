"""What a control tick asked of the servos and the body, from every one of its physics steps."""

import copy
from typing import Any

import mujoco
import numpy as np
import warp as wp

from sim2real.actuators.part import UNLIMITED, Signals
from sim2real.actuators.rating import Rating
from sim2real.compute.batch import Batch, Field, Launch, kernel
from sim2real.dynamics.tree import pack
from sim2real.physics.engines.aba.softness import Softness, pressed, softness
from sim2real.physics.engines.protocol import Arrays
from sim2real.spatial.scalar import (  # noqa: F401
    absolute,
    add,
    any_lane,
    div,
    less,
    maximum,
    mul,
    natural,
    select,
    splat,
    sub,
)

# A servo stalls above this share of its stall effort, and under this share of its free speed. On an XL330 these are
# Pollen Robotics' 0.4 N m and 0.5 rad/s.
STALL_EFFORT, STALL_SPEED = 0.415, 0.025
SLOWEST = 0.5  # for a drive that states no free speed [rad/s]


@wp.struct
class Gauge:
    qpos: int
    dof: int
    low: float  # its stops [rad or m]
    high: float
    mass: float  # that a stop meets, in the nominal model
    stop: Softness
    stall_effort: float
    stall_speed: float


@wp.func
def _stop_force(gauge: Gauge, position: Any, speed: Any, acceleration: Any) -> Any:
    """By the law of the limit's row, at the acceleration that the engine found."""
    depth = maximum(gauge.low - position, position - gauge.high)
    beyond = less(splat(depth, 0.0), depth)
    if not any_lane(beyond):
        return beyond
    weight, push = pressed(gauge.stop, depth, splat(depth, gauge.mass))
    inward = select(less(position, gauge.low), 1.0, -1.0)
    return select(beyond, maximum(weight * (push - inward * (speed * gauge.stop.damping + acceleration)), 0.0), 0.0)


@wp.func
def _so_far(values: Any, row: int, e: int, first: bool) -> Any:
    if first:
        return splat(values[row, e], 0.0)
    return values[row, e]


@kernel
def _meter(
    gauges: wp.array[Gauge],
    dt: float,
    share: float,
    first: bool,
    qpos: wp.array2d[Any],
    qvel: wp.array2d[Any],
    speed_before: wp.array2d[Any],
    effort: wp.array2d[Any],
    touch: wp.array2d[Any],
    effort_squared: wp.array2d[Any],
    stalled: wp.array2d[Any],
    peak_speed: wp.array2d[Any],
    peak_acceleration: wp.array2d[Any],
    peak_stop_force: wp.array2d[Any],
    peak_touch: wp.array2d[Any],
) -> None:
    e = natural(wp.tid())
    j = int(0)
    while j < gauges.shape[0]:
        gauge = gauges[j]
        speed = qvel[natural(gauge.dof), e]
        acceleration = (speed - speed_before[j, e]) * (1.0 / dt)
        stop = _stop_force(gauge, qpos[natural(gauge.qpos), e] - speed * dt, speed_before[j, e], acceleration)
        stalls = less(splat(speed, gauge.stall_effort), absolute(effort[j, e])) * less(
            absolute(speed), gauge.stall_speed
        )
        effort_squared[j, e] = _so_far(effort_squared, j, e, first) + effort[j, e] * effort[j, e] * share
        stalled[j, e] = _so_far(stalled, j, e, first) + stalls * share
        peak_speed[j, e] = maximum(_so_far(peak_speed, j, e, first), absolute(speed))
        peak_acceleration[j, e] = maximum(_so_far(peak_acceleration, j, e, first), absolute(acceleration))
        peak_stop_force[j, e] = maximum(_so_far(peak_stop_force, j, e, first), stop)
        j += 1
    body = int(0)
    while body < touch.shape[0]:
        peak_touch[body, e] = maximum(_so_far(peak_touch, body, e, first), touch[body, e])
        body += 1


class LoadMeter:
    """Of the last tick. Each is (num_joints,), on the motor's side of any backlash, and in a hinge's units.

    Attributes:
        effort_squared: Its mean [N^2 m^2].
        stalled: The share of the physics steps in which the servo pushed hard and did not move.
        peak_speed, peak_acceleration, peak_stop_force: The largest sizes [rad/s, rad/s^2, N m].
        peak_touch: The ground's largest force on each body, (nbody,) [N].
    """

    def __init__(
        self, batch: Batch, model: mujoco.MjModel, joints: np.ndarray, arrays: Arrays, signals: Signals, rating: Rating
    ) -> None:
        model = copy.copy(model)
        mujoco.mj_setConst(model, mujoco.MjData(model))
        gauges = [_gauge(model, *each) for each in zip(joints, rating.stall_effort, rating.free_speed, strict=True)]
        fields = [Field(batch, np.zeros(size, np.float32)) for size in [len(joints)] * 5 + [model.nbody]]
        self.effort_squared, self.stalled, self.peak_speed, self.peak_acceleration = fields[:4]
        self.peak_stop_force, self.peak_touch = fields[4:]
        self._constants = [batch.shared(gauges, Gauge), signals.dt]
        self._fields = [arrays.qpos, arrays.qvel, signals.motor_speed, signals.effort, arrays.touch, *fields]

    def stage(self, step: int, steps: int) -> Launch:
        """To run after the engine in physics step `step` of a tick's `steps`."""
        return Launch(_meter, [*self._constants, 1 / steps, step == 0, *self._fields])


def _gauge(model: mujoco.MjModel, joint: int, stall_effort: float, free_speed: float) -> Any:
    low, high = model.jnt_range[joint] if model.jnt_limited[joint] else (-UNLIMITED, UNLIMITED)
    return pack(
        Gauge,
        qpos=model.jnt_qposadr[joint],
        dof=model.jnt_dofadr[joint],
        low=low,
        high=high,
        mass=1 / model.dof_invweight0[model.jnt_dofadr[joint]],
        stop=softness(model.jnt_solref[joint], model.jnt_solimp[joint], model.opt.timestep),
        stall_effort=min(STALL_EFFORT * stall_effort, UNLIMITED),
        stall_speed=STALL_SPEED * free_speed if np.isfinite(free_speed) else SLOWEST,
    )
