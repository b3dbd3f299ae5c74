"""An onboard daemon: software on a robot that runs its policies, and filters what goes in and comes out."""

import math
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from functools import cache
from typing import Any, Self

from sim2real.files import read_json
from sim2real.interface.role import Role
from sim2real.shipped import asset


@dataclass(frozen=True)
class Filters:
    """What a daemon does between a policy and the servos. A low-pass is the share of the new value in each tick."""

    action_scale: float  # It sits, rises and picks at a scale of 1.
    legs_lowpass: float
    head_lowpass: float
    command_lowpass: float
    voltage: float  # at which actions are not rescaled [V]
    voltage_limits: tuple[float, float]  # of that rescaling [V]
    voltage_smoothing_s: float

    @classmethod
    def parse(cls, values: Mapping[str, Any]) -> Self:
        low, high = map(float, values["voltage_limits"])
        numbers = {key: float(value) for key, value in values.items() if key != "voltage_limits"}
        if not all(0 < number < math.inf for number in (low, high, *numbers.values())):
            raise ValueError("a figure of the daemon's filters is out of range")
        return cls(voltage_limits=(low, high), **numbers)

    def scale_for(self, role: Role) -> float:
        return self.action_scale if role.encoding == "constant" else 1.0


@dataclass(frozen=True, eq=False)
class Daemon:
    """What is built into a daemon. It never reads a policy's metadata."""

    robot: dict[str, Any]  # as its manifests name the robot
    home: dict[str, float]  # in its order of the joints [rad]
    head_joints: list[str]
    bus_joints: list[str]  # in the order of its logs, with those that no policy drives
    filters: Filters
    rise_s: float  # after which it hands a rising robot to its walker
    builds: list[dict[str, Any]]  # in which its robot is made besides the usual one, as settings of the actuator
    walker: str  # the shipped policy that is most like that one

    @property
    def control_hz(self) -> float:
        return float(self.robot["control_hz"])


@cache
def shipped_daemons() -> dict[str, Daemon]:
    """By the name of the robot that each belongs to."""
    found = {file.parent.name: read_json(file) for file in sorted(asset("robots").glob("*/daemon.json"))}
    return {name: Daemon(filters=Filters.parse(values.pop("filters")), **values) for name, values in found.items()}


def default_daemon() -> Daemon:
    """The one that is meant where the daemon's chain is asked for and none is named."""
    return next(iter(shipped_daemons().values()))


def fitting_daemon(joints: Collection[str], control_dt: float, voltage: float | None = None) -> str | None:
    """The name of the shipped daemon that is made for these joints, this rate and this battery [V], if there is one."""
    for name, daemon in shipped_daemons().items():
        low, high = daemon.filters.voltage_limits
        on_time = math.isclose(control_dt * daemon.control_hz, 1)
        if set(joints) == set(daemon.home) and on_time and (voltage is None or low <= voltage <= high):
            return name
    return None
