"""What counts as a fall, in training and on the scorecard."""

from typing import Any

FALLEN_GRAVITY_Z = -0.6  # a tilt of 53 degrees
FALLEN_HEIGHT_SHARE = 0.64  # of the trunk's home height: 0.075 m on the Microduck


def has_fallen(gravity_z: Any, height: Any, home_height: float, body_contact: Any) -> Any:
    """Any part but a foot on the ground counts too: a walker can otherwise lean on its head as a third leg."""
    return (gravity_z > FALLEN_GRAVITY_Z) | (height < FALLEN_HEIGHT_SHARE * home_height) | body_contact
