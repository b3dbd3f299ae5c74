"""Whether a robot is down, and whether it is back on its feet, from what it can sense: its IMU and its joints."""

import math
from collections.abc import Sequence

from sim2real.interface import Readings
from sim2real.interface.body import Body
from sim2real.runtime.posture import Posture

FALLEN_GRAVITY_Z = -0.6  # A tilt of 53 degrees ends an episode in training, so no gait knows what to do beyond it.
FALLEN_HEIGHT = 0.64  # of the trunk, as a share of its height at home
ON_THE_FLOOR = 0.1  # A part is this near the soles' level, as a share of that height.
FALLEN_TICKS = 3
UPRIGHT_GRAVITY_Z = -math.cos(math.radians(25))
UPRIGHT_SECONDS = 1.0  # The trunk can be upright while the legs still have to straighten.
DOWN_LIMIT = 8.0  # [s] that a policy may work against the floor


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
        self._posture = Posture.of(body, joints)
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
