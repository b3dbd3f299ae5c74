"""Finds the acceleration at which every row's force obeys its law: the minimum of MuJoCo's convex cost.

With each row's zone assumed, the problem is linear and one articulated-body sweep solves it: a joint's row adds its
weight to that joint's armature, a link's row the rank-one `weight j j'` to that link's inertia. When the result leaves
every row in its assumed zone it is the exact minimum, and that is the only way to stop.

At first, rows that left their zone simply change it. That is quick but can cycle, so most later sweeps are Newton
steps with a line search, which cannot. A lane that has settled keeps its zones, and further sweeps for its neighbours'
sake reproduce its result bit for bit. So would a limb in which no zone changed, and the inward pass skips it.
"""

from typing import Any

import warp as wp

from sim2real.dynamics.articulated import absorb_link, sweep_outward
from sim2real.dynamics.kinematics import with_link
from sim2real.dynamics.scratch import natural
from sim2real.physics.engines.aba.model import Model
from sim2real.physics.engines.aba.rows import enter_zone
from sim2real.spatial.algebra import dot6, sym6_outer, zero6, zero_inertia
from sim2real.spatial.scalar import (  # noqa: F401
    absolute,
    add,
    any_lane,
    clamp,
    div,
    less,
    maximum,
    mul,
    select,
    splat,
    sub,
)

PIVOTING_SWEEPS = 8
MAX_SWEEPS = 60
LINE_SEARCH_STEPS = 8
ALL_LIMBS = -1

# A row is in its zone if its force is this near its law's, relative to the terms that made it. A row right on the edge
# of a zone can be outside both by rounding alone, so the margin doubles with each sweep of the line search.
ROUNDING = 2.0e-6
MOST_ROUNDING = 1.0e-3


@wp.func
def _pull(rows: Any, r: int) -> Any:
    """The row's force if nothing accelerates."""
    return rows[r].held + rows[r].stiffness * rows[r].aref


@wp.func
def _load_joint(dof: int, smooth: Any, rows: Any, dofs: Any) -> None:
    """Add a joint's rows to its smooth dynamics."""
    inertia = smooth[dof].inertia
    force = smooth[dof].force
    r = natural(smooth[dof].first)
    while r < smooth[dof].last:
        inertia = inertia + rows[r].stiffness
        force = force + _pull(rows, r)
        r += 1
    dofs[dof].inertia = inertia
    dofs[dof].force = force


@wp.func
def _load_joints(model: Model, smooth: Any, rows: Any, dofs: Any) -> None:
    c = int(0)
    while c < model.coordinates.shape[0]:
        _load_joint(natural(model.coordinates[c].dof), smooth, rows, dofs)
        c += 1


@wp.func
def _row_inertia(rows: Any, r: int) -> Any:
    return sym6_outer(rows[r].jacobian * rows[r].stiffness, rows[r].jacobian)


@wp.func
def _add_link_rows(rows: Any, first: int, last: int, k: int, pivots: Any) -> None:
    """To pivot k, in three passes, so that each one's nine sums stay in registers."""
    angular = pivots[k].inertia.angular
    moment = pivots[k].force.angular
    r = natural(first)
    while r < last:
        angular = angular + _row_inertia(rows, r).angular
        moment = moment + rows[r].jacobian.angular * _pull(rows, r)
        r += 1
    pivots[k].inertia.angular = angular
    pivots[k].force.angular = moment

    linear = pivots[k].inertia.linear
    force = pivots[k].force.linear
    r = natural(first)
    while r < last:
        linear = linear + _row_inertia(rows, r).linear
        force = force + rows[r].jacobian.linear * _pull(rows, r)
        r += 1
    pivots[k].inertia.linear = linear
    pivots[k].force.linear = force

    coupling = pivots[k].inertia.coupling
    r = natural(first)
    while r < last:
        coupling = coupling + _row_inertia(rows, r).coupling
        r += 1
    pivots[k].inertia.coupling = coupling


@wp.func
def _add_pivot(source: int, k: int, pivots: Any) -> None:
    """By blocks, since a whole Y would not fit the registers."""
    pivots[k].inertia.angular = pivots[k].inertia.angular + pivots[source].inertia.angular
    pivots[k].inertia.coupling = pivots[k].inertia.coupling + pivots[source].inertia.coupling
    pivots[k].inertia.linear = pivots[k].inertia.linear + pivots[source].inertia.linear
    pivots[k].force = pivots[k].force + pivots[source].force


@wp.func
def _sweep_limb(model: Model, limb: int, links: Any, rows: Any, starts: wp.array[int], dofs: Any, pivots: Any) -> None:
    """Inward along a limb. What its parent feels of it is left in the pivot of its first link."""
    k = natural(model.limbs[limb].first)
    i = model.limbs[limb].last
    pivots[k].inertia = zero_inertia(links[0].mass)
    pivots[k].force = zero6(links[0].mass)
    for child in range(limb + 1, model.limbs.shape[0]):
        if model.limbs[child].parent == i:
            _add_pivot(model.limbs[child].first, k, pivots)
    while i >= k:
        if starts[i] < starts[i + 1]:
            _add_link_rows(rows, starts[i], starts[i + 1], k, pivots)
        if i > 0:
            absorb_link(model.joints, i, k, links, dofs, pivots)
        else:
            pivots[0].inertia = with_link(pivots[0].inertia, links, 0)
            pivots[0].force = pivots[0].force - links[0].bias
        i -= 1


@wp.func
def _sweep(model: Model, changed: int, links: Any, rows: Any, starts: wp.array[int], dofs: Any, pivots: Any) -> None:
    """Solve the linear problem of the assumed zones, which are as in the last sweep outside the `changed` limbs."""
    for k in range(model.limbs.shape[0] - 1, -1, -1):
        if (model.limbs[k].bit & changed) != 0:
            _sweep_limb(model, k, links, rows, starts, dofs, pivots)
    sweep_outward(model.joints, model.floating, links, pivots, dofs)


@wp.func
def _lawful(rows: Any, r: int) -> Any:
    return clamp(rows[r].weight * rows[r].error, rows[r].low, rows[r].high)


@wp.func
def _record(rows: Any, r: int, acceleration: Any) -> bool:
    """Store the row's result. Return whether its force differs from its law's in any lane."""
    error = rows[r].aref - acceleration
    rows[r].error = error
    rows[r].force = rows[r].held + rows[r].stiffness * error
    return any_lane(_lawful(rows, r) - rows[r].force)


@wp.func
def _pivot(rows: Any, r: int, rounding: float) -> Any:
    """If the row left its zone, return 1 and move it to the next zone on its way.

    Friction that reverses therefore passes through sticking, where it usually belongs.
    """
    weight = rows[r].weight
    stiffness = rows[r].stiffness
    lawful = _lawful(rows, r)
    left = less(weight * (absolute(rows[r].aref) + 1.0) * rounding, absolute(lawful - rows[r].force))
    # Sums, since a select of the old value compiles to a masked store, which is slow.
    rows[r].held = select(left, select(stiffness, lawful, 0.0), 0.0) + select(left, 0.0, rows[r].held)
    rows[r].stiffness = stiffness + select(left, weight - stiffness - stiffness, 0.0)
    return left


@wp.func
def _change_zones(
    smooth: Any, rows: Any, on_joints: int, count: int, rounding: float, dofs: Any, pivots: Any
) -> tuple[Any, int]:
    """Check every row against the sweep's result. Return 1 where any left its zone, and the limbs that feel it."""
    unsettled = splat(pivots[0].acceleration.linear.x, 0.0)
    changed = int(0)
    r = int(0)
    while r < on_joints:
        dof = natural(rows[r].index)
        if _record(rows, r, dofs[dof].acceleration):
            left = _pivot(rows, r, rounding)
            unsettled = maximum(unsettled, left)
            changed |= rows[r].limbs * int(any_lane(left))
            _load_joint(dof, smooth, rows, dofs)
        r += 1
    while r < count:
        if _record(rows, r, dot6(rows[r].jacobian, pivots[natural(rows[r].index)].acceleration)):
            left = _pivot(rows, r, rounding)
            unsettled = maximum(unsettled, left)
            changed |= rows[r].limbs * int(any_lane(left))
        r += 1
    return unsettled, changed


@wp.func
def _step_length(rows: Any, count: int, one: Any) -> Any:
    """The t in [0, 1] that minimises the cost from the point towards the sweep's result, by bracketed Newton.

    Both ends balance the smooth dynamics with their row forces f, so the slope needs only the rows:
    sum (law(error(t)) - f(t)) d(error), where error and f are interpolated.
    """
    low = one * 0.0
    high = one
    t = one
    for _ in range(LINE_SEARCH_STEPS):
        slope = one * 0.0
        curvature = one * 1.0e-20
        for r in range(count):
            d_error = rows[r].error - rows[r].point_error
            d_force = rows[r].force - rows[r].point_force
            wanted = rows[r].weight * (rows[r].point_error + d_error * t)
            lawful = clamp(wanted, rows[r].low, rows[r].high)
            slope = slope + (lawful - rows[r].point_force - d_force * t) * d_error
            curvature = curvature + (select(lawful - wanted, 0.0, rows[r].weight * d_error) - d_force) * d_error
        rising = less(one * 0.0, slope)
        low = select(rising, low, t)
        high = select(rising, t, high)
        newton = t - slope / curvature
        t = select(less(newton, low) + less(high, newton), (low + high) * 0.5, newton)
    return t


@wp.func
def _advance_point(rows: Any, count: int, first: bool, one: Any) -> None:
    """Move the line search's point towards the sweep's result."""
    t = one
    if first:
        for r in range(count):
            rows[r].point_error = rows[r].error
            rows[r].point_force = rows[r].force
    else:
        t = _step_length(rows, count, t)
    for r in range(count):
        rows[r].point_error = rows[r].point_error + (rows[r].error - rows[r].point_error) * t
        rows[r].point_force = rows[r].point_force + (rows[r].force - rows[r].point_force) * t


@wp.func
def solve(
    model: Model, links: Any, smooth: Any, rows: Any, starts: wp.array[int], dofs: Any, pivots: Any
) -> tuple[Any, int]:
    """Leave accelerations in `dofs` and `pivots`, and forces in `rows`. Return 1 where it failed, and the sweeps.

    The joints' rows come first. Those on link i are `starts[i]` to `starts[i + 1]` - 1.
    """
    on_joints = starts[0]
    count = starts[model.joints.shape[0]]
    unsettled = splat(links[0].mass, 1.0)
    changed = int(ALL_LIMBS)
    sweeps = int(0)
    rounding = float(ROUNDING)
    _load_joints(model, smooth, rows, dofs)
    while sweeps < MAX_SWEEPS and changed != 0:
        _sweep(model, changed, links, rows, starts, dofs, pivots)
        sweeps += 1
        unsettled, changed = _change_zones(smooth, rows, on_joints, count, rounding, dofs, pivots)
        if sweeps >= PIVOTING_SWEEPS and changed != 0:
            _advance_point(rows, count, sweeps == PIVOTING_SWEEPS, splat(unsettled, 1.0))
            # Near the minimum, rounding can hold the point just outside a row's zone. A plain change of zone gets in.
            if sweeps % 3 != 1:
                for r in range(count):
                    enter_zone(rows, r, rows[r].point_error, unsettled)
                _load_joints(model, smooth, rows, dofs)
                changed = ALL_LIMBS
            rounding = wp.min(2.0 * rounding, MOST_ROUNDING)
    return unsettled, sweeps
