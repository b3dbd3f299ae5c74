"""BAM's four bench trajectories. Each gives the goal [rad] at a time [s], and whether the torque is on."""

import math
from collections.abc import Callable

DURATION = 6.0  # [s]
REACH = math.pi / 2 + 0.5  # No goal is farther from hanging [rad].


def _eased(share: float) -> float:
    """The cubic from 0 to 1 that starts and ends at rest."""
    share = min(max(share, 0.0), 1.0)
    return share * share * (3 - 2 * share)


TRAJECTORIES: dict[str, Callable[[float], tuple[float, bool]]] = {
    "sin_sin": lambda t: (math.pi / 2 * math.sin(t) + 0.5 * math.sin(5 * t) * math.sin(2 * t), True),
    "sin_time_square": lambda t: (math.sin(t * t), True),
    "up_and_down": lambda t: (math.pi * (0.5 * _eased(t / 3) - 0.1 * _eased(t / 3 - 1)), True),
    "lift_and_drop": lambda t: (-math.pi / 2 * _eased(t / 2), t < 2),
}
