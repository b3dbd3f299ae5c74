"""Rough ground as it is drawn: one kind of a terrain, repeated around its tile.

The simulation moves a robot back by one period at its tile's edge. On this ground that does not show.
"""

from dataclasses import dataclass

import numpy as np

from sim2real.robot.terrain import Terrain

REPEATS = 7  # along each axis; odd
LOW, HIGH = (0.82, 0.85, 0.88), (0.58, 0.63, 0.70)  # the colours of its lowest and highest points


@dataclass(frozen=True)
class Ground:
    """The roughest tile of one kind."""

    terrain: Terrain
    kind: str

    @property
    def tile(self) -> tuple[int, int]:
        """Its row and column."""
        return [*map(str, self.terrain.kinds)].index(self.kind), self.terrain.levels - 1

    def place(self, qpos: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """Poses for a level floor, (count, nq), moved onto it."""
        kind, level = (np.full(len(qpos), index) for index in self.tile)
        return self.terrain.place(qpos, kind, level, rng)

    def height(self, point_w: np.ndarray) -> float:
        return float(self.terrain.height_under(point_w))

    def triangles(self) -> tuple[np.ndarray, np.ndarray]:
        """Their corners in the world [m], (count, 3, 3), and each corner's share of the greatest height."""
        cell, tile, repeat = self.terrain.cell, self.terrain.tile, self.terrain.period
        size = round(repeat / cell)
        y, x = (round((index * tile + (tile - repeat) / 2) / cell) for index in self.tile)
        period = self.terrain.heights()[y : y + size, x : x + size]
        rows, columns = (_bends(samples) for samples in (period, period.T))
        heights = period[np.ix_(rows % size, columns % size)]
        grid = np.dstack([*np.meshgrid((x + columns) * cell, (y + rows) * cell), heights])
        a, b, c, d = grid[:-1, :-1], grid[:-1, 1:], grid[1:, 1:], grid[1:, :-1]
        corners = np.stack([a, b, c, a, c, d], axis=2).reshape(-1, 3, 3)
        return corners, corners[..., 2] / max(float(heights.max()), 1e-9)


def _bends(period: np.ndarray) -> np.ndarray:
    """The rows of the repeated ground at which its slope changes, and its ends. Those between them are not needed."""
    size, half = len(period), REPEATS // 2
    curvature = np.abs(np.roll(period, 1, axis=0) - 2 * period + np.roll(period, -1, axis=0)).max(axis=1)
    rows = np.arange(-half * size, (half + 1) * size + 1)
    return rows[(curvature[rows % size] > 1e-6) | (rows % size == 0)]
