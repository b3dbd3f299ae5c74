"""Constraint rows: joint friction, joint limits and ground contacts.

Every row follows one law. With J a its acceleration, its force is

    clamp(weight (aref - J a), low, high)

which is the gradient of MuJoCo's cost: [-budget, budget] gives dry friction, and [0, inf) a limit or one edge of a
friction pyramid. A row is stored if any lane needs it, and has no weight in the other lanes.
"""

from functools import cache
from typing import Any

import warp as wp

from sim2real.physics.engines.aba.convex import cylinder_points, ellipsoid_point, mesh_points
from sim2real.physics.engines.aba.model import Model, Shape, Softness
from sim2real.physics.engines.aba.support import BOX, CAPSULE, CYLINDER, MESH, SPHERE
from sim2real.physics.engines.ground import ground_under, height_over
from sim2real.spatial.algebra import constant, cross, dot, dot6, force_at, mat_times, select3, transposed_times, zero3
from sim2real.spatial.scalar import (  # noqa: F401
    add,
    any_lane,
    clamp,
    div,
    less,
    maximum,
    mul,
    power,
    select,
    splat,
    sqrt,
    sub,
)
from sim2real.spatial.types import TYPES, spatial

UNBOUNDED = 1.0e30
FRICTION = -1  # Values of `Row.body` for the rows on a joint.
LIMIT = -2


@cache
def row_type(Real: Any) -> Any:
    Spatial: Any = TYPES[Real].Spatial
    Padding: Any = wp.types.vector(max(wp.types.type_size(Real) - 2, 1), wp.int32)  # keeps every row's lanes aligned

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
        # At the last sweep's result, and at the line search's point.
        error: Real  # aref - J a
        force: Real
        point_error: Real
        point_force: Real
        index: int  # link or dof
        body: int  # MuJoCo's id, or FRICTION or LIMIT
        padding: Padding

    return Row


@wp.func
def enter_zone(rows: Any, r: int, error: Any, where: Any) -> None:
    """In the lanes `where`, assume the zone that the row is in at `error`."""
    wanted = rows[r].weight * error
    force = clamp(wanted, rows[r].low, rows[r].high)
    inside = less(rows[r].low, wanted) * less(wanted, rows[r].high)
    rows[r].stiffness = select(where, select(inside, rows[r].weight, 0.0), rows[r].stiffness)
    rows[r].held = select(where, select(inside, 0.0, force), rows[r].held)


@wp.func
def put_row(rows: Any, r: int, index: int, body: int, weight: Any, aref: Any, low: Any, high: Any) -> None:
    rows[r].index = index
    rows[r].body = body
    rows[r].weight = weight
    rows[r].aref = aref
    rows[r].low = splat(weight, low)
    rows[r].high = splat(weight, high)
    enter_zone(rows, r, aref, splat(weight, 1.0))


@wp.func
def _impedance(soft: Softness, depth: Any) -> Any:
    """MuJoCo's sigmoid from d_min to d_max: two power curves that meet at the midpoint."""
    x = clamp(depth * soft.inverse_width, 0.0, 1.0)
    upper = less(splat(x, soft.midpoint), x)
    span = select(upper, 1.0 - soft.midpoint, soft.midpoint)
    ratio = select(upper, 1.0 - x, x) / span
    curve = ratio * ratio
    if soft.power != 2.0:
        curve = power(ratio, splat(x, soft.power))
    return soft.d_min + select(upper, 1.0 - curve * span, curve * span) * (soft.d_max - soft.d_min)


@wp.func
def joint_rows(
    model: Model, qpos: Any, qvel: Any, friction: Any, jnt_range: Any, dof_weight: Any, e: int, rows: Any
) -> int:
    """Store the friction and limit rows from row 0 on, and return their number."""
    count = int(0)
    for c in range(model.coordinates.shape[0]):
        joint = model.coordinates[c]
        speed = qvel[joint.dof, e]
        inertia = dof_weight[joint.dof, e]

        budget = friction[joint.dof, e]
        rubbing = less(splat(budget, 0.0), budget)
        if any_lane(rubbing):
            weight = select(rubbing, inertia * (joint.friction.d_min / (1.0 - joint.friction.d_min)), 0.0)
            put_row(rows, count, joint.dof, FRICTION, weight, speed * -joint.friction.damping, 0.0 - budget, budget)
            count += 1

        if joint.limited != 0:
            below = jnt_range[2 * joint.joint, e] - qpos[joint.qpos, e]
            above = qpos[joint.qpos, e] - jnt_range[2 * joint.joint + 1, e]
            depth = maximum(below, above)
            beyond = less(splat(depth, 0.0), depth)
            if any_lane(beyond):
                lower = less(above, below)
                d = _impedance(joint.limit, depth)
                push = d * depth * joint.limit.stiffness
                aref = select(lower, push, 0.0 - push) - speed * joint.limit.damping
                low = select(lower, 0.0, -UNBOUNDED)
                high = select(lower, UNBOUNDED, 0.0)
                put_row(rows, count, joint.dof, LIMIT, select(beyond, inertia * d / (1.0 - d), 0.0), aref, low, high)
                count += 1
    return count


@wp.func
def _tangent(normal: Any, hint: Any) -> Any:
    """The unit vector in the ground that is nearest to `hint`."""
    flat = hint - normal * dot(normal, hint)
    length = sqrt(dot(flat, flat))
    upright = less(length, 1.0e-12)
    return select3(upright, constant(length, wp.vec3(1.0, 0.0, 0.0)), flat * (1.0 / maximum(length, 1.0e-12)))


@wp.func
def _put_edges(shape: Shape, along: Any, across: Any, weight: Any, aref: Any, velocity: Any, rows: Any, r: int) -> None:
    """Two opposite edges of a friction pyramid."""
    slide = dot6(across, velocity) * shape.softness.damping
    rows[r].jacobian = along + across
    rows[r + 1].jacobian = along - across
    put_row(rows, r, shape.link, shape.body, weight, aref - slide, 0.0, UNBOUNDED)
    put_row(rows, r + 1, shape.link, shape.body, weight, aref + slide, 0.0, UNBOUNDED)


@wp.func
def _contact(
    shape: Shape, impratio: float, point: Any, normal: Any, hint: Any, depth: Any, mu: Any, mass: Any,
    velocity: Any, rows: Any, count: int,
) -> int:  # fmt: skip
    """Store one contact's rows: the edges n +- mu t of its friction pyramid, or n alone."""
    d = _impedance(shape.softness, depth)
    weight = select(less(splat(depth, 0.0), depth), mass * d / (1.0 - d), 0.0)
    push = d * depth * shape.softness.stiffness
    along = force_at(point, normal)
    aref = push - dot6(along, velocity) * shape.softness.damping
    if shape.frictions == 0:
        rows[count].jacobian = along
        put_row(rows, count, shape.link, shape.body, weight, aref, 0.0, UNBOUNDED)
        return count + 1

    weight = weight * impratio / ((1.0 + mu * mu) * 2.0 * mu * mu)
    tangent = _tangent(normal, hint)
    for pair in range(shape.frictions):
        across = force_at(point, tangent * mu)
        if pair == 2:
            across = spatial(normal * shape.spin, zero3(mu))
        elif pair > 2:
            across = spatial(tangent * shape.roll, zero3(mu))
        _put_edges(shape, along, across, weight, aref, velocity, rows, count + 2 * pair)
        tangent = cross(normal, tangent)
    return count + 2 * shape.frictions


@wp.func
def _support_points(model: Model, shape: Shape, up_l: Any, height: Any) -> tuple[Any, Any, Any, Any]:
    """Of a shape that has no fixed ones, in the link's axes."""
    if shape.form == MESH:
        a, b, c, d = mesh_points(model.points, shape.first, shape.last, up_l, height - shape.margin)
    elif shape.form == CYLINDER:
        a, b, c, d = cylinder_points(model.points, shape.first, up_l)
    else:
        a = ellipsoid_point(model.points, shape.first, up_l)
        b = a
        c = a
        d = a
    return a, b, c, d


@wp.func
def _touch(
    model: Model, shape: Shape, origin_w: Any, centre: Any, offset: Any, mu: Any, mass: Any, velocity: Any,
    rows: Any, count: int,
) -> int:  # fmt: skip
    """Store the rows of the shape's point at `offset` from its centre, if it touches in any lane."""
    height, normal = height_over(model.ground, origin_w + centre + offset)
    depth = (shape.radius + shape.margin) - height
    if not any_lane(less(splat(depth, 0.0), depth)):
        return count
    point = centre + offset - normal * ((height + shape.radius) * 0.5)  # Midway through the overlap.
    hint = constant(depth, wp.vec3(0.0, 1.0, 0.0))
    if shape.form == CAPSULE:
        hint = offset
    return _contact(shape, model.impratio, point, normal, hint, depth, mu, mass, velocity, rows, count)


@wp.func
def contact_rows(
    model: Model, origin_w: Any, links: Any, geom_friction: Any, body_weight: Any, e: int, rows: Any, first: int
) -> int:
    """Store the contact rows from row `first` on, and return the number of rows in all."""
    count = int(first)
    for s in range(model.shapes.shape[0]):
        shape = model.shapes[s]
        rotation = links[shape.link].rotation
        centre = links[shape.link].position + mat_times(rotation, shape.centre)
        centre_w = origin_w + centre
        level, _normal = ground_under(model.ground, centre_w)
        height = centre_w.z - level
        if not any_lane(less(height, shape.bound)):
            continue

        up = constant(height, wp.vec3(0.0, 0.0, 1.0))  # Even on a step's edge, a shape touches with its lowest points.
        own = geom_friction[shape.geom, e] * shape.own_friction
        mu = maximum(maximum(own, geom_friction[model.floor, e] * shape.floor_friction), 1.0e-5)
        mass = body_weight[shape.body, e]
        velocity = links[shape.link].velocity
        if shape.form == BOX or shape.form == CAPSULE or shape.form == SPHERE:
            for p in range(shape.first, shape.last):
                offset = mat_times(rotation, model.points[p])
                if shape.form == BOX:
                    offset = offset * select(less(dot(offset, up), 0.0), 1.0, -1.0)
                count = _touch(model, shape, origin_w, centre, offset, mu, mass, velocity, rows, count)
        else:
            a, b, c, d = _support_points(model, shape, transposed_times(rotation, up), height)
            for k in range(shape.contacts):
                support = mat_times(rotation, wp.where(k < 2, wp.where(k == 0, a, b), wp.where(k == 2, c, d)))
                count = _touch(model, shape, origin_w, centre, support, mu, mass, velocity, rows, count)
    return count
