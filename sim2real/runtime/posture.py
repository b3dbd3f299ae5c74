"""Where a robot's soles and head are, from its joints and its IMU alone.

This is in plain floats. It runs once in a tick, on cold caches, where each kind of NumPy call costs as much as a leg.
"""

import math
from collections.abc import Sequence
from typing import Self

from sim2real.interface import Readings
from sim2real.interface.body import Body, Point

Down = tuple[float, float, float, float]  # takes a link's point at home, as (x, y, z, 1), to its depth under the trunk


class Posture:
    """Forward kinematics of a `Body`, for readings in the order of `joints`. The body must have soles."""

    def __init__(self, body: Body, joints: Sequence[str]) -> None:
        self._height = body.height
        self._hinges = [
            (name, h.parent, joints.index(name), h.home, h.anchor, h.axis) for name, h in body.hinges.items()
        ]
        self._soles = {name: hinge.soles for name, hinge in body.hinges.items() if hinge.soles}
        self._outlines = {name: hinge.outline for name, hinge in body.hinges.items() if hinge.outline}

    @classmethod
    def of(cls, body: Body | None, joints: Sequence[str]) -> Self | None:
        """None unless the body has soles, and all its hinges are among the joints."""
        usable = body and body.height > 0 and {*body.hinges} <= {*joints} and any(h.soles for h in body.hinges.values())
        return cls(body, joints) if body and usable else None

    def __call__(self, readings: Readings) -> tuple[float, float]:
        """How high above the lowest sole the trunk is, and the lowest part outside the legs; as shares of `height`."""
        downs = self._downs(readings)
        floor = max(_deepest(downs[name], points) for name, points in self._soles.items())
        other = max((_deepest(downs[name], points) for name, points in self._outlines.items()), default=-math.inf)
        return floor / self._height, (floor - other) / self._height

    def soles(self, readings: Readings) -> dict[str, tuple[float, float]]:
        """For each foot's hinge, its sole's tilt [rad], and its height above the lowest as a share of `height`."""
        downs = self._downs(readings)
        depths = {name: _deepest(downs[name], points) for name, points in self._soles.items()}
        return {
            name: (math.acos(min(max(-downs[name][2], -1), 1)), (max(depths.values()) - depth) / self._height)
            for name, depth in depths.items()
        }

    def _downs(self, readings: Readings) -> dict[str | None, Down]:
        """By hinge, with None for the trunk. Each is its parent's, turned back by Rodrigues' formula."""
        angles, (x, y, z) = readings.joint_pos[0].tolist(), readings.gravity_b[0].tolist()
        downs: dict[str | None, Down] = {None: (x, y, z, 0.0)}
        for name, parent, slot, home, (px, py, pz), (ax, ay, az) in self._hinges:
            x, y, z, depth = downs[parent]
            angle = (angles[slot] - home) % math.tau  # `math.sin` refuses an infinity, which this makes a NaN.
            sin, cos = math.sin(angle), math.cos(angle)
            along = (x * ax + y * ay + z * az) * (1 - cos)
            u = x * cos + (y * az - z * ay) * sin + ax * along
            v = y * cos + (z * ax - x * az) * sin + ay * along
            w = z * cos + (x * ay - y * ax) * sin + az * along
            downs[name] = u, v, w, depth + (x - u) * px + (y - v) * py + (z - w) * pz
        return downs


def _deepest(down: Down, points: Sequence[Point]) -> float:
    u, v, w, depth = down
    return depth + max([u * x + v * y + w * z for x, y, z in points])
