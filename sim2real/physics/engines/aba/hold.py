"""The two-sided rows that hold a free base, as `Arrays.hold` describes them."""

from typing import Any

import warp as wp

from sim2real.dynamics.base import base_spatial
from sim2real.physics.engines.aba.model import Model
from sim2real.physics.engines.aba.rows import HOLD, UNBOUNDED, put_row
from sim2real.spatial.algebra import constant, zero3
from sim2real.spatial.scalar import any_lane, splat

HOLD_ROWS = 6


@wp.func
def hold_rows(model: Model, hold: Any, links: Any, e: int, rows: Any, first: int) -> int:
    """Store them from row `first` on, and return the number of rows in all. Their pull is in the base's effort."""
    count = int(first)
    for dof in range(hold.shape[0]):
        weight = hold[dof, e]
        if any_lane(weight):
            unit = wp.vec3()
            unit[dof % 3] = 1.0
            if dof < 3:
                rows[count].jacobian = base_spatial(links[0].rotation, constant(weight, unit), zero3(weight))
            else:
                rows[count].jacobian = base_spatial(links[0].rotation, zero3(weight), constant(weight, unit))
            zero = splat(weight, 0.0)
            put_row(rows, count, 0, HOLD, model.carriers[0], weight, zero, -UNBOUNDED, UNBOUNDED, zero)
            count += 1
    return count
