"""How a network prepares its inputs, and how they look in a mirror."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from sim2real.env.task import Symmetry
from sim2real.interface import Layout, Mirror
from sim2real.robot import Robot

UPRIGHT = (0.0, 0.0, -1.0)
TWIST = Mirror.in_place(1, -1, -1)


@dataclass(frozen=True)
class Inputs:
    """The network sees (clip(x, low, high) - centre) * scale. Fixed numbers: nothing is learnt from the data."""

    low: np.ndarray
    high: np.ndarray
    centre: np.ndarray
    scale: np.ndarray
    mirror: Mirror | None  # None if the robot is not symmetric

    def followed_by(self, other: "Inputs") -> "Inputs":
        arrays = (np.concatenate([getattr(self, k), getattr(other, k)]) for k in ("low", "high", "centre", "scale"))
        low, high, centre, scale = arrays
        return Inputs(
            low, high, centre, scale, self.mirror and other.mirror and Mirror.joined([self.mirror, other.mirror])
        )


def actor_inputs(layout: Layout, robot: Robot, scales: Mapping[str, Any], limits: Mapping[str, tuple]) -> Inputs:
    def per_value(blocks: Mapping[str, Any], default: float) -> np.ndarray:
        return layout.pack({name: blocks.get(name, default) for name in layout.slices}, np.empty(layout.size))

    low, high = (
        per_value({name: ends[k] for name, ends in limits.items()}, end) for k, end in enumerate((-np.inf, np.inf))
    )
    return Inputs(
        low, high, per_value({"projected_gravity": UPRIGHT}, 0.0), per_value(scales, 1.0), _mirror(layout, robot)
    )


def _mirror(layout: Layout, robot: Robot) -> Mirror | None:
    joints, head = robot.mirror, robot.head_slots.tolist()
    if joints is None or not all(joints.source[slot] in head for slot in head):
        return None
    blocks = {
        "base_ang_vel": Mirror.in_place(-1, 1, -1),
        "projected_gravity": Mirror.in_place(1, -1, 1),
        "twist": TWIST,
        "head_command": Mirror(tuple(head.index(joints.source[s]) for s in head), tuple(joints.sign[s] for s in head)),
        "body_command": Mirror.in_place(1, -1, 1, -1, 1, -1),
    }
    return Mirror.joined(blocks.get(name, joints) for name in layout.slices)


def privileged_inputs(robot: Robot, terms: Sequence[tuple[int, Symmetry, float]]) -> Inputs:
    """`terms` gives each block's size, symmetry and scale."""
    mirrors = [
        {"same": Mirror.in_place(*[1.0] * size), "twist": TWIST, "feet": robot.foot_mirror}[symmetry]
        for size, symmetry, _ in terms
    ]
    known = [mirror for mirror in mirrors if mirror is not None]
    scale = np.array([scale for size, _, scale in terms for _ in range(size)])
    unbounded = np.full(len(scale), np.inf)
    return Inputs(
        -unbounded, unbounded, np.zeros(len(scale)), scale, Mirror.joined(known) if known == mirrors else None
    )
