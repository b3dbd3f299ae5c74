"""Clamps: limits on the effort that a drive asks for, applied one after another."""

from itertools import pairwise
from typing import Annotated, Any, Self

import pydantic
import warp as wp

from sim2real.actuators.law import CLAMPS, Clamp
from sim2real.actuators.part import UNLIMITED
from sim2real.settings import NonNegative, Positive
from sim2real.spatial.scalar import add, clamp, div, maximum, mul, sub  # noqa: F401

SATURATION_EFFORT, VELOCITY_LIMIT, MAX_MOTOR_EFFORT = range(3)
MAX_TABLE_POINTS = 256


@wp.func
def _within(effort: Any, limit: Any) -> Any:
    return clamp(effort, 0.0 - limit, limit)


@wp.func
def _max_effort_law(p: Any, memory: Any, k: int, e: int, x: Any) -> Any:
    return _within(x.effort, p[0, k, e])


@wp.func
def _dc_motor_law(p: Any, memory: Any, k: int, e: int, x: Any) -> Any:
    """Both bounds are held within +-max, so past the corner speed they meet and do not cross."""
    share = x.speed / p[VELOCITY_LIMIT, k, e]
    low = _within(p[SATURATION_EFFORT, k, e] * (-1.0 - share), p[MAX_MOTOR_EFFORT, k, e])
    high = _within(p[SATURATION_EFFORT, k, e] * (1.0 - share), p[MAX_MOTOR_EFFORT, k, e])
    return clamp(x.effort, low, high)


@wp.func
def _interpolate(p: Any, k: int, e: int, position: Any) -> Any:
    """The first effort, plus the part of each segment's rise that lies below `position`. Rows: positions, efforts."""
    count = p.shape[0] // 2
    rise = position * 0.0
    for i in range(count - 1):
        passed = clamp((position - p[i, k, e]) / maximum(p[i + 1, k, e] - p[i, k, e], 1.0e-9), 0.0, 1.0)
        rise = rise + passed * (p[count + i + 1, k, e] - p[count + i, k, e])
    return p[count, k, e] + rise


@wp.func
def _position_table_law(p: Any, memory: Any, k: int, e: int, x: Any) -> Any:
    return _within(x.effort, _interpolate(p, k, e, x.position))


@CLAMPS.register
class MaxEffortClamp(Clamp):
    """abs(effort) <= max_effort."""

    max_effort: NonNegative  # [N m]

    lanes = True
    law = _max_effort_law


@CLAMPS.register
class DcMotorClamp(Clamp):
    """A motor's four quadrants: within saturation_effort (+-1 - speed / velocity_limit), and +-max_motor_effort."""

    saturation_effort: NonNegative = UNLIMITED  # at stall [N m]
    velocity_limit: Positive = UNLIMITED  # with no load [rad/s]
    max_motor_effort: NonNegative = UNLIMITED  # [N m]

    lanes = True
    law = _dc_motor_law

    @pydantic.model_validator(mode="after")
    def _has_a_slope(self) -> Self:
        if self.velocity_limit < UNLIMITED <= self.saturation_effort:
            raise ValueError("a velocity_limit needs a finite saturation_effort. Add it")
        return self


@CLAMPS.register
class PositionTableClamp(Clamp):
    """abs(effort) <= a limit that is interpolated over the joint's position, and constant beyond the table's ends."""

    lookup_positions: Annotated[tuple[float, ...], pydantic.Field(max_length=MAX_TABLE_POINTS)]  # ascending [rad]
    lookup_efforts: tuple[NonNegative, ...]  # [N m]

    lanes = True
    law = _position_table_law

    @pydantic.model_validator(mode="after")
    def _is_a_table(self) -> Self:
        positions, efforts = len(self.lookup_positions), len(self.lookup_efforts)
        if positions != efforts or not positions:
            raise ValueError(f"{positions} lookup_positions and {efforts} lookup_efforts. Give one or more pairs")
        for before, after in pairwise(self.lookup_positions):
            if after < before:
                raise ValueError(f"lookup_positions is not sorted: {after:g} follows {before:g}. List them ascending")
        return self

    def numbers(self) -> list[float]:
        return [*self.lookup_positions, *self.lookup_efforts]
