"""What a robot's computer, which has no model, needs to know of the robot's build: enough to tell whether it is down,
and to lower it to the floor.
"""

import json
import math
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field
from typing import Any, Self

from sim2real.errors import InputError
from sim2real.files import parse_json

BODY_KEY = "body"
Point = tuple[float, ...]  # in the trunk's frame, with the robot in its home pose [m]


@dataclass(frozen=True)
class Hinge:
    """One of the policy's joints, and the link that it turns.

    Attributes:
        parent: The hinge that carries it; None for the trunk.
        soles: The corners of a sole, if the link is a foot.
        outline: The extremes of a link that is no part of a leg, and is on the floor only after a fall.
    """

    parent: str | None
    home: float  # [rad]
    anchor: Point
    axis: Point
    soles: tuple[Point, ...] = ()
    outline: tuple[Point, ...] = ()


@dataclass(frozen=True)
class Body:
    """A robot's build.

    Attributes:
        time_scale: How long its motions take, as a multiple of the reference robot's.
        height: Of the trunk above the soles at home [m].
        hinges: By name, each after its parent.
        rest: The poses that take it from standing to the floor, in order. A joint that is not named stays home [rad].
        balance: On the way to the first of those, what each joint adds for each radian of forward tilt [rad].
        topples: Whether it may fall from the last of them without torque, so that a person should take hold of it.
        reach: The least and the most that each joint may add to its home position, whatever the others do [rad].
    """

    time_scale: float
    height: float
    hinges: Mapping[str, Hinge]
    rest: tuple[Mapping[str, float], ...] = ()
    balance: Mapping[str, float] | None = None
    topples: bool = False
    reach: Mapping[str, tuple[float, float]] = field(default_factory=dict)

    @classmethod
    def parse(cls, values: Mapping[str, Any]) -> Self:
        hinges: dict[str, Hinge] = {}
        for name, own in values["hinges"].items():
            if own["parent"] is not None and own["parent"] not in hinges:
                raise ValueError(f"{name} comes before its parent")
            anchor, axis = _points([own["anchor"], own["axis"]])
            hinges[name] = Hinge(
                own["parent"], _finite(own["home"]), anchor, axis, _points(own["soles"]), _points(own["outline"])
            )
        *rest, balance = ({k: _finite(v) for k, v in pose.items()} for pose in (*values["rest"], values["balance"]))
        if not 0.1 <= (time_scale := _finite(values["time_scale"])) <= 10:
            raise ValueError("the time scale is out of range")
        reach = {name: (_finite(low), _finite(high)) for name, (low, high) in values.get("reach", {}).items()}
        height, topples = _finite(values["height"]), bool(values.get("topples"))
        return cls(time_scale, height, hinges, tuple(rest), balance, topples, reach)

    def plain(self) -> dict[str, Any]:
        return asdict(self) | {"balance": dict(self.balance or {})}

    def metadata(self) -> dict[str, str]:
        return {BODY_KEY: json.dumps(self.plain())}


def read_body(metadata: Mapping[str, str], source: str) -> Body | None:
    if BODY_KEY not in metadata:
        return None
    values = parse_json(metadata[BODY_KEY], f"The {BODY_KEY} in the metadata of {source}")
    try:
        return Body.parse(values)
    except (KeyError, TypeError, ValueError, OverflowError, AttributeError) as error:
        raise InputError(
            f"The {BODY_KEY} in the metadata of {source} is damaged ({error!r}). Export it again."
        ) from None


def _finite(value: Any) -> float:
    if not math.isfinite(number := float(value)):
        raise ValueError("a number is not finite")
    return number


def _points(values: Sequence[Any]) -> tuple[Point, ...]:
    return tuple((_finite(x), _finite(y), _finite(z)) for x, y, z in values)
