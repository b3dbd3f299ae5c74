"""The commands that a walker is trained on."""

from typing import Self

import numpy as np
import pydantic

from sim2real.settings import NonNegative, Positive, PositiveRange, Range, Settings, Share

# Which of vx, vy and yaw rate each kind of command keeps.
KINDS = {"stand": (0, 0, 0), "turn": (0, 0, 1), "straight": (1, 0, 0), "sideways": (0, 1, 0), "mixed": (1, 1, 1)}


class Commands(Settings):
    vx_range: Range  # [m/s]
    vy_range: Range  # [m/s]
    yaw_rate_range: Range  # [rad/s]
    least_twist: tuple[Positive, Positive, Positive]  # A smaller twist that is not zero grows to this ellipsoid.
    interval_range: PositiveRange  # between draws [s]
    stand_share: Share  # The four shares are exclusive; the rest mix all three components.
    turn_share: Share
    straight_share: Share
    sideways_share: Share
    slow_share: Share = 0.0  # of twists that shrink to `least_twist`, whatever their kind
    head_share: Share  # of draws with a head command, independently of the twist
    head_limits: NonNegative | tuple[NonNegative, ...]  # either side of home, for all head joints or for each [rad]

    @pydantic.model_validator(mode="after")
    def _shares_fit(self) -> Self:
        if sum(self._shares()) > 1 + 1e-9:
            raise ValueError(
                f"the stand, turn, straight and sideways shares sum to {sum(self._shares()):g}. Keep it within 1"
            )
        return self

    def _shares(self) -> list[float]:
        return [self.stand_share, self.turn_share, self.straight_share, self.sideways_share]

    def twist_limits(self) -> tuple[np.ndarray, np.ndarray]:
        low, high = np.array([self.vx_range, self.vy_range, self.yaw_rate_range]).T
        return low, high

    def draw(self, count: int, head_joints: int, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        """Twists, (count, 3), and head commands, (count, head_joints)."""
        kinds = np.searchsorted(np.cumsum(self._shares()), rng.random(count), side="right")
        kept = (kinds[:, None] == np.arange(len(KINDS))) @ np.array(list(KINDS.values()))
        twist = rng.uniform(*self.twist_limits(), (count, 3)) * kept
        size = np.linalg.norm(twist / self.least_twist, axis=1, keepdims=True)
        slow = rng.random((count, 1)) < self.slow_share
        twist /= size.clip(1e-9, np.where(slow, np.inf, 1.0))  # Standing and stepping are then told apart by a margin.
        head = rng.uniform(-1, 1, (count, head_joints)) * self.head_limits
        return twist, head * (rng.random((count, 1)) < self.head_share)
