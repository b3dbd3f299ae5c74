"""What counts as standing in the stance and as a fall, in training and on the scorecards.

Each function takes an environment's `state` or a scorecard's `Trace`.
"""

import math
from typing import Any

from sim2real.robot import Robot
from sim2real.runtime.falls import FALLEN_GRAVITY_Z, FALLEN_HEIGHT

MAX_TILT = math.radians(15)
STANCE_HEIGHT = 0.92  # as a share of the trunk's height at home


def in_stance(now: Any, robot: Robot) -> Any:
    upright = now.gravity_b[..., 2] <= -math.cos(MAX_TILT)
    return upright & (now.height >= STANCE_HEIGHT * float(robot.home_qpos[2])) & ~now.body_contact


def has_fallen(now: Any, robot: Robot) -> Any:
    """Any part but a foot on the ground counts too: a walker can otherwise lean on its head as a third leg."""
    low = now.height < FALLEN_HEIGHT * float(robot.home_qpos[2])
    return (now.gravity_b[..., 2] > FALLEN_GRAVITY_Z) | low | now.body_contact
