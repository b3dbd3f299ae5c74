"""Whether a robot has fallen, and whether it is back on its feet, from its IMU alone."""

import math

FALLEN_GRAVITY_Z = -0.6  # A tilt of 53 degrees ends an episode in training, so no gait knows what to do beyond it.
FALLEN_TICKS = 3
UPRIGHT_GRAVITY_Z = -math.cos(math.radians(25))
UPRIGHT_SECONDS = 1.0  # The trunk can be upright while the legs still have to straighten.
DOWN_LIMIT = 8.0  # [s] that a policy may work against the floor


class FallWatch:
    """Call `update` in every tick.

    Attributes:
        down: Whether it fell and has not been upright for `UPRIGHT_SECONDS` since.
        overdue: Whether it has been down for `DOWN_LIMIT`, and is not upright now.
    """

    def __init__(self, control_dt: float) -> None:
        self._dt = control_dt
        self._tilted = self._upright = self._down = 0  # [ticks] in a row
        self.down = self.overdue = False

    def update(self, gravity_z: float, bending: bool) -> None:
        """While it is `bending` on purpose, a tilt is a fall only once it has lasted for `DOWN_LIMIT`."""
        self._tilted = self._tilted + 1 if gravity_z > FALLEN_GRAVITY_Z else 0
        self._upright = self._upright + 1 if gravity_z < UPRIGHT_GRAVITY_Z else 0
        if self.down:
            self.down = self._upright * self._dt < UPRIGHT_SECONDS
        else:
            self.down = self._tilted * self._dt >= DOWN_LIMIT if bending else self._tilted >= FALLEN_TICKS
        self._down = self._down + 1 if self.down else 0
        self.overdue = self._down * self._dt >= DOWN_LIMIT and not self._upright
