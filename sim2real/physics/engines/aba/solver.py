"""Finds the acceleration at which every row's force obeys its law: the minimum of MuJoCo's convex cost.

With each row's zone assumed, the problem is linear and one articulated-body sweep solves it: a joint's row adds its
weight to that joint's armature, a link's row the rank-one `weight j j'` to that link's inertia, and the rows that join
two links are solved between its two passes. When the result leaves every row in its assumed zone it is the exact
minimum, and that is the only way to stop.

At first, rows that left their zone simply change it. That is quick but can cycle, so most later sweeps are Newton
steps with a line search, which cannot. A lane that has settled keeps its zones, and further sweeps for its neighbours'
sake reproduce its result bit for bit. So would a limb in which no zone changed, and the inward pass skips it.
"""

from typing import Any

import warp as wp

from sim2real.dynamics.articulated import absorb_link, sweep_outward
from sim2real.dynamics.kinematics import with_link
from sim2real.dynamics.tree import Joint
from sim2real.physics.engines.aba.coupling import apply_forces, project, solve_forces
from sim2real.physics.engines.aba.model import Limb, Model
from sim2real.physics.engines.aba.rows import enter_zone, row_force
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
    natural,
    select,
    splat,
    sub,
)

PIVOTING_SWEEPS = 8
COUPLED_PIVOTS = 3  # Changes of the coupled rows' zones within one of those sweeps, which cost far less than another.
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
def children_force(limbs: wp.array[Limb], limb: int, pivots: Any) -> Any:
    """The sum of the forces in the first pivots of the limbs that hang from `limb`."""
    force = zero6(pivots[0].compliance)
    child = limbs[limb].child
    while child > 0:
        force = force + pivots[limbs[child].first].force
        child = limbs[child].sibling
    return force


@wp.func
def _gather_children(limbs: wp.array[Limb], limb: int, k: int, pivots: Any) -> None:
    """Set pivot k to the sum of what hangs from a limb. In passes, as `_add_link_rows`."""
    nothing = zero_inertia(pivots[0].compliance)
    angular = nothing.angular
    linear = nothing.linear
    child = limbs[limb].child
    while child > 0:
        angular = angular + pivots[limbs[child].first].inertia.angular
        linear = linear + pivots[limbs[child].first].inertia.linear
        child = limbs[child].sibling
    pivots[k].inertia.angular = angular
    pivots[k].inertia.linear = linear

    coupling = nothing.coupling
    child = limbs[limb].child
    while child > 0:
        coupling = coupling + pivots[limbs[child].first].inertia.coupling
        child = limbs[child].sibling
    pivots[k].inertia.coupling = coupling
    pivots[k].force = children_force(limbs, limb, pivots)


@wp.func
def _sweep_limb(model: Model, limb: int, links: Any, rows: Any, starts: wp.array[int], dofs: Any, pivots: Any) -> None:
    """Inward along a limb. What its parent feels of it is left in the pivot of its first link."""
    k = natural(model.limbs[limb].first)
    i = model.limbs[limb].last
    _gather_children(model.limbs, limb, k, pivots)
    while i >= k:
        if starts[i] < starts[i + 1]:
            _add_link_rows(rows, starts[i], starts[i + 1], k, pivots)
        if model.joints[i].parent >= 0:
            absorb_link(model.joints, i, k, links, dofs, pivots)
        else:
            pivots[k].inertia = with_link(pivots[k].inertia, links, k)
            pivots[k].force = pivots[k].force - links[k].bias
        i -= 1


@wp.func
def _inward(model: Model, changed: int, links: Any, rows: Any, starts: wp.array[int], dofs: Any, pivots: Any) -> None:
    """Factor the linear problem of the assumed zones, which are as in the last sweep outside the `changed` limbs."""
    for k in range(model.limbs.shape[0] - 1, -1, -1):
        if (model.limbs[k].bit & changed) != 0:
            _sweep_limb(model, k, links, rows, starts, dofs, pivots)


@wp.func
def _outward(model: Model, links: Any, dofs: Any, pivots: Any) -> None:
    tree = int(0)
    while tree < model.bases.shape[0]:
        sweep_outward(model.joints, natural(model.bases[tree]), links, pivots, dofs)
        tree += 1


@wp.func
def _assumed_force(rows: Any, r: int) -> Any:
    return rows[r].held + rows[r].stiffness * rows[r].error


@wp.func
def _record(rows: Any, r: int, error: Any, suspects: wp.array[int], count: int) -> int:
    """Store the row's result. If its force differs from its law's in any lane, add it to the `count` suspects.

    There is no branch, since no processor could predict it.
    """
    rows[r].error = error
    differs = any_lane(row_force(rows, r) - _assumed_force(rows, r))
    suspects[natural(count)] = r
    return count + int(differs)


@wp.func
def _check_rows(
    model: Model, rows: Any, starts: wp.array[int], count: int, dofs: Any, pivots: Any, suspects: wp.array[int]
) -> int:
    """Record every row's result, and return the number of suspects."""
    found = int(0)
    r = int(0)
    last = starts[0]
    while r < last:
        found = _record(rows, r, rows[r].aref - dofs[natural(rows[r].index)].acceleration, suspects, found)
        r += 1
    while r < starts[model.joints.shape[0]]:
        link = natural(rows[r].index)
        acceleration = pivots[link].acceleration
        last = starts[link + 1]
        while r < last:
            found = _record(rows, r, rows[r].aref - dot6(rows[r].jacobian, acceleration), suspects, found)
            r += 1
    while r < count:
        found = _record(rows, r, rows[r].error, suspects, found)
        r += 1
    return found


@wp.func
def _pivot(rows: Any, r: int, rounding: float) -> Any:
    """If the row left its zone, return 1 and move it to the next zone on its way.

    Friction that reverses therefore passes through sticking, where it usually belongs.
    """
    weight = rows[r].weight
    stiffness = rows[r].stiffness
    lawful = row_force(rows, r)
    left = less(weight * (absolute(rows[r].aref) + 1.0) * rounding, absolute(lawful - _assumed_force(rows, r)))
    # Sums, since a select of the old value compiles to a masked store, which is slow.
    rows[r].held = select(left, select(stiffness, lawful, 0.0), 0.0) + select(left, 0.0, rows[r].held)
    rows[r].stiffness = stiffness + select(left, weight - stiffness - stiffness, 0.0)
    return left


@wp.func
def _couple(joints: wp.array[Joint], pivoting: int, links: Any, rows: Any, c: Any, dofs: Any, pivots: Any) -> None:
    """Between the passes, solve for the coupled rows' forces, with up to `pivoting` changes of their zones."""
    modes = project(joints, links, dofs, pivots, c)
    left = int(pivoting)
    moved = bool(True)
    while moved:
        solve_forces(rows, c)
        moved = bool(False)
        r = natural(c.first)
        while left > 0 and r < c.first + c.count:
            if any_lane(_pivot(rows, r, ROUNDING)):
                moved = bool(True)
            r += 1
        left -= 1
    apply_forces(joints, modes, c, dofs, pivots)


@wp.func
def _change_zones(
    suspects: wp.array[int], found: int, rounding: float, smooth: Any, rows: Any, on_joints: int, dofs: Any
) -> tuple[Any, int]:
    """Return 1 where any of the suspects left its zone, and the limbs that feel it."""
    unsettled = splat(smooth[0].force, 0.0)
    changed = int(0)
    k = int(0)
    while k < found:
        r = natural(suspects[k])
        left = _pivot(rows, r, rounding)
        unsettled = maximum(unsettled, left)
        changed |= rows[r].limbs * int(any_lane(left))
        if r < on_joints:
            _load_joint(natural(rows[r].index), smooth, rows, dofs)
        k += 1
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
    model: Model, links: Any, smooth: Any, rows: Any, starts: wp.array[int], suspects: wp.array[int], coupled: Any,
    dofs: Any, pivots: Any,
) -> tuple[Any, int]:  # fmt: skip
    """Leave accelerations in `dofs` and `pivots`, and errors in `rows`. Return 1 where it failed, and the sweeps.

    The joints' rows come first. Those on link i are `starts[i]` to `starts[i + 1]` - 1, and the `coupled` ones are
    last. `suspects` is scratch.
    """
    on_joints = starts[0]
    count = coupled.first + coupled.count
    unsettled = splat(links[0].mass, 1.0)
    changed = int(ALL_LIMBS)
    sweeps = int(0)
    rounding = float(ROUNDING)
    _load_joints(model, smooth, rows, dofs)
    while sweeps < MAX_SWEEPS and changed != 0:
        _inward(model, changed | coupled.limbs, links, rows, starts, dofs, pivots)
        sweeps += 1
        if coupled.count > 0:
            pivoting = wp.where(sweeps < PIVOTING_SWEEPS, COUPLED_PIVOTS, 0)
            _couple(model.joints, pivoting, links, rows, coupled, dofs, pivots)
        _outward(model, links, dofs, pivots)
        if coupled.geared != 0:
            _load_joints(model, smooth, rows, dofs)
        found = _check_rows(model, rows, starts, count, dofs, pivots, suspects)
        if sweeps >= PIVOTING_SWEEPS:
            for r in range(count):
                rows[r].force = _assumed_force(rows, r)
        unsettled, changed = _change_zones(suspects, found, rounding, smooth, rows, on_joints, dofs)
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
