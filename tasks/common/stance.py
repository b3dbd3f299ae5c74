"""What counts as standing in the stance, in training and on the scorecards."""

import math
from typing import Any

MAX_TILT = math.radians(15)
MIN_HEIGHT_SHARE = 0.92  # of the trunk's home height: 0.108 m on the Microduck


def is_stance(gravity_z: Any, height: Any, home_height: float, body_contact: Any) -> Any:
    return (gravity_z <= -math.cos(MAX_TILT)) & (height >= MIN_HEIGHT_SHARE * home_height) & ~body_contact
