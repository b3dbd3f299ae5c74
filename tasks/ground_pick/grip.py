"""When the beak takes the payload and lets it go, in training and on the scorecard alike."""

import numpy as np

from sim2real.physics.payload import Payload

BEAK = "beak_tip"  # the robot's site
REACH = 0.015  # The beak takes the payload within this of the floor [m].
RELEASE_PHASE = 0.85  # From here on it lets go, once the robot is back in its stance.


def grip(payload: Payload, mass: np.ndarray, phase: np.ndarray, beak: np.ndarray, in_stance: np.ndarray) -> None:
    """Apply both conditions. `mass` [kg] is what lies before each robot, and `beak` its height [m]."""
    holding, late = payload.mass.numpy() > 0, phase >= RELEASE_PHASE
    changing = np.flatnonzero(np.where(holding, late & in_stance, ~late & (beak <= REACH)))
    payload.hold(changing, np.where(holding, 0.0, mass)[changing])
