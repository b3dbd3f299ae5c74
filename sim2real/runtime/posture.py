"""Where a robot's soles and head are, from its joints and its IMU alone."""

import math
from collections.abc import Sequence
from typing import Self

import numpy as np

from sim2real.interface import Readings
from sim2real.interface.body import Body


class Posture:
    """Forward kinematics of a `Body`, for readings in the order of `joints`. The body must have soles."""

    def __init__(self, body: Body, joints: Sequence[str]) -> None:
        names, hinges = list(body.hinges), list(body.hinges.values())
        self._slots, self._home = np.array([joints.index(name) for name in names]), np.array([h.home for h in hinges])
        # A turn by q about a hinge is I + sin(q) T + (1 - cos(q)) T^2, for this twist T. The last one is the trunk's.
        twists = np.zeros((len(names) + 1, 4, 4))
        for twist, hinge in zip(twists, hinges, strict=False):
            twist[:3, :3], twist[:3, 3] = np.cross(np.eye(3), hinge.axis), np.cross(hinge.anchor, hinge.axis)
        self._twists, self._squares, self._angles = twists, twists @ twists, np.zeros((len(twists), 1, 1))
        self._still = np.eye(4) + self._squares
        # Each link's parent, then its grandparent, and so on by doubling: a few products place every link.
        self._jumps, above = [], np.array([*(names.index(h.parent) if h.parent else -1 for h in hinges), -1])
        while (above >= 0).any():
            self._jumps.append(above)
            above = above[above]
        soles = [(k, point) for k, hinge in enumerate(hinges) for point in hinge.soles]
        points = soles + [(k, point) for k, hinge in enumerate(hinges) for point in hinge.outline]
        self._soles, self._height = len(soles), body.height
        placed = np.zeros((len(points), len(twists), 4))
        for row, (k, point) in zip(placed, points, strict=True):
            row[k] = (*point, 1.0)
        self._points = placed.reshape(len(points), -1)
        self._feet = {names[k]: (k, [row for row, (own, _) in enumerate(soles) if own == k]) for k, _ in soles}

    @classmethod
    def of(cls, body: Body | None, joints: Sequence[str]) -> Self | None:
        """None unless the body has soles, and all its hinges are among the joints."""
        usable = body and body.height > 0 and {*body.hinges} <= {*joints} and any(h.soles for h in body.hinges.values())
        return cls(body, joints) if body and usable else None

    def __call__(self, readings: Readings) -> tuple[float, float]:
        """How high above the lowest sole the trunk is, and the lowest part outside the legs; as shares of `height`."""
        depths = (self._points @ self._downs(readings).ravel()).tolist()
        floor = max(depths[: self._soles])
        return floor / self._height, (floor - max(depths[self._soles :], default=-math.inf)) / self._height

    def soles(self, readings: Readings) -> dict[str, tuple[float, float]]:
        """For each foot's hinge, its sole's tilt [rad], and its height above the lowest as a share of `height`."""
        downs = self._downs(readings)
        depths = self._points[: self._soles] @ downs.ravel()
        return {
            name: (math.acos(np.clip(-downs[k, 2], -1, 1)), float(depths.max() - depths[rows].max()) / self._height)
            for name, (k, rows) in self._feet.items()
        }

    def _downs(self, readings: Readings) -> np.ndarray:
        """For each link, the row that takes its point at home, as (x, y, z, 1), to its depth under the trunk."""
        self._angles[:-1, 0, 0] = readings.joint_pos[0, self._slots] - self._home
        poses = self._still + np.sin(self._angles) * self._twists - np.cos(self._angles) * self._squares
        for above in self._jumps:
            poses = poses[above] @ poses
        return np.asarray(readings.gravity_b[0] @ poses[:, :3])
