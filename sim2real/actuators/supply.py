"""The battery that all servos share."""

from typing import Any

import warp as wp

from sim2real.compute.batch import kernel
from sim2real.spatial.scalar import absolute, add, maximum, mul, splat, sub  # noqa: F401


@kernel
def sag_voltage(
    vin_min: float,
    vin: wp.array2d[Any],
    vin_drop_gain: wp.array2d[Any],
    wire_resistance: wp.array2d[Any],
    effort: wp.array2d[Any],
    duty: wp.array2d[Any],
    current: wp.array2d[Any],
    voltage: wp.array[Any],
) -> None:
    """V = max(vin_min, vin - vin_drop_gain sum |effort| - wire_resistance max(0, sum duty current)), a step late."""
    e = wp.tid()
    load = splat(vin[0, e], 0.0)
    drawn = splat(load, 0.0)
    for j in range(effort.shape[0]):
        load = load + absolute(effort[j, e])
        drawn = drawn + duty[j, e] * current[j, e]
    drop = vin_drop_gain[0, e] * load + wire_resistance[0, e] * maximum(drawn, 0.0)
    voltage[e] = maximum(vin[0, e] - drop, vin_min)
