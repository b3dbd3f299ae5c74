"""Rough ground: one height field of tiles, with a row for each kind of ground and a column for each level.

A tile repeats with `period` and has a margin of the same pattern. A robot that walks into the margin is moved back by
one period, onto ground of the same shape, so it never leaves its tile.
"""

from functools import cache
from typing import Annotated, Any, Literal, Self

import mujoco
import numpy as np
import pydantic

from sim2real.robot.scene import FLOOR
from sim2real.robot.scenery import Scenery
from sim2real.settings import Positive

# At a `size` of 1:
CELL = 0.01  # between samples; a step rises within one [m]
PERIOD = 1.6  # [m]
TILE = 2.0  # the period and both margins [m]
BLOCK = 0.2  # a block's side [m]
TREAD = 0.16  # [m]
BASE = 0.1  # of solid ground under z = 0 [m]
Kind = Literal["flat", "blocks", "steps", "slopes"]


class Terrain(Scenery):
    """Steps and slopes go up and down along x. Level k of n has k / n of the full heights."""

    kinds: Annotated[tuple[Kind, ...], pydantic.Field(min_length=1, max_length=8)] = ("blocks", "steps", "slopes")
    levels: Annotated[int, pydantic.Field(ge=1, le=16)] = 1
    step_height: Positive = 0.01  # of blocks and steps [m]
    slope: Annotated[Positive, pydantic.Field(le=1)] = 0.1  # rise over run
    seed: Annotated[int, pydantic.Field(ge=0)] = 0  # of the blocks
    size: Positive = 1.0  # A factor on its tiles, blocks, treads and cells, for a robot of another size.

    @pydantic.model_validator(mode="after")
    def _steps_fit(self) -> Self:
        if self.step_height > 10 * self.cell:
            raise ValueError(f"a step_height of {self.step_height:g} m is over {10 * self.cell:g}. Give it in metres")
        return self

    @property
    def cell(self) -> float:
        """The distance between samples [m]."""
        return CELL * self.size

    @property
    def period(self) -> float:
        """The distance after which a tile's ground repeats [m]."""
        return PERIOD * self.size

    @property
    def tile(self) -> float:
        """A tile's side [m]."""
        return TILE * self.size

    def heights(self) -> np.ndarray:
        """The samples [m], (y, x), from the world's origin on."""
        return _heights(self)

    def furnish(self, spec: mujoco.MjSpec) -> None:
        heights = self.heights()
        rows, columns = heights.shape
        half = (columns - 1) * self.cell / 2, (rows - 1) * self.cell / 2
        top = max(float(heights.max()), 1e-6)
        spec.add_hfield(name=FLOOR, nrow=rows, ncol=columns, size=(*half, top, BASE), userdata=heights.ravel().tolist())
        floor = spec.geom(FLOOR)
        floor.type, floor.hfieldname, floor.pos = mujoco.mjtGeom.mjGEOM_HFIELD, FLOOR, (*half, 0)

    def place(self, qpos: np.ndarray, kind: np.ndarray, level: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """Poses for a level floor, each moved to a random spot of a tile. `kind` and `level` count from 0."""
        placed = qpos.copy()
        centre = (np.column_stack([level, kind]) + 0.5) * self.tile
        placed[:, :2] = centre + rng.uniform(-self.period / 2, self.period / 2, centre.shape)
        footprint = (np.indices((7, 7)).reshape(2, -1).T - 3) * 2 * self.cell
        placed[:, 2] += self.height_under(placed[:, None, :2] + footprint).max(axis=1)
        return placed

    def height_under(self, points_w: Any, heights: Any = None) -> Any:
        """The sample nearest to each point, (..., 2 or 3) [m]. For torch tensors, give the `heights` as one too."""
        heights = self.heights() if heights is None else heights
        cells = points_w[..., :2] / self.cell + 0.5
        cells = np.nan_to_num(cells).astype(int) if isinstance(cells, np.ndarray) else cells.long()
        return heights[cells[..., 1].clip(0, len(heights) - 1), cells[..., 0].clip(0, heights.shape[1] - 1)]

    def depth(self, points_w: np.ndarray) -> np.ndarray:
        """How far each point, (..., 3), is below the highest sample of the cell that it is in [m]."""
        corners = np.array([(-1, -1), (-1, 1), (1, -1), (1, 1)]) * self.cell / 2
        return np.max([self.height_under(points_w[..., :2] + corner) for corner in corners], axis=0) - points_w[..., 2]

    def way_back(self, position_w: Any) -> Any:
        """What to add to x and y, (..., 2), to bring a robot in a tile's margin back by one period [m]."""
        from_centre, period = position_w % self.tile - self.tile / 2, self.period
        return (from_centre < -period / 2) * period - (from_centre > period / 2) * period


@cache
def _heights(terrain: Terrain) -> np.ndarray:
    size, period, block, tread = (round(length / CELL) for length in (TILE, PERIOD, BLOCK, TREAD))
    along = (np.arange(size) - (size - period) // 2) % period
    from_valley = np.minimum(along, period - along)
    rng = np.random.default_rng(terrain.seed)

    def tile(kind: Kind) -> np.ndarray:
        raised = rng.integers(2, size=(period // block,) * 2)
        shapes = {
            "flat": 0.0,
            "blocks": raised[np.ix_(along // block, along // block)] * terrain.step_height,
            "steps": (from_valley + tread // 2) // tread * terrain.step_height,
            "slopes": from_valley * terrain.cell * terrain.slope,
        }
        return np.broadcast_to(shapes[kind], (size, size))

    shares = np.arange(1, terrain.levels + 1) / terrain.levels
    return np.block([[tile(kind) * share for share in shares] for kind in terrain.kinds]).astype(np.float32)
