"""A free base's six coordinates as spatial quantities: linear ones along the world's axes, angular along its own."""

from typing import Any

import warp as wp

from sim2real.dynamics.kinematics import load3
from sim2real.spatial.algebra import mat_times, skew, sym3_congruent, transposed_times, zero3
from sim2real.spatial.scalar import add, div, mul, sub  # noqa: F401
from sim2real.spatial.types import spatial, sym3, sym6


@wp.func
def base_spatial(rotation: Any, linear: Any, angular: Any) -> Any:
    return spatial(mat_times(rotation, angular), linear)


@wp.func
def base_coordinates(rotation: Any, value: Any) -> tuple[Any, Any]:
    """The inverse of `base_spatial`."""
    return value.linear, transposed_times(rotation, value.angular)


@wp.func
def base_armature(rotation: Any, dof_armature: Any, e: int) -> Any:
    zero = zero3(rotation.x.x)
    angular = sym3_congruent(rotation, sym3(load3(dof_armature, 3, e), zero))
    return sym6(angular, skew(zero), sym3(load3(dof_armature, 0, e), zero))
