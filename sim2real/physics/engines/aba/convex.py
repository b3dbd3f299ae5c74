"""Support points: up to four points by which a cylinder, an ellipsoid or a convex mesh stands on the ground.

`up` is the ground's normal and the points are offsets from the shape's centre, all in the link's axes. A point that
is not needed is put high above the ground. Cylinders and ellipsoids get MuJoCo's own points. A mesh gets MuJoCo's
deepest one, and others that span the part of it that is in the ground.
"""

from typing import Any

import numpy as np
import warp as wp

from sim2real.robot.geometry import all_directions
from sim2real.spatial.algebra import constant, cross, dot, select3
from sim2real.spatial.scalar import add, div, less, maximum, minimum, mul, select, splat, sqrt, sub  # noqa: F401

MAX_VERTICES = 256
HULL_TOLERANCE = 5.0e-5  # [m]
ALOFT = 100.0  # [m]
DISTINCT = 1.0e-8  # Points that span less than this are one point, or one line [m^2].


def simplified_hull(vertices: np.ndarray) -> np.ndarray:
    """The fewest `vertices`, chosen greedily, that reach within `HULL_TOLERANCE` of all of them in every direction."""
    directions = all_directions(2048)
    farthest = np.array([np.argmax(vertices @ direction) for direction in directions])
    wanted = (vertices[farthest] * directions).sum(axis=1)
    chosen: list[int] = []
    reached = np.full(len(directions), -np.inf)
    while len(chosen) < MAX_VERTICES and (wanted - reached).max() > HULL_TOLERANCE:
        chosen.append(farthest[np.argmax(wanted - reached)])
        reached = np.maximum(reached, directions @ vertices[chosen[-1]])
    return vertices[chosen]


@wp.func
def ellipsoid_point(points: Any, first: int, up: Any) -> Any:
    """With the three half-axes as the columns of S, the lowest point is -S S' up / |S' up|."""
    x = dot(up, points[first])
    y = dot(up, points[first + 1])
    z = dot(up, points[first + 2])
    point = constant(x, points[first]) * x + constant(x, points[first + 1]) * y + constant(x, points[first + 2]) * z
    return point * (-1.0 / sqrt(x * x + y * y + z * z))


@wp.func
def cylinder_points(points: Any, first: int, up: Any) -> tuple[Any, Any, Any, Any]:
    """The lowest point of each rim, and two that make a triangle with it on the lower one.

    The shape's three half-axes are two radii and half of its length.
    """
    x = constant(up.x, points[first])
    y = constant(up.x, points[first + 1])
    cap = constant(up.x, points[first + 2]) * select(less(splat(up.x, 0.0), dot(up, points[first + 2])), -1.0, 1.0)
    rise_x = dot(up, x)
    rise_y = dot(up, y)
    rise = sqrt(rise_x * rise_x + rise_y * rise_y)
    level = less(rise, 1.0e-9)
    c = select(level, 1.0, rise_x / minimum(0.0 - rise, -1.0e-9))
    s = select(level, 0.0, rise_y / minimum(0.0 - rise, -1.0e-9))
    rim = x * c + y * s
    side = (y * c - x * s) * 0.8660254
    back = cap - rim * 0.5
    return cap + rim, rim - cap, back + side, back - side


@wp.func
def mesh_points(points: Any, first: int, last: int, up: Any, height: Any) -> tuple[Any, Any, Any, Any]:
    """The deepest vertex; of those in the ground, the farthest from it; and the farthest to either side of these two.

    `height` is the centre's. As on a box, a vertex above the centre never counts.
    """
    deepest = up * ALOFT
    lowest = splat(height, ALOFT)
    for p in range(first, last):
        rise = dot(up, points[p])
        deepest = select3(less(rise, lowest), points[p], deepest)
        lowest = minimum(rise, lowest)
    surface = minimum(0.0 - height, 0.0)

    opposite = up * ALOFT
    reach = splat(height, DISTINCT)
    for p in range(first, last):
        gap = constant(height, points[p]) - deepest
        squared = dot(gap, gap) * less(dot(up, points[p]), surface)
        opposite = select3(less(reach, squared), points[p], opposite)
        reach = maximum(reach, squared)

    across = cross(up, opposite - deepest) * less(splat(height, DISTINCT), reach)
    line = dot(across, deepest)
    left = up * ALOFT
    right = up * ALOFT
    most = splat(height, DISTINCT)
    least = splat(height, -DISTINCT)
    for p in range(first, last):
        area = (dot(across, points[p]) - line) * less(dot(up, points[p]), surface)
        left = select3(less(most, area), points[p], left)
        right = select3(less(area, least), points[p], right)
        most = maximum(most, area)
        least = minimum(least, area)
    return deepest, opposite, left, right
