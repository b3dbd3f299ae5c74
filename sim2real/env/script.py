"""What a policy knows in advance of each moment of a timed move."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Script:
    """Tables with a row for each tick. The exported network holds them, and finds its row from the phase.

    A small network could not learn a long or a quick motion from a cosine and a sine alone. It is thus told where the
    motion is going, and only has to correct the actions that would make it without gravity's surprises.

    Attributes:
        phases: The first two values of the twist block, (ticks, 2).
        hints: What the network sees in place of its last inputs, which a robot leaves at zero, (ticks, inputs).
        actions: What is added to its output, (ticks, joints).
    """

    phases: np.ndarray
    hints: np.ndarray
    actions: np.ndarray
