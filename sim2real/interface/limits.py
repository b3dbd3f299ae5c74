"""How far a servo's target may go: no further than its joint's stops, against which it would stall."""

import json
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from sim2real.interface.role import Role

LIMITS_KEY = "joint_limits"
UNLIMITED = (-math.pi, math.pi)  # A servo's encoder has one turn [rad].
OVERREACH = 2.0  # the `overreach` of a policy that relies on aiming past the stops


@dataclass(frozen=True)
class Limits:
    """The ranges of a robot's joints [rad or m], by name.

    Attributes:
        overreach: A target may pass a stop by this multiple of the distance that its joint has left to that stop, so
            not at all once the joint is there. A servo's torque grows with the distance to its target, and a policy
            that learnt without limits may need all of it.
    """

    ranges: Mapping[str, tuple[float, float]]
    overreach: float = 0.0

    @classmethod
    def added(cls, ranges: Mapping[str, Sequence[float]], role: Role) -> Self:
        """For a file that has none. Only getting up was seen to fail without overreach."""
        return cls({name: (float(low), float(high)) for name, (low, high) in ranges.items()}, OVERREACH * role.gets_up)

    @classmethod
    def parse(cls, values: Mapping[str, Any]) -> Self:
        ranges = {str(name): (float(low), float(high)) for name, (low, high) in values["ranges"].items()}
        limits = cls(ranges, float(values["overreach"]))
        if not all(-math.inf < low < high < math.inf for low, high in ranges.values()):
            raise ValueError("a joint's range is empty or not finite")
        if not 0 <= limits.overreach <= OVERREACH:
            raise ValueError("the overreach is out of range")
        return limits

    def metadata(self) -> dict[str, str]:
        return {LIMITS_KEY: json.dumps({"ranges": dict(self.ranges), "overreach": self.overreach})}

    def of(self, joints: Sequence[str], home: Sequence[float]) -> np.ndarray:
        """The lowest and the highest targets, (2, joints). They include the home pose."""
        low, high = np.clip([self.ranges.get(name, UNLIMITED) for name in joints], *UNLIMITED).T
        return np.array([np.minimum(low, home), np.maximum(high, home)])
