"""Constraint rows, and those of joint friction and joint limits.

Every row follows one law. With J a its acceleration, its force is

    clamp(weight (aref - J a), low, high)

which is the gradient of MuJoCo's cost: [-budget, budget] gives dry friction, and [0, inf) a limit or one edge of a
friction pyramid. A row is stored if any lane needs it, and has no weight in the other lanes.

Each row starts in the zone that the last step suggests. That saves sweeps, and does not change what they converge to.
"""

from functools import cache
from typing import Any

import warp as wp

from sim2real.physics.engines.aba.model import Model
from sim2real.physics.engines.aba.softness import pressed
from sim2real.spatial.scalar import (  # noqa: F401
    add,
    any_lane,
    clamp,
    div,
    less,
    maximum,
    mul,
    natural,
    select,
    splat,
    sub,
)
from sim2real.spatial.types import TYPES

UNBOUNDED = 1.0e30
FRICTION = -1  # Values of `Row.body` for the rows on a joint,
LIMIT = -2
HOLD = -3  # and for those that hold the base,
COUPLED = -4  # or that join two links.


def _padding(Real: Any, ints: int) -> Any:
    """After so many ints, it keeps the next lanes aligned."""
    width = wp.types.type_size(Real)
    return wp.types.vector(width - ints % width, wp.int32)


@cache
def smooth_type(Real: Any) -> Any:
    Padding: Any = _padding(Real, 2)

    @wp.struct
    class Smooth:
        """A joint without its rows, which are `first` to `last` - 1."""

        inertia: Real  # its armature [kg m^2 or kg]
        force: Real  # [N m or N]
        first: int
        last: int
        padding: Padding

    return Smooth


@cache
def row_type(Real: Any) -> Any:
    Spatial: Any = TYPES[Real].Spatial
    Padding: Any = _padding(Real, 5)

    @wp.struct
    class Row:
        jacobian: Spatial  # on the link; a joint's row has 1 on its dof instead
        weight: Real
        aref: Real
        low: Real
        high: Real
        # The zone that the next sweep assumes: force = held + stiffness (aref - J a), one of the two terms zero.
        stiffness: Real
        held: Real
        error: Real  # aref - J a, at the last sweep's result
        index: int  # link or dof
        body: int  # MuJoCo's id, or one of the values above
        limbs: int  # the set of those that feel its zone
        shape: int  # of a contact
        bit: float  # of a contact's edge, in its shape's `slack`; 0 if it has none
        padding: Padding
        # The line search's, which most steps leave out of the cache: the last sweep's force, and both at its point.
        force: Real
        point_error: Real
        point_force: Real
        spare: Real  # A row is then a whole number of cache lines.

    return Row


@wp.func
def row_force(rows: Any, r: int) -> Any:
    """By its law, at the last sweep's result."""
    return clamp(rows[r].weight * rows[r].error, rows[r].low, rows[r].high)


@wp.func
def _zone(wanted: Any, weight: Any, low: Any, high: Any) -> tuple[Any, Any]:
    """The `stiffness` and `held` of the zone in which a row's force, before its clamp, is `wanted`."""
    below = less(wanted, low)
    above = less(high, wanted)
    return select(below, 0.0, select(above, 0.0, weight)), select(below, low, select(above, high, 0.0))


@wp.func
def enter_zone(rows: Any, r: int, error: Any, where: Any) -> None:
    """In the lanes `where`, assume the zone that the row is in at `error`."""
    stiffness, held = _zone(rows[r].weight * error, rows[r].weight, rows[r].low, rows[r].high)
    rows[r].stiffness = select(where, stiffness, rows[r].stiffness)
    rows[r].held = select(where, held, rows[r].held)


@wp.func
def put_row(
    rows: Any, r: int, index: int, body: int, limbs: int, weight: Any, aref: Any, low: Any, high: Any, guess: Any
) -> None:
    """`guess` is a force, before the clamp, that is in the zone to start from."""
    rows[r].index = index
    rows[r].body = body
    rows[r].limbs = limbs
    rows[r].weight = weight
    rows[r].aref = aref
    rows[r].low = splat(weight, low)
    rows[r].high = splat(weight, high)
    stiffness, held = _zone(guess, weight, splat(weight, low), splat(weight, high))
    rows[r].stiffness = stiffness
    rows[r].held = held


@wp.func
def joint_rows(
    model: Model, qpos: Any, qvel: Any, friction: Any, jnt_range: Any, dof_weight: Any, load: Any, smooth: Any,
    e: int, rows: Any,
) -> int:  # fmt: skip
    """Store the friction and limit rows from row 0 on, and return their number.

    If the link loads its joint as in the last step, a row of impedance d needs the force d (inertia aref - applied).
    """
    count = int(0)
    c = int(0)
    while c < model.coordinates.shape[0]:
        joint = model.coordinates[c]
        dof = natural(joint.dof)
        smooth[dof].first = count
        limbs = model.carriers[joint.link]
        speed = qvel[dof, e]
        inertia = dof_weight[dof, e]
        applied = smooth[dof].force + load[joint.link, e]

        budget = friction[dof, e]
        rubbing = less(splat(budget, 0.0), budget)
        if any_lane(rubbing):
            weight = select(rubbing, inertia * (joint.friction.d_min / (1.0 - joint.friction.d_min)), 0.0)
            aref = speed * -joint.friction.damping
            guess = (inertia * aref - applied) * joint.friction.d_min
            put_row(rows, count, dof, FRICTION, limbs, weight, aref, 0.0 - budget, budget, guess)
            count += 1

        if joint.limited != 0:
            below = jnt_range[2 * joint.joint, e] - qpos[joint.qpos, e]
            above = qpos[joint.qpos, e] - jnt_range[2 * joint.joint + 1, e]
            depth = maximum(below, above)
            beyond = less(splat(depth, 0.0), depth)
            if any_lane(beyond):
                lower = less(above, below)
                weight, push = pressed(joint.limit, depth, inertia)
                weight = select(beyond, weight, 0.0)
                aref = select(lower, push, 0.0 - push) - speed * joint.limit.damping
                low = select(lower, 0.0, -UNBOUNDED)
                high = select(lower, UNBOUNDED, 0.0)
                put_row(rows, count, dof, LIMIT, limbs, weight, aref, low, high, inertia * aref - applied)
                count += 1
        smooth[dof].last = count
        c += 1
    return count
