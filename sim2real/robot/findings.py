"""What reading or checking a model has to say about it."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

MOST_NAMED = 12


@dataclass(frozen=True)
class Finding:
    """A `problem` stops a new training. A `warning` may be intended."""

    level: Literal["ok", "warning", "problem"]
    message: str


def listed(names: Iterable[str], most: int = MOST_NAMED) -> str:
    """Names in a message, each once."""
    distinct = list(dict.fromkeys(names))
    return ", ".join(distinct[:most]) + (f" and {len(distinct) - most} more" if len(distinct) > most else "")


def give_shapes(urdf: bool, parts: str) -> str:
    """The remedy for `parts` that cannot touch the floor, in the terms of the model's format."""
    return f"Give {parts} a <collision>." if urdf else f"Give {parts} a geom with contype and conaffinity 1."
