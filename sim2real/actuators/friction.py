"""BAM's gearbox friction, models m1 to m6.

Friction is a budget, not a torque: the law gives the most that dry friction can resist, and the engine's solver applies
what stops the joint, up to that. Every model is m6 with some terms at zero.
"""

from collections.abc import Mapping
from typing import Any, ClassVar

import warp as wp

from sim2real.actuators.part import Part
from sim2real.compute.batch import kernel
from sim2real.settings import NonNegative, Positive
from sim2real.spatial.scalar import absolute, add, div, exp, less, mul, natural, power, select, sub  # noqa: F401

BASE, STRIBECK, MOTOR, EXTERNAL, MOTOR_STRIBECK, EXTERNAL_STRIBECK, MOTOR_QUAD, EXTERNAL_QUAD = range(8)
STRIBECK_SPEED, ALPHA, VISCOUS = range(8, 11)


class Friction(Part):
    """The numbers of m6, under BAM's names."""

    friction_base: NonNegative = 0.0  # [N m]
    friction_stribeck: NonNegative = 0.0  # [N m]
    load_friction_motor: NonNegative = 0.0
    load_friction_external: NonNegative = 0.0
    load_friction_motor_stribeck: NonNegative = 0.0
    load_friction_external_stribeck: NonNegative = 0.0
    load_friction_motor_quad: NonNegative = 0.0  # [1/(N m)]
    load_friction_external_quad: NonNegative = 0.0  # [1/(N m)]
    dtheta_stribeck: Positive = 1.0  # [rad/s]
    alpha: Positive = 1.0
    friction_viscous: NonNegative = 0.0  # [N m s/rad]

    scaled_by: ClassVar[Mapping[str, str]] = {"friction_viscous": "damping_scale"}
    set_by: ClassVar[Mapping[str, str]] = {"friction_base": "frictionloss"}


DRY = Friction.rows()[:STRIBECK_SPEED]  # The budget is proportional to these.


@wp.func
def friction_budget(p: Any, j: int, e: int, motor: Any, external: Any, speed: Any) -> Any:
    """base + load + s (stribeck + load_stribeck + quadratic), with s = exp(-|speed / dtheta_stribeck|^alpha) [N m].

    The quadratic term is in the smaller of the two torques, and acts only while they oppose each other.
    """
    s = exp(0.0 - power(absolute(speed) / p[STRIBECK_SPEED, j, e], p[ALPHA, j, e]))
    load = absolute(p[EXTERNAL, j, e] * external - p[MOTOR, j, e] * motor)
    load_stribeck = absolute(p[EXTERNAL_STRIBECK, j, e] * external - p[MOTOR_STRIBECK, j, e] * motor)
    driving = select(less(absolute(external), absolute(motor)), p[EXTERNAL_QUAD, j, e] * external * external, 0.0)
    driven = select(less(absolute(motor), absolute(external)), p[MOTOR_QUAD, j, e] * motor * motor, 0.0)
    quadratic = select(less(motor * external, 0.0), driving + driven, 0.0)
    return p[BASE, j, e] + load + s * (p[STRIBECK, j, e] + load_stribeck + quadratic)


@kernel
def apply_friction(
    dofs: wp.array[int],
    p: wp.array3d[Any],
    friction_scale: wp.array2d[Any],
    last_effort: wp.array2d[Any],
    last_external: wp.array2d[Any],
    motor_speed: wp.array2d[Any],
    friction: wp.array2d[Any],
    damping: wp.array2d[Any],
) -> None:
    """The scale multiplies the whole dry budget and not the viscous term."""
    row, column = wp.tid()
    j, e = natural(row), natural(column)
    dof = natural(dofs[j])
    budget = friction_budget(p, j, e, last_effort[j, e], last_external[dof, e], motor_speed[j, e])
    friction[dof, e] = budget * friction_scale[0, e]
    damping[dof, e] = p[VISCOUS, j, e]
