"""The ground under a point: a level plane at z = 0, or a height field in MuJoCo's triangles."""

from functools import lru_cache
from typing import Any

import mujoco
import numpy as np
import warp as wp
from scipy.ndimage import maximum_filter

from sim2real.compute.batch import Batch
from sim2real.dynamics.tree import pack
from sim2real.spatial.algebra import constant
from sim2real.spatial.scalar import add, clamp, div, floor, gather, less, mul, select, splat, sqrt, sub  # noqa: F401
from sim2real.spatial.types import vec3


@wp.struct
class Ground:
    columns: int  # along x; 0 for the plane
    rows: int
    corner: wp.vec2  # of the first sample [m]
    density: wp.vec2  # samples per metre
    heights: wp.array[float]  # [m], row after row


class HeightField:
    """The floor geom `geom` of a model, on the host. It has no samples if it is a plane."""

    def __init__(self, model: mujoco.MjModel, geom: int | None) -> None:
        self._heights, self._corner, self._density = np.zeros((0, 0), np.float32), np.zeros(2), np.zeros(2)
        self.rise_within = lru_cache(self._rise_within)
        if geom is not None and model.geom_type[geom] == mujoco.mjtGeom.mjGEOM_HFIELD.value:
            field = model.hfield(model.geom_dataid[geom])
            self._heights = field.data * field.size[2] + model.geom_pos[geom, 2]
            self._corner = model.geom_pos[geom, :2] - field.size[:2]
            self._density = (np.array(field.data.shape[::-1]) - 1) / (2 * field.size[:2])

    def _rise_within(self, distance: float) -> float:
        """The most that the ground can be higher than at some point, within `distance` of that point [m]."""
        if not self._heights.size:
            return 0.0
        reach = np.ceil(distance * self._density[::-1]).astype(int) + 2
        return float((maximum_filter(self._heights, 2 * reach + 1) - self._heights).max())

    def packed(self, batch: Batch) -> Any:
        rows, columns = self._heights.shape
        where = {"corner": wp.vec2(*self._corner), "density": wp.vec2(*self._density)}
        return pack(Ground, columns=columns, rows=rows, heights=batch.shared(self._heights.ravel(), float), **where)


@wp.func(inline=True)
def ground_under(ground: Ground, point_w: Any) -> tuple[Any, Any]:
    """The ground's height [m] and unit normal under a point. Beyond a height field's edge, that edge goes on."""
    if ground.columns == 0:
        return splat(point_w.z, 0.0), constant(point_w.z, wp.vec3(0.0, 0.0, 1.0))
    x = clamp((point_w.x - ground.corner.x) * ground.density.x, 0.0, float(ground.columns) - 1.001)
    y = clamp((point_w.y - ground.corner.y) * ground.density.y, 0.0, float(ground.rows) - 1.001)
    u = x - floor(x)
    v = y - floor(y)
    # A cell is cut from its first corner to the opposite one. The third corner is on the point's side of the cut.
    row = float(ground.columns)
    cell = floor(y) * row + floor(x)
    upper = less(u, v)
    first = gather(ground.heights, cell)
    third = gather(ground.heights, cell + select(upper, row, 1.0))
    opposite = gather(ground.heights, cell + (row + 1.0))
    rise_x = select(upper, opposite - third, third - first)
    rise_y = select(upper, third - first, opposite - third)
    slope_x = rise_x * ground.density.x
    slope_y = rise_y * ground.density.y
    up = 1.0 / sqrt(1.0 + slope_x * slope_x + slope_y * slope_y)
    return first + rise_x * u + rise_y * v, vec3(0.0 - slope_x * up, 0.0 - slope_y * up, up)


@wp.func(inline=True)
def height_over(ground: Ground, point_w: Any) -> tuple[Any, Any]:
    """A point's distance [m] from the plane of the ground that is under it, and that plane's normal."""
    level, normal = ground_under(ground, point_w)
    return (point_w.z - level) * normal.z, normal
