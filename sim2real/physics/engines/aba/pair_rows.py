"""The rows of the contacts in the slots. Each row's `jacobian` is its direction on b, about the contact's point."""

from typing import Any

import warp as wp

from sim2real.dynamics.tree import Joint
from sim2real.physics.engines.aba.contacts import tangent_towards
from sim2real.physics.engines.aba.coupling import store6
from sim2real.physics.engines.aba.rows import COUPLED, UNBOUNDED, put_row
from sim2real.spatial.algebra import constant, cross, dot6, force_at, select3, velocity_at, zero3
from sim2real.spatial.scalar import absolute, add, div, less, mul, natural, select, splat, sub  # noqa: F401
from sim2real.spatial.types import spatial


@wp.func(inline=True)
def _friction(slots: Any, k: int, pair: int, tangent: Any) -> Any:
    """What a pair of opposite edges adds to the normal, or takes from it."""
    zero = zero3(tangent.x)
    other = cross(slots[k].normal, tangent)
    if pair == 0:
        return spatial(zero, tangent * slots[k].sliding)
    if pair == 1:
        return spatial(zero, other * slots[k].sliding_across)
    if pair == 2:
        return spatial(slots[k].normal * slots[k].turning.x, zero)
    if pair == 3:
        return spatial(tangent * slots[k].turning.y, zero)
    return spatial(other * slots[k].turning.z, zero)


@wp.func(inline=True)
def _put_edges(slots: Any, k: int, edges: int, limbs: int, rows: Any, first: int) -> None:
    """MuJoCo's first tangent is towards the world's y, or its z if the normal is near y."""
    normal = slots[k].normal
    y = constant(normal.x, wp.vec3(0.0, 1.0, 0.0))
    tangent = tangent_towards(normal, select3(less(absolute(normal.y), 0.5), y, wp.vec3(0.0, 0.0, 1.0)))
    edge = int(0)
    while edge < edges:
        jacobian = spatial(zero3(normal.x), normal) + _friction(slots, k, edge // 2, tangent) * float(
            1 - 2 * (edge % 2)
        )
        weight = select(less(splat(normal.x, float(edge)), slots[k].edges), slots[k].weight, 0.0)
        aref = slots[k].push - dot6(jacobian, slots[k].damped)
        put_row(rows, first + edge, 0, COUPLED, limbs, weight, aref, 0.0, UNBOUNDED, aref)
        rows[first + edge].jacobian = jacobian
        edge += 1


@wp.func
def _carries(first: int, end: int, link: Any) -> Any:
    return less(absolute(link - 0.5 * float(first + end - 1)), 0.5 * float(end - first))


@wp.func(inline=True)
def _put_jacobians(
    joints: wp.array[Joint], origins_w: Any, links: Any, slots: Any, k: int, edges: int, rows: Any, c: Any
) -> None:
    """A joint moves the contact if it carries just one of the two links."""
    n = int(0)
    while n < c.length:
        i = natural(c.chain[n])
        dof = natural(joints[i].dof)
        side = _carries(i, joints[i].end, slots[k].link_b) - _carries(i, joints[i].end, slots[k].link_a)
        point = slots[k].point - (origins_w[natural(joints[i].base)] - origins_w[0])
        r = k * edges
        if joints[i].parent < 0:
            while r < (k + 1) * edges:
                force = force_at(point, rows[c.first + r].jacobian.linear)
                moment = force.angular + rows[c.first + r].jacobian.angular
                store6(c.jacobian[r], dof, spatial(moment, force.linear) * side)
                r += 1
        else:
            motion = spatial(links[i].axis.angular, velocity_at(links[i].axis, point)) * side
            while r < (k + 1) * edges:
                c.jacobian[r, dof + joints[i].play] = splat(side, 0.0)
                c.jacobian[r, dof] = dot6(motion, rows[c.first + r].jacobian)
                r += 1
        n += 1


@wp.func
def pair_rows(
    joints: wp.array[Joint], origins_w: Any, links: Any, slots: Any, used: int, edges: int, rows: Any, c: Any
) -> None:
    """They are the first of the coupled rows, `edges` for each slot."""
    k = int(0)
    while k < used:
        _put_edges(slots, k, edges, c.limbs, rows, c.first + k * edges)
        _put_jacobians(joints, origins_w, links, slots, k, edges, rows, c)
        k += 1
