"""The ranges and the bodies of the shipped robots, for policies whose own files do not hold them."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from functools import cache
from typing import Any

from sim2real.files import read_json
from sim2real.interface.body import Body
from sim2real.shipped import asset


@dataclass(frozen=True)
class ShippedBody:
    path: str  # of the robot's model, as a policy records it
    ranges: dict[str, list[float]]
    body: Body


@cache
def shipped_bodies() -> dict[str, ShippedBody]:
    """By the name of the robot."""
    found = {file.parent.name: read_json(file) for file in sorted(asset("robots").glob("*/body.json"))}
    return {name: ShippedBody(own["path"], own["ranges"], Body.parse(own["body"])) for name, own in found.items()}


def shipped_body(training: Mapping[str, Any], joints: Collection[str]) -> ShippedBody | None:
    """That of the robot in a training record. Another trainer's record names none, so there the joints tell."""
    robot = training.get("robot")
    for shipped in shipped_bodies().values():
        if robot.get("path") == shipped.path if isinstance(robot, dict) else set(joints) == set(shipped.body.hinges):
            return shipped
    return None
