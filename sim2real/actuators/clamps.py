"""Clamps: limits on the effort that a drive asks for, applied one after another."""

from collections.abc import Sequence
from typing import Any

import warp as wp

from sim2real.actuators.part import Group, Part, Signals
from sim2real.settings import Positive
from sim2real.spatial.batch import Launch, Stage, kernel
from sim2real.spatial.scalar import clamp, sub  # noqa: F401


@kernel
def _limit_effort(slots: wp.array[int], p: wp.array3d[Any], effort: wp.array2d[Any]) -> None:
    k, e = wp.tid()
    effort[slots[k], e] = clamp(effort[slots[k], e], 0.0 - p[0, k, e], p[0, k, e])


class MaxEffortClamp(Part):
    """abs(effort) <= max_effort."""

    max_effort: Positive  # [N m]

    @classmethod
    def stages(cls, group: Group, signals: Signals) -> Sequence[Stage]:
        return [Launch(_limit_effort, [group.slots, group.table, signals.effort], len(group.slots))]
