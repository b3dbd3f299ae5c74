"""From sensor readings to a policy's input, and from its output to servo targets.

There are two chains. `raw` hands readings and actions on as they are. `daemon` is the default of the Microduck's
onboard software: a three-tick median on the IMU, actions scaled by 0.9 and for the battery's voltage, and a low-pass
filter on the targets. One object runs a batch of robots, each on either chain, on NumPy arrays or torch tensors.
"""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from sim2real.interface.metadata import PolicyInterface
from sim2real.interface.role import Role

DAEMON_ACTION_SCALE = 0.9  # It sits, rises and picks at a scale of 1.
DAEMON_LEGS_LOWPASS = 0.7  # the share of the new target
DAEMON_HEAD_LOWPASS = 0.5
DAEMON_VOLTAGE = 7.4  # at which actions are not rescaled [V]
DAEMON_VOLTAGE_LIMITS = (6.0, 9.5)  # [V]
BATTERY_SMOOTHING = 10.0  # [s]

Allocate = Callable[[str, int], Any]  # (name, size) -> float zeros, (num_robots, size)


def daemon_action_scale(role: Role) -> float:
    return DAEMON_ACTION_SCALE if role.encoding == "constant" else 1.0


@dataclass(frozen=True)
class Readings:
    """One tick of the sensors, each (num_robots, size), in the policy's joint order."""

    gyro_b: Any  # [rad/s]
    gravity_b: Any
    joint_pos: Any  # [rad]
    joint_vel: Any  # [rad/s]
    voltage: Any  # on the bus [V], size 1


class ControlChain:
    """Call `observe` and then `targets` once in every tick.

    Attributes:
        last_action: The policy's last output, zero after a reset.
        daemon: 1 for a robot on the daemon's chain and 0 on the raw one, (num_robots, 1).
    """

    def __init__(self, interface: PolicyInterface, allocate: Allocate) -> None:
        self.interface = interface
        count = len(interface.joints)
        self.last_action = allocate("last_action", count)
        self.daemon = allocate("daemon", 1)
        self._running = allocate("running", 1)  # 0 until the first targets after a reset
        self._target = allocate("target", count)
        self._battery = allocate("battery", 1)
        self._history = {name: [allocate(f"{name}_{k}", 3) for k in range(2)] for name in ("gyro", "gravity")}
        self._home, self._inertia = allocate("home", count), allocate("filter_inertia", count)
        for j, joint in enumerate(interface.joints):
            self._home[:, j] = interface.home[j]
            self._inertia[:, j] = 1 - (DAEMON_HEAD_LOWPASS if joint in interface.head_joints else DAEMON_LEGS_LOWPASS)
        self._scale: Any = interface.action_scale
        if isinstance(interface.action_scale, tuple):
            self._scale = allocate("action_scale", count)
            for j, scale in enumerate(interface.action_scale):
                self._scale[:, j] = scale

    def reset(self, ids: Any, daemon: Any) -> None:
        """Forget the past of the robots `ids`, and put each on the chain that `daemon`, (len(ids), 1), says."""
        history = [past for pair in self._history.values() for past in pair]
        for state in (self.last_action, self._running, self._target, self._battery, *history):
            state[ids] = 0.0
        self.daemon[ids] = daemon

    def observe(self, readings: Readings, commands: Mapping[str, Any], out: Any) -> Any:
        """Fill `out` with the policy's input. A command that is left out is zero."""
        rate = 1 + self._running * (self.interface.control_dt / BATTERY_SMOOTHING - 1)
        self._battery += (readings.voltage - self._battery) * rate
        values = {
            "base_ang_vel": self._filtered("gyro", readings.gyro_b),
            "projected_gravity": self._filtered("gravity", readings.gravity_b),
            "joint_pos": readings.joint_pos - self._home,
            "joint_vel": readings.joint_vel,
            "actions": self.last_action,
        }
        return self.interface.layout.pack(
            dict.fromkeys(self.interface.layout.slices, 0.0) | values | dict(commands), out
        )

    def targets(self, action: Any) -> Any:
        """The servo targets [rad] for the policy's output."""
        self.last_action[:] = action
        daemon_scale = (
            daemon_action_scale(self.interface.role) * DAEMON_VOLTAGE / self._battery.clip(*DAEMON_VOLTAGE_LIMITS)
        )
        scale = (1 + self.daemon * (daemon_scale - 1)) * self._scale
        wanted = self._home + self.last_action * scale
        self._target[:] = wanted + (self._target - wanted) * (self._inertia * (self.daemon * self._running))
        self._running[:] = 1.0
        return self._target.clip(-math.pi, math.pi)

    def _filtered(self, name: str, new: Any) -> Any:
        """The median of the last three ticks, component by component, on the daemon's chain."""
        older, old = (new + (past - new) * self._running for past in self._history[name])
        median = new.clip(older.clip(max=old), older.clip(min=old))
        self._history[name][0][:] = old
        self._history[name][1][:] = new
        return new + (median - new) * self.daemon
