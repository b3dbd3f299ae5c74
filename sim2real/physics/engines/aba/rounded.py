"""Where spheres and capsules touch each other and boxes: at the points that MuJoCo takes.

Each function stores its candidates in `found` and returns their number. A normal points from the first shape to the
second, a gap is negative in an overlap, and a point lies midway through it. A candidate that a lane does not have is
`APART` there.
"""

from typing import Any

import warp as wp

from sim2real.spatial.algebra import (
    absolute3,
    constant,
    cross,
    dot,
    largest,
    mat_times,
    nearest_in_box,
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
    clamp,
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
from sim2real.spatial.types import vec3

APART = 1.0e6  # [m]
PARALLEL = 1.0e-12  # the squared sine of an angle


@wp.func
def put_found(found: Any, k: int, point: Any, normal: Any, gap: Any, exists: Any) -> None:
    found[k].point = point
    found[k].normal = normal
    found[k].gap = select(exists, gap, APART)


@wp.func
def _nearest_from(s: Any, apart: Any, along_a: Any, half_a: Any, along_b: Any, half_b: Any) -> tuple[Any, Any]:
    """From the point s of segment a: the nearest point of b, and the nearest of a to that. Both from a's centre."""
    on_b = apart + along_b * clamp(dot(along_a * s - apart, along_b), 0.0 - half_b, half_b)
    return along_a * clamp(dot(on_b, along_a), 0.0 - half_a, half_a), on_b


@wp.func
def nearest_on_segments(apart: Any, along_a: Any, half_a: Any, along_b: Any, half_b: Any) -> tuple[Any, Any, Any]:
    """The nearest points, from a's centre, and 1 where the segments are parallel. `apart` leads to b's centre."""
    across = cross(along_a, along_b)
    sine_squared = dot(across, across)
    parallel = less(sine_squared, PARALLEL)
    on_lines = dot(across, cross(apart, along_b)) / maximum(sine_squared, PARALLEL)
    s = clamp(select(parallel, -APART, on_lines), 0.0 - half_a, half_a)
    on_a, on_b = _nearest_from(s, apart, along_a, half_a, along_b, half_b)
    return on_a, on_b, parallel


@wp.func
def _between_balls(centre: Any, apart: Any, radius_a: float, radius_b: float) -> tuple[Any, Any, Any]:
    """The point, the normal and the gap."""
    distance = sqrt(dot(apart, apart))
    normal = select3(less(distance, 1.0e-9), constant(distance, wp.vec3(1.0, 0.0, 0.0)), apart * reciprocal(distance))
    gap = distance - (radius_a + radius_b)
    return centre + normal * (gap * 0.5 + radius_a), normal, gap


@wp.func
def capsule_capsule(parts: Any, placed: Any, a: int, b: int, found: Any) -> int:
    """A sphere is a capsule of no length. Parallel capsules touch at both ends of their overlap."""
    centre = placed[a].centre
    apart = placed[b].centre - centre
    half_a = splat(apart.x, parts[a].half.z)
    half_b = splat(apart.x, parts[b].half.z)
    on_a, on_b, parallel = nearest_on_segments(apart, placed[a].axes.z, half_a, placed[b].axes.z, half_b)
    point, normal, gap = _between_balls(centre + on_a, on_b - on_a, parts[a].radius, parts[b].radius)
    put_found(found, 0, point, normal, gap, splat(gap, 1.0))
    if parts[a].half.z == 0.0 or not any_lane(parallel):
        return 1
    on_a, on_b = _nearest_from(half_a, apart, placed[a].axes.z, half_a, placed[b].axes.z, half_b)
    point, normal, gap = _between_balls(centre + on_a, on_b - on_a, parts[a].radius, parts[b].radius)
    put_found(found, 1, point, normal, gap, parallel)
    return 2


# From here on, everything is in the box's frame, and the capsule's axis is middle + t half_axis for t from -1 to 1.


@wp.func
def _unit(k: int) -> wp.vec3:
    return wp.vec3(float(k == 0), float(k == 1), float(k == 2))


@wp.func
def _way_out(half: Any, middle: Any, half_axis: Any) -> tuple[Any, Any]:
    """How deep the axis is in the box, and the shortest way out: through a face, or across an edge."""
    depth = splat(middle.x, APART)
    way = zero3(depth)
    k = int(0)
    while k < 6:
        direction = constant(depth, _unit(k % 3))
        if k >= 3:
            direction = cross(direction, half_axis)
        length = sqrt(dot(direction, direction))
        direction = direction * reciprocal(length)
        offset = dot(direction, middle)
        overlap = dot(absolute3(direction), half) + absolute(dot(direction, half_axis)) - absolute(offset)
        shorter = less(overlap, depth) * less(splat(length, 1.0e-9), length)
        depth = select(shorter, overlap, depth)
        way = select3(shorter, direction * sign(offset), way)
        k += 1
    return depth, way


@wp.func
def _slope(half: Any, middle: Any, half_axis: Any, t: Any) -> Any:
    """Of half the squared distance from the box, along the axis."""
    point = middle + half_axis * t
    return dot(half_axis, point - nearest_in_box(half, point))


@wp.func
def _nearest_to_box(half: Any, middle: Any, half_axis: Any) -> Any:
    """The t at which the slope is zero. It rises, and is linear between the places where the axis passes a face."""
    low = splat(middle.x, -1.0)
    high = splat(middle.x, 1.0)
    slope_low = _slope(half, middle, half_axis, low)
    slope_high = _slope(half, middle, half_axis, high)
    k = int(0)
    while k < 6:
        unit = _unit(k // 2)
        face = dot(half, unit) * float(2 * (k % 2) - 1)
        t = clamp((face - dot(middle, unit)) * reciprocal(dot(half_axis, unit)), low, high)
        slope = _slope(half, middle, half_axis, t)
        rising = less(splat(t, 0.0), slope)
        low = select(rising, low, t)
        slope_low = select(rising, slope_low, slope)
        high = select(rising, t, high)
        slope_high = select(rising, slope, slope_high)
        k += 1
    return clamp(low - (high - low) * (slope_low / maximum(slope_high - slope_low, 1.0e-20)), low, high)


@wp.func
def _run(half: float, nearest: Any, away: Any, step: Any) -> Any:
    """In one coordinate, how many steps lead across the box from its nearest point. Leaving it sets no limit."""
    leaving = less(splat(away, 0.0), absolute(away)) * (1.0 - less(away * step, 0.0))
    return select(leaving, APART, (half - sign(step) * nearest) * reciprocal(absolute(step)))


@wp.func
def _run_over_box(half: Any, nearest: Any, away: Any, step: Any, to_end: Any) -> Any:
    run = minimum(_run(half.x, nearest.x, away.x, step.x), _run(half.y, nearest.y, away.y, step.y))
    return minimum(minimum(run, _run(half.z, nearest.z, away.z, step.z)), to_end)


@wp.func
def _positive(v: Any) -> Any:
    zero = splat(v.x, 0.0)
    return vec3(less(zero, v.x), less(zero, v.y), less(zero, v.z))


@wp.func
def _feature(half: Any, point: Any, half_axis: Any, squares: Any) -> tuple[Any, Any]:
    """A point on the face, edge or corner that is nearest to `point`, and a vector whose signs say which that is.

    As in MuJoCo, an edge counts as its corner if the capsule's line, drawn on, passes it beyond that corner.
    """
    away = point - nearest_in_box(half, point)
    outside = _positive(absolute3(away))
    passing = point - half_axis * (dot(away, half_axis) * reciprocal(dot(outside, squares)))
    on_edge = less(absolute(dot(outside, outside) - 2.0), 0.5)
    passing = select3(on_edge, passing, point)
    x = select(outside.x, point.x, passing.x)
    moved = vec3(x, select(outside.y, point.y, passing.y), select(outside.z, point.z, passing.z))
    corner = less(splat(x, 0.0), largest(absolute3(moved - nearest_in_box(half, moved) - away)))
    moved = select3(corner, moved, point)
    return nearest_in_box(half, moved), moved - nearest_in_box(half, moved)


@wp.func
def _second_point(half: Any, middle: Any, half_axis: Any, t: Any) -> tuple[Any, Any]:
    """From the nearest point, the axis is followed for as long as it lies over the box. Return that t, and 1 if any.

    From an edge or a corner, that is along the side to which the axis is most nearly parallel. An axis that points
    straight at one has no second point.
    """
    squares = vec3(half_axis.x * half_axis.x, half_axis.y * half_axis.y, half_axis.z * half_axis.z)
    nearest, away = _feature(half, middle + half_axis * t, half_axis, squares)
    outside = _positive(absolute3(away))
    leaving = _positive(vec3(away.x * half_axis.x, away.y * half_axis.y, away.z * half_axis.z))
    entering = outside - leaving
    ahead = _run_over_box(half, nearest, away, half_axis, 1.0 - t)
    back = _run_over_box(half, nearest, away, half_axis * -1.0, 1.0 + t)
    on_face = less(dot(outside, outside), 1.5)
    forward = select(on_face, less(back, ahead), less(dot(leaving, squares), dot(entering, squares)))
    return select(forward, t + ahead, t - back), on_face + largest(leaving) * largest(entering)


@wp.func
def _put_ball(
    half: Any, centre: Any, radius: float, shift: Any, way: Any, box: Any, exists: Any, found: Any, k: int
) -> None:
    """Of a ball outside the box, which was moved there by `shift` along `way`."""
    point, normal, gap = _between_balls(centre, nearest_in_box(half, centre) - centre, radius, 0.0)
    point = box.centre + mat_times(box.axes, point - way * (shift * 0.5))
    put_found(found, k, point, mat_times(box.axes, normal), gap - shift, exists)


@wp.func
def capsule_box(parts: Any, placed: Any, a: int, b: int, found: Any) -> int:
    """A capsule whose axis is in the box is first moved out of it, and its gaps are less by that distance."""
    half = parts[b].half
    radius = parts[a].radius
    middle = transposed_times(placed[b].axes, placed[a].centre - placed[b].centre)
    half_axis = transposed_times(placed[b].axes, placed[a].axes.z) * parts[a].half.z
    shift = splat(middle.x, 0.0)
    way = zero3(shift)
    if any_lane(less(largest(absolute3(middle) - absolute3(half_axis) - constant(shift, half)), 0.0)):
        depth, way = _way_out(half, middle, half_axis)
        shift = select(less(depth, 0.0), 0.0, depth + radius)
        middle = middle + way * shift
    if parts[a].half.z == 0.0:
        _put_ball(half, middle, radius, shift, way, placed[b], splat(shift, 1.0), found, 0)
        return 1
    t = _nearest_to_box(half, middle, half_axis)
    _put_ball(half, middle + half_axis * t, radius, shift, way, placed[b], splat(shift, 1.0), found, 0)
    second, exists = _second_point(half, middle, half_axis, t)
    _put_ball(half, middle + half_axis * second, radius, shift, way, placed[b], exists, found, 1)
    return 2
