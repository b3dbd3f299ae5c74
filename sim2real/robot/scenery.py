"""What a task puts into the robot's world."""

from abc import ABC, abstractmethod
from typing import Any

import mujoco
import numpy as np

from sim2real.settings import Positive, Settings

BALL = "ball"
ASIDE = 30  # A ball that was never placed lies this many radii to the robot's left.


class Scenery(Settings, ABC):
    """See `Robot.among`."""

    @abstractmethod
    def furnish(self, spec: mujoco.MjSpec) -> None:
        """Add it to a prepared model. New bodies go last, so that the robot's own indices hold."""


class Ball(Scenery):
    """A hollow ball. It is a second free body, whose coordinates are the last."""

    radius: Positive = 0.035  # [m]
    mass: Positive = 0.015  # [kg]
    spot: tuple[float, float] = (0.09, -0.042)  # ahead and left of the trunk [m]

    def furnish(self, spec: mujoco.MjSpec) -> None:
        body = spec.worldbody.add_body(
            name=BALL, pos=(0, ASIDE * self.radius, self.radius), explicitinertial=True, mass=self.mass
        )
        body.inertia, body.ipos = [2 / 3 * self.mass * self.radius**2] * 3, (0, 0, 0)
        body.add_freejoint(name=BALL)
        looks = {"rgba": (0.15, 0.45, 0.85, 1), "group": 0}
        body.add_geom(name=BALL, type=mujoco.mjtGeom.mjGEOM_SPHERE, size=(self.radius, 0, 0), **looks)

    def place(self, qpos: np.ndarray, offset: Any = 0.0) -> np.ndarray:
        """`qpos`, (count, nq), with the ball on the floor at `spot` plus `offset`, (count, 2) [m]."""
        ahead, left = (0 * qpos[:, :2] + self.spot + offset).T
        placed, forward = qpos.copy(), heading(qpos)
        placed[:, -7:-5] = qpos[:, :2] + ahead[:, None] * forward + left[:, None] * forward[:, ::-1] * (-1, 1)
        placed[:, -5:] = (self.radius, 1, 0, 0, 0)
        return placed


def heading(qpos: np.ndarray) -> np.ndarray:
    """The level unit vector that the trunk faces along, (count, 2)."""
    w, x, y, z = qpos[:, 3:7].T
    ahead, left = w * w + x * x - y * y - z * z, 2 * (x * y + w * z)
    unit: np.ndarray = np.stack([ahead, left], axis=1) / np.hypot(ahead, left)[:, None]
    return unit
