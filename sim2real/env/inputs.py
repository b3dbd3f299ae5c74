"""How a network prepares its inputs, and how they look in a mirror."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from sim2real.env.config import TaskConfig, in_use
from sim2real.env.terms import Symmetry
from sim2real.interface import Mirror
from sim2real.registry import OBSERVATIONS
from sim2real.robot import Robot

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


def actor_inputs(config: TaskConfig, robot: Robot, limits: Mapping[str, tuple]) -> Inputs:
    """`limits` has the (low, high) of some of the blocks."""
    layout, terms = config.interface(robot).layout, {name: OBSERVATIONS[name] for name in in_use(config.observations)}

    def per_value(blocks: Mapping[str, Any], default: float) -> np.ndarray:
        return layout.pack({name: blocks.get(name, default) for name in layout.slices}, np.empty(layout.size))

    low, high = (
        per_value({name: ends[k] for name, ends in limits.items()}, end) for k, end in enumerate((-np.inf, np.inf))
    )
    centre = per_value({name: term.centre for name, term in terms.items()}, 0.0)
    mirrors = [robot.mirror if term.mirror == "joints" else term.mirror for term in terms.values()]
    mirrors += [block.mirror for block in config.command_blocks(robot)]
    return Inputs(low, high, centre, per_value(config.input_scales, 1.0), _joined(mirrors))


def _joined(mirrors: Sequence[Mirror | None]) -> Mirror | None:
    known = [mirror for mirror in mirrors if mirror is not None]
    return Mirror.joined(known) if len(known) == len(mirrors) else None


def privileged_inputs(robot: Robot, terms: Sequence[tuple[int, Symmetry, float]]) -> Inputs:
    """`terms` gives each block's size, symmetry and scale."""
    mirrors = [
        {"same": Mirror.in_place(*[1.0] * size), "twist": TWIST, "feet": robot.foot_mirror}[symmetry]
        for size, symmetry, _ in terms
    ]
    scale = np.array([scale for size, _, scale in terms for _ in range(size)])
    unbounded = np.full(len(scale), np.inf)
    return Inputs(-unbounded, unbounded, np.zeros(len(scale)), scale, _joined(mirrors))
