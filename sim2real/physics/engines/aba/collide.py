"""Finds the contacts between moving bodies, and puts them in slots.

Each environment fills its slots from the first on, so one slot holds different pairs in different lanes, and a lane
needs only as many as its busiest environment. Positions are in world axes, from the first tree's origin.
"""

from typing import Any

import warp as wp

from sim2real.dynamics.inertia import constant_rotation
from sim2real.physics.engines.aba.boxes import box_box
from sim2real.physics.engines.aba.pairs import Pair, Part
from sim2real.physics.engines.aba.rounded import capsule_box, capsule_capsule
from sim2real.physics.engines.aba.softness import edge_weight, pressed, reduced_mass
from sim2real.spatial.algebra import (
    absolute3,
    constant,
    dot,
    largest,
    mat_times,
    product,
    transposed_times,
    velocity_at,
    zero6,
)
from sim2real.spatial.scalar import (  # noqa: F401
    absolute,
    add,
    any_lane,
    div,
    less,
    maximum,
    mul,
    natural,
    select,
    splat,
    sub,
)
from sim2real.spatial.types import spatial, vec3


@wp.func
def _place(parts: wp.array[Part], origins_w: Any, links: Any, placed: Any) -> None:
    """Of a sphere or a capsule, only the z axis."""
    k = int(0)
    while k < parts.shape[0]:
        if parts[k].link < 0:
            placed[k].centre = constant(origins_w[0].x, parts[k].centre) - origins_w[0]
            placed[k].axes = constant_rotation(origins_w[0].x, parts[k].axes)
        else:
            link = natural(parts[k].link)
            centre = links[link].position + mat_times(links[link].rotation, parts[k].centre)
            if parts[k].base != 0:
                centre = centre + (origins_w[parts[k].base] - origins_w[0])
            placed[k].centre = centre
            if parts[k].box != 0:
                placed[k].axes = product(links[link].rotation, parts[k].axes)
            else:
                placed[k].axes.z = mat_times(links[link].rotation, parts[k].axes.z)
        k += 1


@wp.func(inline=True)
def _beyond_faces(parts: wp.array[Part], placed: Any, box: int, other: int, apart: Any) -> Any:
    """The largest gap between a face of the box and the other part."""
    axes = placed[box].axes
    gaps = absolute3(transposed_times(axes, apart)) - constant(apart.x, parts[box].half)
    gaps = gaps - absolute3(transposed_times(axes, placed[other].axes.z)) * parts[other].half.z
    if parts[other].box == 0:
        return largest(gaps) - parts[other].radius
    gaps = gaps - absolute3(transposed_times(axes, placed[other].axes.x)) * parts[other].half.x
    return largest(gaps - absolute3(transposed_times(axes, placed[other].axes.y)) * parts[other].half.y)


@wp.func(inline=True)
def _may_touch(parts: wp.array[Part], pairs: wp.array[Pair], p: int, placed: Any) -> bool:
    """Cheap tests that rule out most pairs in every lane."""
    a = natural(pairs[p].a)
    b = natural(pairs[p].b)
    apart = placed[b].centre - placed[a].centre
    near = less(dot(apart, apart), pairs[p].reach * pairs[p].reach)
    if not any_lane(near):
        return False
    if parts[b].box == 0:
        return True
    near = near * less(_beyond_faces(parts, placed, b, a, apart), pairs[p].margin)
    if not any_lane(near):
        return False
    if parts[a].box == 0:
        return True
    return any_lane(near * less(_beyond_faces(parts, placed, a, b, apart), pairs[p].margin))


@wp.func
def _find(parts: wp.array[Part], a: int, b: int, margin: float, placed: Any, found: Any) -> int:
    if parts[a].box != 0:
        return box_box(parts, placed, a, b, margin, found)
    if parts[b].box != 0:
        return capsule_box(parts, placed, a, b, found)
    return capsule_capsule(parts, placed, a, b, found)


@wp.func
def _motion_at(part: Part, point: Any, origins_w: Any, links: Any) -> Any:
    """The part's angular velocity, and the velocity of its point."""
    if part.link < 0:
        return zero6(point.x)
    velocity = links[part.link].velocity
    return spatial(velocity.angular, velocity_at(velocity, point - (origins_w[part.base] - origins_w[0])))


@wp.func
def _describe(
    parts: wp.array[Part], pair: Pair, impratio: float, found: Any, origins_w: Any, links: Any, geom_friction: Any,
    body_weight: Any, e: int, slots: Any, k: int,
) -> None:  # fmt: skip
    """Store a candidate in slot k, in every lane."""
    a = parts[pair.a]
    b = parts[pair.b]
    mass = reduced_mass(body_weight[a.body, e], body_weight[b.body, e])
    weight, push = pressed(pair.softness, pair.margin - found.gap, mass)
    mu = splat(mass, 0.0)
    if pair.frictions != 0:
        mu = maximum(geom_friction[a.geom, e] * pair.own_friction, geom_friction[b.geom, e] * pair.other_friction)
        mu = maximum(mu, pair.least_friction)
        weight = edge_weight(weight, mu, impratio)
    motion = _motion_at(b, found.point, origins_w, links) - _motion_at(a, found.point, origins_w, links)
    slots[k].point = found.point
    slots[k].normal = found.normal
    slots[k].weight = weight
    slots[k].push = push
    slots[k].damped = motion * pair.softness.damping
    slots[k].edges = splat(mass, float(wp.max(2 * pair.frictions, 1)))
    slots[k].sliding = mu
    slots[k].sliding_across = mu * pair.across
    slots[k].turning = vec3(splat(mass, pair.spin), splat(mass, pair.roll), splat(mass, pair.roll_across))
    slots[k].link_a = splat(mass, float(a.link))
    slots[k].link_b = splat(mass, float(b.link))
    slots[k].body_a = splat(mass, float(a.body))
    slots[k].body_b = splat(mass, float(b.body))


@wp.func
def _claim(values: Any, room: int, used: int, taken: Any, touching: Any) -> int:
    """Where `touching`, copy the spare slot to the first that is not `taken`. Return the number of slots in use.

    `values` is the slots as plain numbers, and the spare one is the last.
    """
    spare = values.shape[0] - 1
    now_used = int(used)
    k = int(0)
    while k <= used and k < room:
        here = touching * less(absolute(taken - float(k)), 0.5)
        if any_lane(here):
            v = int(0)
            while v < values.shape[1]:
                old = splat(here, 0.0)
                if k < used:
                    old = values[k, v]
                values[k, v] = select(here, values[spare, v], old)
                v += 1
            now_used = wp.max(now_used, k + 1)
        k += 1
    return now_used


@wp.func
def collide(
    parts: wp.array[Part], pairs: wp.array[Pair], room: int, impratio: float, origins_w: Any, links: Any,
    geom_friction: Any, body_weight: Any, e: int, work: Any,
) -> tuple[int, int, int, Any, Any]:  # fmt: skip
    """Fill up to `room` of `work.slots`.

    Return how many are in use, the most edges of a contact, and the limbs that feel any; and for each environment its
    number of contacts, and of those within the robot.
    """
    used = int(0)
    edges = int(1)
    limbs = int(0)
    taken = splat(links[0].mass, 0.0)
    within_robot = splat(taken, 0.0)
    _place(parts, origins_w, links, work.placed)
    p = int(0)
    while p < pairs.shape[0]:
        if _may_touch(parts, pairs, p, work.placed):
            count = _find(parts, pairs[p].a, pairs[p].b, pairs[p].margin, work.placed, work.found)
            k = int(0)
            while k < count:
                touching = less(work.found[k].gap, pairs[p].margin)
                if any_lane(touching):
                    _describe(
                        parts, pairs[p], impratio, work.found[k], origins_w, links, geom_friction, body_weight, e,
                        work.slots, work.slots.shape[0] - 1,
                    )  # fmt: skip
                    used = _claim(work.slot_values, room, used, taken, touching)
                    taken = taken + touching
                    within_robot = within_robot + touching * pairs[p].within_robot
                    edges = wp.max(edges, 2 * pairs[p].frictions)
                    limbs |= pairs[p].limbs
                k += 1
        p += 1
    return used, edges, limbs, taken, within_robot
