"""Whether a robot is down, and whether it is back on its feet, from what it can sense: its IMU and its joints."""

import math
from collections.abc import Sequence

import numpy as np

from sim2real.interface import Readings
from sim2real.interface.body import Body

FALLEN_GRAVITY_Z = -0.6  # A tilt of 53 degrees ends an episode in training, so no gait knows what to do beyond it.
FALLEN_HEIGHT = 0.64  # of the trunk, as a share of its height at home
ON_THE_FLOOR = 0.1  # A part is this near the soles' level, as a share of that height.
FALLEN_TICKS = 3
UPRIGHT_GRAVITY_Z = -math.cos(math.radians(25))
UPRIGHT_SECONDS = 1.0  # The trunk can be upright while the legs still have to straighten.
DOWN_LIMIT = 8.0  # [s] that a policy may work against the floor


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

    def __call__(self, readings: Readings) -> tuple[float, float]:
        """How high above the lowest sole the trunk is, and the lowest part outside the legs; as shares of `height`."""
        self._angles[:-1, 0, 0] = readings.joint_pos[0, self._slots] - self._home
        poses = self._still + np.sin(self._angles) * self._twists - np.cos(self._angles) * self._squares
        for above in self._jumps:
            poses = poses[above] @ poses
        depths = (self._points @ (readings.gravity_b[0] @ poses[:, :3]).ravel()).tolist()
        floor = max(depths[: self._soles])
        return floor / self._height, (floor - max(depths[self._soles :], default=-math.inf)) / self._height


class FallWatch:
    """Call `update` in every tick.

    A robot is down if its trunk is tilted past `FALLEN_GRAVITY_Z`; or its head, or another part outside its legs, is on
    the floor; or it should be walking and its trunk is under `FALLEN_HEIGHT`. Without a `body` only the tilt is known.

    Attributes:
        down: Whether it fell and has not been upright for `UPRIGHT_SECONDS` since.
        overdue: Whether it has been down for `DOWN_LIMIT`, and is not upright now.
    """

    def __init__(self, control_dt: float, body: Body | None = None, joints: Sequence[str] = ()) -> None:
        self._dt = control_dt
        usable = body and body.height > 0 and {*body.hinges} <= {*joints} and any(h.soles for h in body.hinges.values())
        self._posture = Posture(body, joints) if body and usable else None
        self._lying = self._upright = self._down = 0  # [ticks] in a row
        self.down = self.overdue = False

    def update(self, readings: Readings, bending: bool = False, crouching: bool = False) -> None:
        """While it is `bending` on purpose, it is down only after `DOWN_LIMIT`. While `crouching` it may be low."""
        gravity_z = float(readings.gravity_b[0, 2])
        height, clearance = self._posture(readings) if self._posture else (1.0, 1.0)
        collapsed = clearance < ON_THE_FLOOR or (height < FALLEN_HEIGHT and (self.down or not crouching))
        self._lying = self._lying + 1 if gravity_z > FALLEN_GRAVITY_Z or collapsed else 0
        self._upright = self._upright + 1 if gravity_z < UPRIGHT_GRAVITY_Z and not collapsed else 0
        if self.down:
            self.down = self._upright * self._dt < UPRIGHT_SECONDS
        else:
            self.down = self._lying * self._dt >= DOWN_LIMIT if bending else self._lying >= FALLEN_TICKS
        self._down = self._down + 1 if self.down else 0
        self.overdue = self._down * self._dt >= DOWN_LIMIT and not self._upright
