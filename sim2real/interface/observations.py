"""Observation terms: what a policy sees of its robot. The same function runs in training and on the robot."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal, TypeVar

from sim2real.interface.layout import Mirror
from sim2real.registry import OBSERVATIONS

Function = TypeVar("Function", bound=Callable[..., Any])


@dataclass(frozen=True)
class Sensed:
    """All that a robot knows in one tick, each (num_robots, size): NumPy arrays, or torch tensors in training."""

    gyro_b: Any  # [rad/s], trunk frame: x forward, y left, z up
    gravity_b: Any  # a unit vector in that frame; upright is (0, 0, -1)
    joint_pos: Any  # from home [rad]
    joint_vel: Any  # [rad/s]
    voltage: Any  # on the bus [V]
    last_action: Any  # the policy's last output, before any scale or filter


@dataclass(frozen=True)
class ObservationTerm:
    function: Callable[..., Any]
    mirror: Mirror | Literal["joints"]
    centre: Any

    def size(self, num_joints: int) -> int:
        return len(self.mirror.sign) if isinstance(self.mirror, Mirror) else num_joints


def observation(mirror: Mirror | Literal["joints"], centre: Any = 0.0) -> Callable[[Function], Function]:
    """Register `term(sensed, **settings) -> (num_robots, size)` under its name. It must work on NumPy and torch alike.

    Args:
        mirror: How its values look in a left-right mirror, which also gives their number; `joints` for one per joint.
        centre: Its usual value, which the network subtracts.
    """

    def register(function: Function) -> Function:
        OBSERVATIONS.register(ObservationTerm(function, mirror, centre), function.__name__, function)
        return function

    return register


@observation(Mirror.in_place(-1, 1, -1))
def base_ang_vel(sensed: Sensed) -> Any:
    return sensed.gyro_b


@observation(Mirror.in_place(1, -1, 1), centre=(0.0, 0.0, -1.0))
def projected_gravity(sensed: Sensed) -> Any:
    return sensed.gravity_b


@observation("joints")
def joint_pos(sensed: Sensed) -> Any:
    return sensed.joint_pos


@observation("joints")
def joint_vel(sensed: Sensed) -> Any:
    return sensed.joint_vel


@observation("joints")
def actions(sensed: Sensed) -> Any:
    return sensed.last_action


STANDARD = ("base_ang_vel", "projected_gravity", "joint_pos", "joint_vel", "actions")
