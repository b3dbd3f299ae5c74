"""Delay, then drive, then clamps, for all joints at once: from the commands in `Signals` to its efforts."""

from collections.abc import Hashable, Sequence
from typing import Any, Protocol

import numpy as np
import warp as wp

from sim2real.actuators.delay import count_step, delay_by_joint, delay_commands
from sim2real.actuators.implicit import Implicit, implicit_stages
from sim2real.actuators.law import Clamp, Drive
from sim2real.actuators.part import Group, Part, Signals
from sim2real.compute.batch import Batch, Field, Launch, kernel


class Declared(Protocol):
    """One joint's parts."""

    @property
    def drive(self) -> Drive: ...
    @property
    def clamps(self) -> Sequence[Clamp]: ...
    @property
    def delay_steps(self) -> int: ...
    @property
    def delay_s(self) -> float: ...


@kernel
def _keep_demand(effort: wp.array2d[Any], demand: wp.array2d[Any]) -> None:
    j, e = wp.tid()
    demand[j, e] = effort[j, e]


class Chain:
    """Stages exist only for what some joint uses.

    Attributes:
        groups: One for each sort of part at each place in the chain, drives first.
        places: The place of each: 0 for a drive, then 1, 2, ... for the clamps.
        inverse_inertia: In implicit mode, the joints' block of it, to be written before every step.

    Args:
        delay: Each environment's delay [s], (1,), within `delay_range`.
        jitter: Whether to draw the delay from that range at every step instead.
        unsolved: A running count, to which the implicit mode adds each step that did not converge.
    """

    def __init__(
        self,
        batch: Batch,
        joints: Sequence[Declared],
        dt: float,
        delay: Field,
        delay_range: tuple[float, float],
        jitter: bool,
        implicit: Implicit | None,
        unsolved: Field,
    ) -> None:
        count = len(joints)
        clamped = any(joint.clamps for joint in joints)
        self.signals = s = Signals(batch, count, dt, clamped or implicit is not None)
        self.seed = batch.field("actuators/seed", 0, np.uint32)
        self.inverse_inertia = Field(batch, np.zeros((count, count) if implicit else (0, 0), np.float32))
        self.places, self.groups = _merge(batch, joints, dt)

        least, most = (round(seconds / dt) for seconds in delay_range)
        own_lags = [joint.delay_steps + round(joint.delay_s / dt) for joint in joints]
        length = most + max(own_lags) + 1
        lag = [dt, wp.vec2i(least, most) if jitter else wp.vec2i(-1, -1), delay]
        if any(own_lags) or any(joint.drive.uses_feedforward for joint in joints):
            ring = batch.field("actuators/ring", np.zeros((length, 3 * count)))
            sent = [batch.shared(own_lags, int), s.command, s.speed_command, s.feedforward]
            arrived = [s.target, s.target_speed, s.target_feedforward]
            self.stages = [Launch(delay_by_joint, [*lag, *sent, s.age, self.seed, ring, *arrived])]
        else:
            ring = batch.field("actuators/ring", np.zeros((length, count)))
            self.stages = [Launch(delay_commands, [*lag, s.command, s.age, self.seed, ring, s.target])]

        drives = self.places.count(0)
        for group in self.groups[:drives]:
            self.stages += group.part.slope_stages(group, s, self.inverse_inertia) if implicit else []
            self.stages += group.part.stages(group, s)
        if clamped:
            self.stages.append(Launch(_keep_demand, [s.effort, s.demand], count))
        for group in self.groups[drives:]:
            self.stages += group.part.stages(group, s)
        if implicit:
            self.stages += implicit_stages(
                batch, self.groups[:drives], self.groups[drives:], s, implicit, self.inverse_inertia, unsolved
            )
        self.stages.append(Launch(count_step, [float(length), s.age]))


def _merge(batch: Batch, joints: Sequence[Declared], dt: float) -> tuple[list[int], list[Group]]:
    merged: dict[tuple[int, Hashable], dict[int, Part]] = {}
    for slot, joint in enumerate(joints):
        for place, part in enumerate((joint.drive.built().at_step(dt), *joint.clamps)):
            part.check()
            merged.setdefault((place, part.group_key()), {})[slot] = part
    places, groups, names = [], [], []
    for (place, _), parts in sorted(merged.items(), key=lambda item: item[0][0]):
        names.append(f"{place}/{type(parts[min(parts)]).__name__}")
        repeats = names.count(names[-1]) - 1
        places.append(place)
        groups.append(Group(batch, names[-1] + (f"/{repeats}" if repeats else ""), parts))
    return places, groups
