"""What a policy is for, which decides when a robot runs it and what its twist block means."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

# For each slot of an onboard daemon, how the twist block is encoded.
ENCODINGS = {
    "walk": "constant",
    "stand": "constant",
    "sitstand": "posture_flag",
    "ground_pick": "phase",
    "skill": "constant",
}
TIMED = ("ground_pick", "skill")
MAX_DURATION = 600.0  # [s]


@dataclass(frozen=True)
class Role:
    """A policy's place among the several that a robot holds.

    | `slot` | The twist block |
    |---|---|
    | `walk`, `stand` | vx, vy and yaw rate |
    | `sitstand` | (1, 0, 0) to sit and (0, 0, 0) to stand |
    | `ground_pick` | `phase_command` of the time since it began, over `duration_s` |
    | `skill` | Zero, for `duration_s` |
    """

    slot: str = "walk"
    duration_s: float | None = None
    gets_up: bool = False  # It was trained to rise after a fall, so a robot may leave it in control on the floor.

    def __post_init__(self) -> None:
        if self.slot not in ENCODINGS:
            raise ValueError(f"a role's slot must be one of {', '.join(ENCODINGS)}")
        if (self.duration_s is not None) != (self.slot in TIMED):
            raise ValueError(f"the slots {' and '.join(TIMED)} need a duration_s, and the others take none")
        if not (self.duration_s is None or 0 < self.duration_s <= MAX_DURATION) or not isinstance(self.gets_up, bool):
            raise ValueError(f"a role lasts up to {MAX_DURATION:g} s, and gets_up is true or false")

    @property
    def encoding(self) -> str:
        """The daemon's name for the twist block's meaning."""
        return ENCODINGS[self.slot]


def phase_command(phase: Any) -> np.ndarray:
    """The twist block, (..., 3), at a phase from 0 to 1."""
    angle = np.multiply(phase, 2 * math.pi)
    return np.stack([np.cos(angle), np.sin(angle), np.zeros_like(angle)], axis=-1)
