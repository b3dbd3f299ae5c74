"""Where two boxes touch, in the terms of `rounded`.

Of the 15 axes that can separate two boxes, the one with the least overlap is the normal. If it is across two edges,
they touch at one point. If it is a face's, the other box's nearest face is clipped to that one, and each corner of what
is left is a candidate.
"""

from typing import Any

import warp as wp

from sim2real.physics.engines.aba.rounded import APART, nearest_on_segments, put_found
from sim2real.spatial.algebra import (
    absolute3,
    constant,
    cross,
    dot,
    mat_times,
    reciprocal,
    select3,
    sign,
    transposed_times,
    zero3,
)
from sim2real.spatial.scalar import (  # noqa: F401
    absolute,
    add,
    any_lane,
    div,
    less,
    maximum,
    minimum,
    mul,
    select,
    splat,
    sqrt,
    sub,
)
from sim2real.spatial.types import mat3, vec3

MOST_FOUND = 13
# As in MuJoCo, a face wins against two edges whose axis is nearly its own, unless they overlap clearly less.
NEARLY_FACE = 0.99
CLEARLY_LESS = 0.05
SLACK = 1.00001  # A face clips at this share of its size, so that rounding does not decide about one just like it.


@wp.func
def _column(axes: Any, k: int) -> Any:
    if k == 0:
        return axes.x
    if k == 1:
        return axes.y
    return axes.z


@wp.func
def _gap_along(parts: Any, placed: Any, a: int, b: int, direction: Any) -> Any:
    reach_a = dot(absolute3(transposed_times(placed[a].axes, direction)), parts[a].half)
    reach_b = dot(absolute3(transposed_times(placed[b].axes, direction)), parts[b].half)
    return absolute(dot(direction, placed[b].centre - placed[a].centre)) - reach_a - reach_b


@wp.func
def _best_face(parts: Any, placed: Any, a: int, b: int) -> tuple[Any, Any, Any]:
    """The largest gap along a face's axis, that axis, and 1 where the face is b's."""
    best = splat(placed[a].centre.x, -APART)
    axis = zero3(best)
    of_b = splat(best, 0.0)
    k = int(0)
    while k < 6:
        direction = _column(placed[wp.where(k < 3, a, b)].axes, k % 3)
        gap = _gap_along(parts, placed, a, b, direction)
        wider = less(best, gap)
        best = maximum(best, gap)
        axis = select3(wider, direction, axis)
        of_b = select(wider, float(k >= 3), of_b)
        k += 1
    return best, axis, of_b


@wp.func
def _best_edges(parts: Any, placed: Any, a: int, b: int) -> tuple[Any, Any, Any]:
    """The largest gap across an edge of each box, and the directions of those edges."""
    best = splat(placed[a].centre.x, -APART)
    edge_a = zero3(best)
    edge_b = zero3(best)
    k = int(0)
    while k < 9:
        along_a = _column(placed[a].axes, k // 3)
        along_b = _column(placed[b].axes, k % 3)
        across = cross(along_a, along_b)
        sine = sqrt(dot(across, across))
        gap = select(less(sine, 3.0e-4), -APART, _gap_along(parts, placed, a, b, across) * reciprocal(sine))
        wider = less(best, gap)
        best = maximum(best, gap)
        edge_a = select3(wider, along_a, edge_a)
        edge_b = select3(wider, along_b, edge_b)
        k += 1
    return best, edge_a, edge_b


@wp.func
def _facing(axes: Any, half: Any, direction: Any) -> tuple[Any, Any]:
    """The same box's axes and half sizes, renamed so that its z is the one nearest to `direction`."""
    along = absolute3(transposed_times(axes, direction))
    not_x = less(along.x, maximum(along.y, along.z))
    is_z = less(along.y, along.z)
    x = select3(not_x, select3(is_z, axes.x, axes.z), axes.y)
    y = select3(not_x, select3(is_z, axes.y, axes.x), axes.z)
    z = select3(not_x, select3(is_z, axes.z, axes.y), axes.x)
    sizes = select3(not_x, select3(is_z, half, vec3(half.z, half.x, half.y)), vec3(half.y, half.z, half.x))
    return mat3(x, y, z * sign(dot(z, direction))), sizes


@wp.func
def _leading_edge(axes: Any, half: Any, along: Any, direction: Any) -> tuple[Any, Any]:
    """Of a box's edges `along`, the one farthest in `direction`: its middle from the centre, and half its length."""
    turned, sizes = _facing(axes, half, along)
    middle = turned.x * (sizes.x * sign(dot(turned.x, direction)))
    return middle + turned.y * (sizes.y * sign(dot(turned.y, direction))), sizes.z


@wp.func
def _crossing(parts: Any, placed: Any, a: int, b: int, along_a: Any, along_b: Any, normal: Any) -> Any:
    """The point between two edges."""
    middle_a, half_a = _leading_edge(placed[a].axes, constant(normal.x, parts[a].half), along_a, normal)
    middle_b, half_b = _leading_edge(placed[b].axes, constant(normal.x, parts[b].half), along_b, normal * -1.0)
    middle_a = middle_a + placed[a].centre
    on_a, on_b, _parallel = nearest_on_segments(
        placed[b].centre + middle_b - middle_a, along_a, half_a, along_b, half_b
    )
    return middle_a + (on_a + on_b) * 0.5


@wp.func
def _within(start: Any, step: Any, half: Any) -> tuple[Any, Any]:
    """The least and the greatest t for which start + t step lies between -half and half."""
    inverse = reciprocal(step)
    middle = 0.0 - start * inverse
    return middle - half * absolute(inverse), middle + half * absolute(inverse)


@wp.func
def _clip(middle: Any, half_u: Any, half_v: Any, half_x: Any, half_y: Any, found: Any) -> None:
    """The corners of what lies of a face over a rectangle at z = 0, as 12 candidates, in that rectangle's frame.

    For each side of the face they are where it enters and where it leaves, and one corner of the rectangle.
    """
    inverse_area = reciprocal(half_u.x * half_v.y - half_u.y * half_v.x)
    u = half_u
    v = half_v
    k = int(0)
    while k < 4:
        start = middle + u + v
        step = u * -2.0
        enter_x, leave_x = _within(start.x, step.x, half_x)
        enter_y, leave_y = _within(start.y, step.y, half_y)
        enter = maximum(maximum(enter_x, enter_y), 0.0)
        leave = minimum(minimum(leave_x, leave_y), 1.0)
        passes = less(enter, leave)
        point = start + step * enter
        put_found(found, 3 * k, point, point, point.z, passes)
        point = start + step * leave
        put_found(found, 3 * k + 1, point, point, point.z, passes * less(leave, 1.0))

        x = half_x * float(2 * (k % 2) - 1) - middle.x
        y = half_y * float(2 * (k // 2) - 1) - middle.y
        along_u = (x * half_v.y - y * half_v.x) * inverse_area
        along_v = (y * half_u.x - x * half_u.y) * inverse_area
        point = middle + half_u * along_u + half_v * along_v
        put_found(found, 3 * k + 2, point, point, point.z, less(maximum(absolute(along_u), absolute(along_v)), 1.0))
        before = u
        u = v
        v = before * -1.0
        k += 1


@wp.func
def _either(parts: Any, placed: Any, condition: Any, a: int, b: int, direction: Any) -> tuple[Any, Any, Any]:
    """Of box a where `condition` holds and of b elsewhere, the face towards `direction`: its middle, axes and sizes."""
    first = placed[a].axes
    second = placed[b].axes
    x = select3(condition, first.x, second.x)
    axes = mat3(x, select3(condition, first.y, second.y), select3(condition, first.z, second.z))
    turned, sizes = _facing(axes, select3(condition, parts[a].half, parts[b].half), direction)
    return select3(condition, placed[a].centre, placed[b].centre) + turned.z * sizes.z, turned, sizes


@wp.func
def _face_to_face(parts: Any, placed: Any, a: int, b: int, of_b: Any, normal: Any, exists: Any, found: Any) -> None:
    outward = normal * select(of_b, -1.0, 1.0)
    origin, frame, sizes = _either(parts, placed, of_b, b, a, outward)
    middle, axes, other = _either(parts, placed, of_b, a, b, outward * -1.0)
    half_u = transposed_times(frame, axes.x) * other.x
    half_v = transposed_times(frame, axes.y) * other.y
    _clip(transposed_times(frame, middle - origin), half_u, half_v, sizes.x * SLACK, sizes.y * SLACK, found)
    k = int(0)
    while k < MOST_FOUND - 1:
        point = found[k].point
        point = origin + mat_times(frame, vec3(point.x, point.y, point.z * 0.5))
        put_found(found, k, point, normal, found[k].gap, exists)
        k += 1


@wp.func
def box_box(parts: Any, placed: Any, a: int, b: int, margin: float, found: Any) -> int:
    """There are no candidates if the gap is above `margin` in every lane."""
    edge_gap, along_a, along_b = _best_edges(parts, placed, a, b)
    face_gap, axis, of_b = _best_face(parts, placed, a, b)
    near = less(maximum(face_gap, edge_gap), margin)
    if not any_lane(near):
        return 0
    apart = placed[b].centre - placed[a].centre
    across = cross(along_a, along_b)
    across = across * (sign(dot(across, apart)) * reciprocal(sqrt(dot(across, across))))
    preference = select(less(absolute(dot(across, axis)), NEARLY_FACE), 1.0e-6, CLEARLY_LESS)
    crossed = near * less(face_gap + absolute(face_gap) * preference, edge_gap)
    count = int(0)
    if any_lane(near - crossed):
        _face_to_face(parts, placed, a, b, of_b, axis * sign(dot(axis, apart)), near - crossed, found)
        count = MOST_FOUND - 1
    if any_lane(crossed):
        put_found(found, count, _crossing(parts, placed, a, b, along_a, along_b, across), across, edge_gap, crossed)
        count += 1
    return count
