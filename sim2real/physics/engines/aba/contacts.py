"""The rows of the shapes' contacts with the ground.

A contact has a row for each edge of its friction pyramid. `slack` remembers, in one float for each shape, the edges
that touched but did not press in the last step.
"""

from typing import Any

import warp as wp

from sim2real.physics.engines.aba.convex import cylinder_points, ellipsoid_point, mesh_points
from sim2real.physics.engines.aba.model import Model, Shape
from sim2real.physics.engines.aba.rows import UNBOUNDED, put_row
from sim2real.physics.engines.aba.softness import edge_weight, pressed
from sim2real.physics.engines.aba.support import BOX, CAPSULE, CYLINDER, MESH, SPHERE
from sim2real.physics.engines.ground import ground_under, height_over
from sim2real.spatial.algebra import constant, cross, dot, dot6, force_at, mat_times, select3, transposed, zero3
from sim2real.spatial.scalar import (  # noqa: F401
    absolute,
    add,
    any_lane,
    div,
    floor,
    less,
    maximum,
    mul,
    natural,
    select,
    splat,
    sqrt,
    sub,
)
from sim2real.spatial.types import spatial

EDGES = 4  # of each contact, whose zones are remembered. With 4 contacts, a shape's 16 bits are exact in a float.
ROUNDING = 1.0e-5  # [m]: more than two ways to compute a height can differ by


@wp.func
def tangent_towards(normal: Any, hint: Any) -> Any:
    """The unit vector across `normal` that is nearest to `hint`."""
    flat = hint - normal * dot(normal, hint)
    length = sqrt(dot(flat, flat))
    upright = less(length, 1.0e-12)
    return select3(upright, constant(length, wp.vec3(1.0, 0.0, 0.0)), flat * (1.0 / maximum(length, 1.0e-12)))


# A call that is not inlined copies the whole model.
@wp.func(inline=True)
def _put_edge(
    model: Model, s: int, contact: int, edge: int, jacobian: Any, weight: Any, aref: Any, slack: Any, rows: Any, r: int
) -> None:
    """It starts out pressing, unless its bit in `slack` says that it did not in the last step."""
    place = wp.where(edge < EDGES, EDGES * contact + edge, 30)
    turns = slack * (0.5 / float(1 << place))
    link = model.shapes[s].link
    guess = select(less(turns - floor(turns), 0.5), 1.0, -1.0)
    put_row(rows, r, link, model.shapes[s].body, model.carriers[link], weight, aref, 0.0, UNBOUNDED, guess)
    rows[r].jacobian = jacobian
    rows[r].shape = s
    rows[r].bit = wp.where(edge < EDGES, float(1 << place), 0.0)


@wp.func
def remember_slack(rows: Any, first: int, count: int, e: int, slack: Any) -> None:
    """For each shape, sum the bits of the edges that touch but do not press."""
    for s in range(slack.shape[0]):
        slack[s, e] = splat(slack[s, e], 0.0)
    r = natural(first)
    while r < count:
        s = natural(rows[r].shape)
        slack[s, e] = slack[s, e] + select(less(rows[r].stiffness, rows[r].weight), rows[r].bit, 0.0)
        r += 1


@wp.func(inline=True)
def _put_edges(
    model: Model, s: int, contact: int, edge: int, along: Any, across: Any, weight: Any, aref: Any, velocity: Any,
    slack: Any, rows: Any, first: int,
) -> None:  # fmt: skip
    """Two opposite edges of a friction pyramid whose rows begin at `first`."""
    slide = dot6(across, velocity) * model.shapes[s].softness.damping
    _put_edge(model, s, contact, edge, along + across, weight, aref - slide, slack, rows, first + edge)
    _put_edge(model, s, contact, edge + 1, along - across, weight, aref + slide, slack, rows, first + edge + 1)


@wp.func(inline=True)
def _contact(
    model: Model, s: int, k: int, point: Any, normal: Any, tangent: Any, depth: Any, mu: Any, mass: Any,
    velocity: Any, slack: Any, rows: Any, count: int,
) -> int:  # fmt: skip
    """Store the rows of shape s's contact k: the edges n +- mu t of its friction pyramid, or n alone."""
    shape = model.shapes[s]
    weight, push = pressed(shape.softness, depth, mass)
    weight = select(less(splat(depth, 0.0), depth), weight, 0.0)
    along = force_at(point, normal)
    aref = push - dot6(along, velocity) * shape.softness.damping
    if shape.frictions == 0:
        _put_edge(model, s, k, 0, along, weight, aref, slack, rows, count)
        return count + 1

    weight = edge_weight(weight, mu, model.impratio)
    other = cross(normal, tangent)
    _put_edges(model, s, k, 0, along, force_at(point, tangent * mu), weight, aref, velocity, slack, rows, count)
    _put_edges(model, s, k, 2, along, force_at(point, other * mu), weight, aref, velocity, slack, rows, count)
    for pair in range(2, shape.frictions):
        roll = other * wp.where(pair == 3, shape.roll, 0.0) + tangent * wp.where(pair == 4, shape.roll, 0.0)
        axis = normal * wp.where(pair == 2, shape.spin, 0.0) + roll
        _put_edges(model, s, k, 2 * pair, along, spatial(axis, zero3(mu)), weight, aref, velocity, slack, rows, count)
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
def _first_tangent(model: Model, s: int, normal: Any, offset: Any, links: Any) -> Any:
    """MuJoCo's choice is along a capsule, and otherwise the world's y. A wheel's is its axle, on any heading."""
    y = constant(normal.x, wp.vec3(0.0, 1.0, 0.0))
    if model.shapes[s].wheel != 0:
        return tangent_towards(normal, links[model.shapes[s].link].rotation.z)
    if model.shapes[s].form == CAPSULE:
        return tangent_towards(normal, offset)
    if model.ground.columns != 0:
        return tangent_towards(normal, y)
    return y


@wp.func(inline=True)
def _touch(
    model: Model, s: int, k: int, origin_w: Any, centre: Any, offset: Any, links: Any, geom_friction: Any,
    body_weight: Any, slack: Any, e: int, rows: Any, count: int,
) -> int:  # fmt: skip
    """Store the rows of shape s's point k, at `offset` from its centre, if it touches in any lane."""
    shape = model.shapes[s]
    height, normal = height_over(model.ground, origin_w + centre + offset)
    depth = (shape.radius + shape.margin) - height
    if not any_lane(less(splat(depth, 0.0), depth)):
        return count
    point = centre + offset - normal * ((height + shape.radius) * 0.5)  # Midway through the overlap.
    tangent = _first_tangent(model, s, normal, offset, links)
    own = geom_friction[shape.geom, e] * shape.own_friction
    mu = maximum(maximum(own, geom_friction[model.floor, e] * shape.other_friction), 1.0e-5)
    mass = body_weight[shape.body, e]
    velocity = links[shape.link].velocity
    return _contact(model, s, k, point, normal, tangent, depth, mu, mass, velocity, slack[s, e], rows, count)


@wp.func
def _reach(model: Model, s: int, up_l: Any) -> Any:
    """How far below its centre a shape can touch a level plane."""
    shape = model.shapes[s]
    if shape.form != BOX and shape.form != CAPSULE:
        return splat(up_l.x, shape.bound)
    lowest = splat(up_l.x, 0.0)
    for p in range(shape.first, shape.last):
        lowest = maximum(lowest, absolute(dot(up_l, model.points[p])))
    return lowest + (shape.radius + shape.margin + ROUNDING)


@wp.func
def _up(links: Any, link: int) -> Any:
    """The world's z in a link's axes."""
    return transposed(links[link].rotation).z


@wp.func
def _centre(model: Model, s: int, links: Any) -> Any:
    link = model.shapes[s].link
    return links[link].position + mat_times(links[link].rotation, model.shapes[s].centre)


@wp.func
def _near_height_field(model: Model, s: int, origin_w: Any, links: Any) -> bool:
    centre_w = origin_w + _centre(model, s, links)
    level, _normal = ground_under(model.ground, centre_w)
    return any_lane(less(centre_w.z - level, model.shapes[s].bound))


@wp.func
def _may_touch(model: Model, s: int, origin_w: Any, links: Any) -> bool:
    """Whether the shape is near enough to the ground in any lane."""
    if model.ground.columns != 0:
        return _near_height_field(model, s, origin_w, links)
    link = natural(model.shapes[s].link)
    height = origin_w.z + links[link].position.z + dot(_up(links, link), model.shapes[s].centre)
    if not any_lane(less(height, model.shapes[s].bound)):
        return False
    return any_lane(less(height, _reach(model, s, _up(links, link))))


@wp.func
def _has_fixed_points(shape: Shape) -> bool:
    return shape.form == BOX or shape.form == CAPSULE or shape.form == SPHERE


@wp.func
def _fixed_point_rows(
    model: Model, s: int, origin_w: Any, links: Any, geom_friction: Any, body_weight: Any, slack: Any, e: int,
    rows: Any, first: int,
) -> int:  # fmt: skip
    """Of a sphere, a capsule or a box."""
    shape = model.shapes[s]
    centre = _centre(model, s, links)
    count = int(first)
    k = int(0)
    while k < shape.contacts:
        fixed = mat_times(links[shape.link].rotation, model.points[shape.first + k])
        at = fixed * select(less(fixed.z, 0.0), 1.0, wp.where(shape.form == BOX, -1.0, 1.0))
        count = _touch(model, s, k, origin_w, centre, at, links, geom_friction, body_weight, slack, e, rows, count)
        k += 1
    return count


@wp.func
def _support_point_rows(
    model: Model, s: int, origin_w: Any, links: Any, geom_friction: Any, body_weight: Any, slack: Any, e: int,
    rows: Any, first: int,
) -> int:  # fmt: skip
    """Of any other shape. Even on a step's edge, it touches with its lowest points."""
    shape = model.shapes[s]
    centre = _centre(model, s, links)
    count = int(first)
    level, _normal = ground_under(model.ground, origin_w + centre)
    a, b, c, d = _support_points(model, shape, _up(links, shape.link), origin_w.z + centre.z - level)
    for k in range(shape.contacts):
        at = mat_times(links[shape.link].rotation, wp.where(k < 2, wp.where(k == 0, a, b), wp.where(k == 2, c, d)))
        count = _touch(model, s, k, origin_w, centre, at, links, geom_friction, body_weight, slack, e, rows, count)
    return count


@wp.func
def contact_rows(
    model: Model, origins_w: Any, links: Any, geom_friction: Any, body_weight: Any, slack: Any, e: int, rows: Any,
    first: int, starts: wp.array[int],
) -> int:  # fmt: skip
    """Store the contact rows from row `first` on, and return the number of rows in all.

    Link i's rows end at `starts[i + 1]`.
    """
    count = int(first)
    s = int(0)
    i = int(0)
    while i < model.joints.shape[0]:
        while s < model.shapes.shape[0] and model.shapes[s].link == i:
            origin_w = origins_w[natural(model.joints[i].base)]
            if _may_touch(model, s, origin_w, links):
                if _has_fixed_points(model.shapes[s]):
                    count = _fixed_point_rows(
                        model, s, origin_w, links, geom_friction, body_weight, slack, e, rows, count
                    )
                else:
                    count = _support_point_rows(
                        model, s, origin_w, links, geom_friction, body_weight, slack, e, rows, count
                    )
            s += 1
        i += 1
        starts[i] = count
    return count
