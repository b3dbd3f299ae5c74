"""All of a robot's actuators as the first stage of a physics step.

The stage meets an engine only through arrays: it reads positions, speeds and the last step's external torque, and
writes an effort, a friction budget and a damping for each joint.
"""

from collections.abc import Mapping, Sequence
from typing import Any, Protocol

import numpy as np
import numpy.typing as npt
import warp as wp

from sim2real.actuators.delay import count_step, delay_commands
from sim2real.actuators.encoder import Wiring, read_joints
from sim2real.actuators.friction import apply_friction
from sim2real.actuators.kinds import JointActuator
from sim2real.actuators.part import Group, Part, Signals
from sim2real.actuators.supply import sag_voltage
from sim2real.errors import InputError, unknown
from sim2real.spatial.batch import Batch, Field, Launch, Stage, kernel
from sim2real.spatial.scalar import any_lane, select, sub  # noqa: F401

# The parameters that may change within an episode: read at every step, or folded into the parts' tables.
_READ_LIVE = ("vin", "vin_drop_gain", "wire_resistance", "friction_scale", "encoder_bias")
_SCALES = ("kt_scale", "resistance_scale", "kp_scale", "damping_scale")


class JointArrays(Protocol):
    """The engine's side, in its own indices."""

    qpos: Field
    qvel: Field
    external: Field
    effort: Field
    friction: Field
    damping: Field


@kernel
def _apply_efforts(
    dofs: wp.array[int],
    enabled: wp.array2d[Any],
    effort: wp.array2d[Any],
    duty: wp.array2d[Any],
    current: wp.array2d[Any],
    joint_effort: wp.array2d[Any],
) -> None:
    j, e = wp.tid()
    on = enabled[j, e]
    if any_lane(on - 1.0):
        effort[j, e] = select(on, effort[j, e], 0.0)
        duty[j, e] = select(on, duty[j, e], 0.0)
        current[j, e] = select(on, current[j, e], 0.0)
    joint_effort[dofs[j], e] = effort[j, e]


class _Parts:
    """Parts of one class on some joints, with their numbers in every environment."""

    def __init__(self, batch: Batch, name: str, slots: Sequence[int], parts: Sequence[Part]) -> None:
        self.kind = type(parts[0])
        self._slots = list(slots)
        self._rows = {field: row for row, field in enumerate(self.kind.model_fields)}
        self._nominal = np.array([[getattr(part, field) for part in parts] for field in self._rows])
        self.group = Group(
            batch.shared(self._slots, int),
            batch.field(f"actuators/{name}/table", self._nominal),
            batch.field(f"actuators/{name}/memory", np.zeros((self.kind.memory_rows, len(parts)))),
        )

    def reset(self, ids: np.ndarray, drawn: Mapping[str, np.ndarray]) -> None:
        """Always from the nominal numbers, so that draws never compound."""
        table = np.repeat(self._nominal[None], len(ids), axis=0)
        for field, parameter in self.kind.set_by.items():
            if parameter in drawn:
                table[:, self._rows[field]] = drawn[parameter]
        for field, parameter in self.kind.scaled_by.items():
            table[:, self._rows[field]] *= drawn[parameter]
        self.group.table.write(ids, table)
        self.group.memory.write(ids, 0.0)

    def rescale(self, ids: np.ndarray, parameter: str, factors: np.ndarray) -> None:
        """Set what `parameter` scales to its nominal value times `factors`, (len(ids), num_joints)."""
        table = self.group.table.read(ids)
        for field in (field for field, name in self.kind.scaled_by.items() if name == parameter):
            table[:, self._rows[field]] = self._nominal[self._rows[field]] * factors[:, self._slots]
        self.group.table.write(ids, table)


class Actuators:
    """Write `signals.command`, then run `stages` before each step of the engine.

    Attributes:
        firmware_kp: Each joint's configured firmware gain, or None.

    Args:
        wiring: For each joint: its qpos and dof indices, and those of its play or -1.
        parameters: The fields `vin`, `vin_drop_gain`, `wire_resistance`, `friction_scale` and `delay`, each (1,), and
            `encoder_bias`, (num_joints,).
        delay_range: The least and most delay [s] that `parameters` will hold.
        jitter: Whether to draw the delay from that range at every step instead.
    """

    def __init__(
        self,
        batch: Batch,
        joints: Sequence[JointActuator],
        wiring: np.ndarray,
        arrays: JointArrays,
        parameters: Mapping[str, Field],
        dt: float,
        vin_min: float,
        delay_range: tuple[float, float],
        jitter: bool = False,
    ) -> None:
        count = len(joints)
        self.signals = s = Signals(batch, count, dt)
        self.wiring = batch.shared([_wire(*row) for row in wiring.tolist()], Wiring)
        self.firmware_kp = tuple(joint.firmware_kp for joint in joints)
        self._parameters = parameters
        self._gain_factor = batch.field("actuators/gain_factor", np.ones(count))
        self._external = arrays.external
        self._seed = batch.field("actuators/seed", 0, np.uint32)
        self._friction = _Parts(batch, "friction", range(count), [joint.friction for joint in joints])
        self._chain = _merge(batch, joints)

        dofs = batch.shared(wiring[:, 1], int)
        lags = [round(delay / dt) for delay in delay_range]
        ring = batch.field("actuators/ring", np.zeros((lags[1] + 1, count)))
        jitter_lags = wp.vec2i(*lags) if jitter else wp.vec2i(-1, -1)
        battery = [parameters[name] for name in ("vin", "vin_drop_gain", "wire_resistance")]
        loads = [parameters["friction_scale"], s.effort, arrays.external, s.motor_speed]
        joint_state = [arrays.qpos, arrays.qvel, s.position, s.motor_speed]
        self.stages: list[Stage] = [
            Launch(read_joints, [self.wiring, parameters["encoder_bias"], *joint_state], count),
            # These two read the last step's efforts, so they come before the drives.
            Launch(sag_voltage, [vin_min, *battery, s.effort, s.duty, s.current, s.voltage]),
            Launch(apply_friction, [dofs, self._friction.group.table, *loads, arrays.friction, arrays.damping], count),
            Launch(
                delay_commands, [dt, jitter_lags, parameters["delay"], s.command, s.age, self._seed, ring, s.target]
            ),
            *(stage for parts in self._chain for stage in parts.kind.stages(parts.group, s)),
            Launch(_apply_efforts, [dofs, s.enabled, s.effort, s.duty, s.current, arrays.effort], count),
            Launch(count_step, [float(lags[1] + 1), s.age]),
        ]

    def reset(self, ids: np.ndarray, drawn: Mapping[str, np.ndarray], rng: np.random.Generator) -> None:
        """Begin an episode in the environments `ids`, whose parameters are `drawn`."""
        s = self.signals
        for field in (s.age, s.effort, s.duty, s.current, self._external):
            field.write(ids, 0.0)
        for field in (s.enabled, self._gain_factor):
            field.write(ids, 1.0)
        s.voltage.write(ids, drawn["vin"][:, 0])
        self._seed.write(ids, rng.integers(1 << 31, size=len(ids)))
        for parts in (self._friction, *self._chain):
            parts.reset(ids, drawn)

    def scale_gain(self, ids: np.ndarray, factors: npt.ArrayLike) -> None:
        """Run at `factors` times the configured position gain until the next call or reset, as a firmware write does.

        `factors` broadcasts to (len(ids), num_joints). It acts on top of the episode's `kp_scale`.
        """
        self._gain_factor.write(ids, _checked("A gain factor", factors))
        self._rescale(ids, "kp_scale")

    def set_parameter(self, ids: np.ndarray, name: str, values: npt.ArrayLike) -> None:
        """Change a physical parameter until the next reset. `values` broadcasts to (len(ids), its size)."""
        if name not in (*_READ_LIVE, *_SCALES):
            raise unknown("parameter that can change within an episode", name, (*_READ_LIVE, *_SCALES))
        self._parameters[name].write(ids, values if name == "encoder_bias" else _checked(name, values))
        if name in _SCALES:
            self._rescale(ids, name)

    def _rescale(self, ids: np.ndarray, name: str) -> None:
        gain = self._gain_factor.read(ids)
        factors = self._parameters[name].read(ids) * (gain if name == "kp_scale" else np.ones_like(gain))
        for parts in (self._friction, *self._chain):
            parts.rescale(ids, name, factors)


def _checked(what: str, values: npt.ArrayLike) -> np.ndarray:
    array = np.asarray(values, float)
    if not (np.isfinite(array) & (array >= 0)).all():
        raise InputError(f"{what} must be finite and not negative, not {array.min():g}.")
    return array


def _wire(qpos: int, dof: int, play_qpos: int, play_dof: int) -> Any:
    wire = Wiring()
    wire.qpos, wire.dof, wire.play_qpos, wire.play_dof = qpos, dof, play_qpos, play_dof
    return wire


def _merge(batch: Batch, joints: Sequence[JointActuator]) -> list[_Parts]:
    """One entry for each class of part at each place in the chain, drives first."""
    merged: dict[tuple[int, type], dict[int, Part]] = {}
    for slot, joint in enumerate(joints):
        for place, part in enumerate((joint.drive, *joint.clamps)):
            merged.setdefault((place, type(part)), {})[slot] = part
    return [
        _Parts(batch, f"{place}/{kind.__name__}", list(parts), list(parts.values()))
        for (place, kind), parts in sorted(merged.items(), key=lambda item: item[0][0])
    ]
