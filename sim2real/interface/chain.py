"""From sensor readings to a policy's input, and from its output to servo targets.

There are two chains. `raw` hands readings and actions on as they are. `daemon` does what a robot's onboard
daemon does: a three-tick median on the IMU, actions scaled by a constant and for the battery's voltage, and a low-pass
filter on the targets. On both, the targets end within the joints' limits. One object runs a batch of robots, each on
either chain, on NumPy arrays or torch tensors.
"""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from typing import Any

from sim2real.interface.daemon import default_daemon
from sim2real.interface.limits import UNLIMITED
from sim2real.interface.metadata import PolicyInterface
from sim2real.interface.observations import Sensed
from sim2real.registry import OBSERVATIONS

Allocate = Callable[[str, int], Any]  # (name, size) -> float zeros, (num_robots, size)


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
        self.filters = filters = interface.daemon or default_daemon().filters
        self._terms = {
            name: partial(OBSERVATIONS[name].function, **interface.term_settings.get(name, {}))
            for name in interface.layout.slices
            if name not in interface.sources
        }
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
            self._inertia[:, j] = 1 - (filters.head_lowpass if joint in interface.head_joints else filters.legs_lowpass)
        self._low, self._high = allocate("target_low", count), allocate("target_high", count)
        for j, (low, high) in enumerate(interface.target_bounds.T.tolist()):
            self._low[:, j], self._high[:, j] = low, high
        self._overreach = interface.limits.overreach if interface.limits else 0.0
        self._joint_pos = self._home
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

    @contextmanager
    def unchanged(self, ids: Any = slice(None)) -> Iterator[None]:
        """For a further `observe` within a tick: afterwards the filters of the robots `ids` are as they were."""
        filters = [self._battery, *(past for pair in self._history.values() for past in pair)]
        before = [state[ids] + 0 for state in filters]
        yield
        for state, values in zip(filters, before, strict=True):
            state[ids] = values

    def observe(self, readings: Readings, commands: Mapping[str, Any], out: Any) -> Any:
        """Fill `out` with the policy's input. A command that is left out is zero."""
        rate = 1 + self._running * (self.interface.control_dt / self.filters.voltage_smoothing_s - 1)
        self._battery += (readings.voltage - self._battery) * rate
        gyro_b, gravity_b = self._filtered("gyro", readings.gyro_b), self._filtered("gravity", readings.gravity_b)
        self._joint_pos, joint_pos = readings.joint_pos, readings.joint_pos - self._home
        sensed = Sensed(gyro_b, gravity_b, joint_pos, readings.joint_vel, readings.voltage, self.last_action)
        values = {name: term(sensed) for name, term in self._terms.items()}
        return self.interface.layout.pack(
            dict.fromkeys(self.interface.layout.slices, 0.0) | values | dict(commands), out
        )

    def targets(self, action: Any) -> Any:
        """The servo targets [rad] for the policy's output."""
        self.last_action[:] = action
        filters = self.filters
        daemon_scale = (
            filters.scale_for(self.interface.role) * filters.voltage / self._battery.clip(*filters.voltage_limits)
        )
        scale = (1 + self.daemon * (daemon_scale - 1)) * self._scale
        wanted = self._home + self.last_action * scale
        self._target[:] = wanted + (self._target - wanted) * (self._inertia * (self.daemon * self._running))
        self._running[:] = 1.0
        if not self._overreach:
            return self._target.clip(self._low, self._high)
        below, above = (self._joint_pos - self._low).clip(min=0), (self._high - self._joint_pos).clip(min=0)
        reach = self._target.clip(self._low - below * self._overreach, self._high + above * self._overreach)
        return reach.clip(*UNLIMITED)

    def _filtered(self, name: str, new: Any) -> Any:
        """The median of the last three ticks, component by component, on the daemon's chain."""
        older, old = (new + (past - new) * self._running for past in self._history[name])
        median = new.clip(older.clip(max=old), older.clip(min=old))
        self._history[name][0][:] = old
        self._history[name][1][:] = new
        return new + (median - new) * self.daemon
