"""The blocks of an observation that tell a policy what to do."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal, get_args

import numpy as np

from sim2real.interface.layout import Mirror
from sim2real.interface.role import Role, phase_command

Source = Literal["user", "flag", "phase", "none"]
SOURCES = get_args(Source)


@dataclass(frozen=True)
class CommandBlock:
    """One command of a task.

    Attributes:
        mirror: How it looks in a left-right mirror, or None if it has no image.
        source: What fills it on a robot: the `user`; a `flag`, (1, 0, 0) or zeros, that the user toggles; the `phase`
            of a move, as `phase_command` gives it; or `none`, which leaves it zero.
    """

    name: str
    size: int
    mirror: Mirror | None
    source: Source = "user"


def standard_sources(role: Role) -> dict[str, Source]:
    """What a robot puts into the three usual blocks for a policy in this role."""
    twist: dict[str, Source] = {"sitstand": "flag", "ground_pick": "phase", "skill": "none"}
    others: Source = "none" if role.duration_s else "user"
    return {"twist": twist.get(role.slot, "user"), "head_command": others, "body_command": others}


def standard_commands(role: Role, head_size: int, head_mirror: Mirror | None) -> list[CommandBlock]:
    """The twist, head and body commands. A flag or a phase is the same on both sides of a mirror."""
    sources = standard_sources(role)
    twist = Mirror.in_place(1, 1, 1) if sources["twist"] == "phase" else Mirror.in_place(1, -1, -1)
    return [
        CommandBlock("twist", 3, twist, sources["twist"]),
        CommandBlock("head_command", head_size, head_mirror, sources["head_command"]),
        CommandBlock("body_command", 6, Mirror.in_place(1, -1, 1, -1, 1, -1), sources["body_command"]),
    ]


def as_on_the_robot(sources: Mapping[str, Source], role: Role, asked: Mapping[str, Any], time: float) -> dict[str, Any]:
    """The commands that a policy gets when these are `asked` for, `time` [s] after it took over."""
    given = {name: asked[name] for name, source in sources.items() if source == "user" and name in asked}
    for name, source in sources.items():
        if source == "phase" and role.duration_s:
            given[name] = phase_command(time / role.duration_s)
        elif source == "flag" and name in asked:
            given[name] = (np.asarray(asked[name])[..., :1] > 0.5) * np.array([1.0, 0.0, 0.0])
    return given
