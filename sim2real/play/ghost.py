"""The motion that a trick aims at, placed beside the robot that performs it."""

import numpy as np
from scipy.spatial.transform import Rotation

GHOST = (0.35, 0.55, 0.95, 0.4)  # its colour and opacity
APART = 1.25  # in radii of the robot
ASIDE = np.array([0.77, 0.64])  # That way lies across the first view, in the video and in the browser.


def beside(reference: np.ndarray, start: np.ndarray, heading: float, radius: float) -> np.ndarray:
    """The rows of `reference`, a `qpos` that begins at the origin, moved next to a robot at `start` that faces
    `heading` [rad]. What the world has beyond the robot's own coordinates is taken from `start`.
    """
    rows, turn = np.tile(start, (len(reference), 1)), Rotation.from_euler("z", heading)
    rows[:, : reference.shape[1]] = reference
    rows[:, :3] = turn.apply(reference[:, :3])
    rows[:, :2] += start[:2] + APART * radius * ASIDE
    rows[:, 3:7] = (turn * Rotation.from_quat(reference[:, 3:7], scalar_first=True)).as_quat(scalar_first=True)
    return rows
