"""What a robot's computer, which has no model, knows of the shipped robots for the sake of their older policies."""

from collections.abc import Mapping
from functools import cache
from typing import Any

from sim2real.files import read_json
from sim2real.shipped import asset


@cache
def _shipped() -> dict[str, dict[str, Any]]:
    """By the path of the robot's model, as a policy records it."""
    return {body["path"]: body for body in map(read_json, sorted(asset("robots").glob("*/body.json")))}


def shipped_ranges(training: Mapping[str, Any]) -> dict[str, list[float]]:
    """The joints' ranges of the robot in a training record [rad]; empty unless it is a shipped one."""
    robot = training.get("robot")
    return dict(_shipped().get(str(robot.get("path")) if isinstance(robot, dict) else "", {}).get("ranges", {}))
