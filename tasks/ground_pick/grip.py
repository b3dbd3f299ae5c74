"""When the beak takes the payload and lets it go, in training and on the scorecard alike."""

from typing import Any

import numpy as np

from sim2real.physics.payload import Payload
from sim2real.robot import Robot

MARGIN = 0.006  # The beak takes the payload this far above the height that it aims at, on the reference robot [m].
RELEASE_PHASE = 0.85  # From here on it lets go, once the robot is back in its stance.


def reach(settings: Any, robot: Robot) -> float:
    """The height from which the beak takes the payload [m]."""
    return float(settings.beak_height + robot.scaled(MARGIN, "m"))


def grip(payload: Payload, mass: np.ndarray, phase: np.ndarray, in_reach: np.ndarray, in_stance: np.ndarray) -> None:
    """Apply both conditions. `mass` [kg] is what lies before each robot."""
    holding, late = payload.mass.numpy() > 0, phase >= RELEASE_PHASE
    changing = np.flatnonzero(np.where(holding, late & in_stance, ~late & in_reach))
    payload.hold(changing, np.where(holding, 0.0, mass)[changing])
