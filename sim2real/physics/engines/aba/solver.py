"""Finds the acceleration at which every row's force obeys its law: the minimum of MuJoCo's convex cost.

With each row's zone assumed, the problem is linear and one articulated-body sweep solves it: a joint's row adds its
weight to that joint's armature, a link's row the rank-one `weight j j'` to that link's inertia. When the result leaves
every row in its assumed zone it is the exact minimum, and that is the only way to stop.

At first, rows that left their zone simply change it. That is quick but can cycle, so most later sweeps are Newton
steps with a line search, which cannot. A lane that has settled keeps its zones, and further sweeps for its neighbours'
sake reproduce its result bit for bit.
"""

from typing import Any

import warp as wp

from sim2real.dynamics.articulated import begin_sweep, sweep_inward, sweep_outward
from sim2real.physics.engines.aba.model import Model
from sim2real.physics.engines.aba.rows import enter_zone
from sim2real.spatial.algebra import dot6, sym6_outer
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

# A row is in its zone if its force is this near its law's, relative to the terms that made it. A row right on the edge
# of a zone can be outside both by rounding alone, so the margin doubles with each sweep of the line search.
ROUNDING = 2.0e-6
MOST_ROUNDING = 1.0e-3


@wp.func
def _with_row(inertia: Any, rows: Any, r: int) -> Any:
    return inertia + sym6_outer(rows[r].jacobian * rows[r].stiffness, rows[r].jacobian)


@wp.func
def _pull(rows: Any, r: int) -> Any:
    """The row's force if nothing accelerates."""
    return rows[r].held + rows[r].stiffness * rows[r].aref


@wp.func
def _add_link_rows(rows: Any, first: int, count: int, pivots: Any) -> None:
    """Two at a time where they share a link, which halves the traffic to its inertia."""
    r = int(first)
    while r < count:
        link = rows[r].index
        force = pivots[link].force + rows[r].jacobian * _pull(rows, r)
        if r + 1 < count and rows[r + 1].index == link:
            pivots[link].force = force + rows[r + 1].jacobian * _pull(rows, r + 1)
            pivots[link].inertia = _with_row(_with_row(pivots[link].inertia, rows, r), rows, r + 1)
            r += 2
        else:
            pivots[link].force = force
            pivots[link].inertia = _with_row(pivots[link].inertia, rows, r)
            r += 1


@wp.func
def _sweep(
    model: Model, links: Any, smooth: Any, rows: Any, on_joints: int, count: int, dofs: Any, pivots: Any
) -> None:
    """Solve the linear problem of the assumed zones."""
    begin_sweep(model.joints.shape[0], links, pivots)
    for c in range(model.coordinates.shape[0]):
        dof = model.coordinates[c].dof
        dofs[dof].inertia = smooth[dof].inertia
        dofs[dof].force = smooth[dof].force
    for r in range(on_joints):
        dof = rows[r].index
        dofs[dof].inertia = dofs[dof].inertia + rows[r].stiffness
        dofs[dof].force = dofs[dof].force + _pull(rows, r)
    _add_link_rows(rows, on_joints, count, pivots)
    sweep_inward(model.joints, links, dofs, pivots)
    sweep_outward(model.joints, model.floating, links, pivots, dofs)


@wp.func
def _pivot(rows: Any, r: int, acceleration: Any, rounding: float) -> Any:
    """Record the row's result. If it left its zone, return 1 and move it to the next zone on its way.

    Friction that reverses therefore passes through sticking, where it usually belongs.
    """
    weight = rows[r].weight
    stiffness = rows[r].stiffness
    error = rows[r].aref - acceleration
    force = rows[r].held + stiffness * error
    rows[r].error = error
    rows[r].force = force
    lawful = clamp(weight * error, rows[r].low, rows[r].high)
    left = less(weight * (absolute(rows[r].aref) + 1.0) * rounding, absolute(lawful - force))
    # Sums, since a select of the old value compiles to a masked store, which is slow.
    rows[r].held = select(left, select(stiffness, lawful, 0.0), 0.0) + select(left, 0.0, rows[r].held)
    rows[r].stiffness = stiffness + select(left, weight - stiffness - stiffness, 0.0)
    return left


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
    model: Model, links: Any, smooth: Any, rows: Any, on_joints: int, count: int, dofs: Any, pivots: Any
) -> tuple[Any, int]:
    """Leave accelerations in `dofs` and `pivots`, and forces in `rows`. Return 1 where it failed, and the sweeps."""
    unsettled = splat(links[0].position.x, 1.0)
    sweeps = int(0)
    rounding = float(ROUNDING)
    while sweeps < MAX_SWEEPS and any_lane(unsettled):
        _sweep(model, links, smooth, rows, on_joints, count, dofs, pivots)
        sweeps += 1
        unsettled = splat(unsettled, 0.0)
        for r in range(on_joints):
            unsettled = maximum(unsettled, _pivot(rows, r, dofs[rows[r].index].acceleration, rounding))
        for r in range(on_joints, count):
            acceleration = dot6(rows[r].jacobian, pivots[rows[r].index].acceleration)
            unsettled = maximum(unsettled, _pivot(rows, r, acceleration, rounding))
        if sweeps >= PIVOTING_SWEEPS and any_lane(unsettled):
            _advance_point(rows, count, sweeps == PIVOTING_SWEEPS, splat(unsettled, 1.0))
            # Near the minimum, rounding can hold the point just outside a row's zone. A plain change of zone gets in.
            if sweeps % 3 != 1:
                for r in range(count):
                    enter_zone(rows, r, rows[r].point_error, unsettled)
            rounding = wp.min(2.0 * rounding, MOST_ROUNDING)
    return unsettled, sweeps
