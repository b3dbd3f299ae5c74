"""The commands that a walker is trained on."""

from typing import Self

import numpy as np
import pydantic

from sim2real.robot import Robot
from sim2real.settings import NonNegative, Positive, PositiveRange, Range, Settings, Share

# Which of vx, vy and yaw rate each kind of command keeps.
KINDS = {"stand": (0, 0, 0), "turn": (0, 0, 1), "straight": (1, 0, 0), "sideways": (0, 1, 0), "mixed": (1, 1, 1)}
WHILE_WALKING = 0.05
USEFUL = 0.75  # of the way from home to a head joint's nearer stop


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
    head_rim_share: Share = 0.0  # of head commands with every joint at an end of its range, as from full sticks
    body_share: Share = 0.0  # of the commands to stand, which come with a body command
    body_height_range: Range = (0.0, 0.0)  # from the trunk's height at home [m]
    body_tilt_limit: NonNegative = 0.0  # of its roll and of its pitch, either way [rad]
    rim_share: Share = 0.0  # of twists that grow until a component is at the end of its range
    easy_share: Share = 1.0  # of the head's and the body's ranges, at difficulty 0

    @pydantic.model_validator(mode="after")
    def _shares_fit(self) -> Self:
        if sum(self._shares()) > 1 + 1e-9:
            raise ValueError(
                f"the stand, turn, straight and sideways shares sum to {sum(self._shares()):g}. Keep it within 1"
            )
        if bool(self.body_share) != bool(np.any(self.body_limits())):
            raise ValueError("body_share, and body_height_range or body_tilt_limit, do nothing alone. Set both")
        return self

    def _shares(self) -> list[float]:
        return [self.stand_share, self.turn_share, self.straight_share, self.sideways_share]

    def twist_limits(self) -> tuple[np.ndarray, np.ndarray]:
        low, high = np.array([self.vx_range, self.vy_range, self.yaw_rate_range]).T
        return low, high

    def head_ranges(self, robot: Robot) -> np.ndarray:
        """Either side of home [rad]. One number for all joints keeps each of them well clear of its stops."""
        if isinstance(self.head_limits, tuple):
            return np.array(self.head_limits)
        stops = [robot.ranges.get(robot.joints[slot], (-np.inf, np.inf)) for slot in robot.head_slots]
        room = np.abs(np.reshape(stops, (-1, 2)) - robot.home[robot.head_slots, None]).min(axis=1)
        return np.minimum(self.head_limits, USEFUL * room)

    def draw(self, count: int, head_limits: np.ndarray, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        """Twists, (count, 3), and head commands within `head_ranges`, (count, head joints)."""
        kinds = np.searchsorted(np.cumsum(self._shares()), rng.random(count), side="right")
        kept = (kinds[:, None] == np.arange(len(KINDS))) @ np.array(list(KINDS.values()))
        twist = rng.uniform(*self.twist_limits(), (count, 3)) * kept
        if self.rim_share:
            low, high = self.twist_limits()
            full = np.amax(np.maximum(twist / np.maximum(high, 1e-9), twist / np.minimum(low, -1e-9)), axis=1)[:, None]
            twist /= np.where(rng.random((count, 1)) < self.rim_share, full.clip(min=1e-9), 1.0)
        size = np.linalg.norm(twist / self.least_twist, axis=1, keepdims=True)
        slow = rng.random((count, 1)) < self.slow_share
        twist /= size.clip(1e-9, np.where(slow, np.inf, 1.0))  # Standing and stepping are then told apart by a margin.
        head = rng.uniform(-1, 1, (count, len(head_limits)))
        if self.head_rim_share:
            head = np.where(rng.random((count, 1)) < self.head_rim_share, np.where(head > 0, 1.0, -1.0), head)
        return twist, head * head_limits * (rng.random((count, 1)) < self.head_share)

    def body_limits(self) -> tuple[np.ndarray, np.ndarray]:
        """Of x, y, z, roll, pitch and yaw."""
        tilts = np.array([-1, 1]) * self.body_tilt_limit
        low, high = np.array([(0, 0), (0, 0), self.body_height_range, tilts, tilts, (0, 0)]).T
        return low, high

    def draw_body(self, twist: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """A few come with a twist too, so that a walker learns to ignore them there."""
        share = self.body_share * np.where(np.abs(twist).sum(axis=1, keepdims=True) > 0, WHILE_WALKING, 1.0)
        return rng.uniform(*self.body_limits(), (len(twist), 6)) * (rng.random((len(twist), 1)) < share)
