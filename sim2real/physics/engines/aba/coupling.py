"""Rows that join two links, solved inside a sweep by a Schur complement.

Such a row cannot be added to one link's inertia. But the inward pass has factored the rest as L D L', so a walk to the
base gives u = L^-1 J' for each of them, and G = u' D^-1 u is how each accelerates under another's force. Their forces
solve (G + 1 / stiffness) force = aref - free, and enter the outward pass as u force.

A mode is one entry of u: a free base has six, and a link one. Where a gear can act on a servo apart from its backlash,
their motion against each other is one more. `jacobian` holds a base's six as a spatial force at its first dof, a link's
at its own, and the servo's extra share at the backlash's.
"""

from typing import Any

import warp as wp

from sim2real.dynamics.tree import Joint
from sim2real.spatial.algebra import dot6, sym6_solve, zero6
from sim2real.spatial.scalar import add, div, maximum, mul, natural, splat, sub  # noqa: F401
from sim2real.spatial.types import spatial, vec3


@wp.func
def load6(array: Any, k: int) -> Any:
    return spatial(vec3(array[k], array[k + 1], array[k + 2]), vec3(array[k + 3], array[k + 4], array[k + 5]))


@wp.func
def store6(array: Any, k: int, value: Any) -> None:
    array[k] = value.angular.x
    array[k + 1] = value.angular.y
    array[k + 2] = value.angular.z
    array[k + 3] = value.linear.x
    array[k + 4] = value.linear.y
    array[k + 5] = value.linear.z


@wp.func
def list_chain(joints: wp.array[Joint], carriers: wp.array[int], limbs: int, chain: wp.array[int]) -> int:
    """Return its length."""
    length = int(0)
    i = joints.shape[0] - 1
    while i >= 0:
        chain[natural(length)] = i
        length += int((carriers[i] & ~limbs) == 0 and (joints[i].parent >= 0 or joints[i].free != 0))
        i -= 1
    return length


@wp.func(inline=True)
def _pass_inward(joints: wp.array[Joint], links: Any, dofs: Any, pivots: Any, c: Any, r: int) -> int:
    """Store row r's u and `free`, and D^-1 u as the `response`. Return the number of modes.

    Until the outward pass, each pivot's `acceleration` has room for the force that its children pass on.
    """
    jacobian = c.jacobian[r]
    passed = c.passed[r]
    response = c.response
    free = splat(links[0].mass, 0.0)
    k = int(0)
    while k < c.length:
        pivots[natural(c.chain[k])].acceleration = zero6(free)
        k += 1
    m = int(0)
    k = int(0)
    while k < c.length:
        i = natural(c.chain[k])
        dof = natural(joints[i].dof)
        carried = pivots[i].acceleration
        if joints[i].parent < 0:
            force = carried + load6(jacobian, dof)
            motion = sym6_solve(pivots[i].inertia, force)
            store6(passed, m, force)
            store6(response, m, motion)
            free = free + dot6(motion, pivots[i].force)
            m += 6
        else:
            u = jacobian[dof] + dot6(links[i].axis, carried)
            if (c.geared & joints[i].play) != 0:
                against = jacobian[dof + 1] / (dofs[dof].inertia + dofs[dof + 1].inertia)
                passed[m] = jacobian[dof + 1]
                response[m] = against
                free = free + against * (dofs[dof].force - dofs[dof + 1].force)
                u = u + against * dofs[dof + 1].inertia
                m += 1
            passed[m] = u
            response[m] = u * pivots[i].compliance
            free = free + u * pivots[i].free_acceleration
            parent = natural(joints[i].parent)
            pivots[parent].acceleration = pivots[parent].acceleration + carried - pivots[i].gain * u
            m += 1
        k += 1
    c.unknowns[r].free = free
    return m


@wp.func
def _row_start(r: int) -> int:
    return natural((r * (r + 1)) >> 1)


@wp.func(inline=True)
def project(joints: wp.array[Joint], links: Any, dofs: Any, pivots: Any, c: Any) -> int:
    """After the inward pass, find G and `free`. Return the number of modes."""
    modes = int(0)
    r = int(0)
    while r < c.count:
        modes = _pass_inward(joints, links, dofs, pivots, c, r)
        s = int(0)
        while s <= r:
            total = splat(links[0].mass, 0.0)
            m = int(0)
            while m < modes:
                total = total + c.response[m] * c.passed[s, m]
                m += 1
            c.gram[_row_start(r) + s] = total
            s += 1
        r += 1
    return modes


@wp.func(inline=True)
def _factor(rows: Any, c: Any) -> None:
    """As L D L', with the forward substitution left in `force`. A row at a bound has no force, and so a `mass` of 0."""
    unknowns = c.unknowns
    r = int(0)
    while r < c.count:
        start = _row_start(r)
        pivot = c.gram[start + r]
        wanted = rows[c.first + r].aref - unknowns[r].free
        s = int(0)
        while s < r:
            entry = c.gram[start + s]
            above = _row_start(s)
            k = int(0)
            while k < s:
                entry = entry - unknowns[k].scaled * c.factor[above + k]
                k += 1
            unknowns[s].scaled = entry
            share = entry * unknowns[s].mass
            c.factor[start + s] = share
            pivot = pivot - entry * share
            wanted = wanted - share * unknowns[s].force
            s += 1
        stiffness = rows[c.first + r].stiffness
        unknowns[r].mass = stiffness / (1.0 + stiffness * maximum(pivot, 0.0))
        unknowns[r].force = wanted
        r += 1


@wp.func(inline=True)
def solve_forces(rows: Any, c: Any) -> None:
    """In the rows' assumed zones. Each row gets its `error`."""
    _factor(rows, c)
    unknowns = c.unknowns
    r = c.count - 1
    while r >= 0:
        force = unknowns[r].force * unknowns[r].mass
        s = r + 1
        while s < c.count:
            force = force - c.factor[_row_start(s) + r] * unknowns[s].force
            s += 1
        unknowns[r].force = force
        r -= 1
    r = int(0)
    while r < c.count:
        error = rows[c.first + r].aref - unknowns[r].free
        s = int(0)
        while s < c.count:
            error = error - c.gram[_row_start(wp.max(r, s)) + natural(wp.min(r, s))] * unknowns[s].force
            s += 1
        rows[c.first + r].error = error
        r += 1


@wp.func(inline=True)
def apply_forces(joints: wp.array[Joint], modes: int, c: Any, dofs: Any, pivots: Any) -> None:
    """Add them to what the outward pass reads. The next sweep must therefore repeat these limbs, and their joints."""
    response = c.response
    m = int(0)
    while m < modes:
        total = splat(response[m], 0.0)
        r = int(0)
        while r < c.count:
            total = total + c.passed[r, m] * c.unknowns[r].force
            r += 1
        response[m] = total
        m += 1
    m = int(0)
    k = int(0)
    while k < c.length:
        i = natural(c.chain[k])
        if joints[i].parent < 0:
            pivots[i].force = pivots[i].force + load6(response, m)
            m += 6
        else:
            if (c.geared & joints[i].play) != 0:
                dofs[joints[i].dof].force = dofs[joints[i].dof].force + response[m]
                m += 1
            pivots[i].free_acceleration = pivots[i].free_acceleration + response[m] * pivots[i].compliance
            m += 1
        k += 1


@wp.func(inline=True)
def add_joint_forces(joints: wp.array[Joint], c: Any, r: int, force: Any, e: int, total: Any) -> None:
    """Add J' force of row r to the hinges and slides in `total`."""
    k = int(0)
    while k < c.length:
        i = natural(c.chain[k])
        if joints[i].parent >= 0:
            dof = natural(joints[i].dof)
            on_link = c.jacobian[r, dof] * force
            total[dof, e] = total[dof, e] + on_link
            if joints[i].play != 0:
                total[dof + 1, e] = total[dof + 1, e] + on_link
                total[dof, e] = total[dof, e] + c.jacobian[r, dof + 1] * force
        k += 1
