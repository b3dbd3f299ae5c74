"""All of a robot's actuators as the first stage of a physics step.

The stage meets an engine only through arrays: it reads positions, speeds and the last step's external torque, and
writes an effort, a friction budget and a damping for each joint.
"""

from collections.abc import Mapping, Sequence
from typing import Any, Protocol

import numpy as np
import warp as wp

from sim2real.actuators.delay import count_step, delay_commands
from sim2real.actuators.encoder import Wiring, read_joints
from sim2real.actuators.friction import apply_friction
from sim2real.actuators.kinds import JointActuator
from sim2real.actuators.part import Group, Part, Signals
from sim2real.actuators.supply import sag_voltage
from sim2real.spatial.batch import Batch, Field, Launch, Stage, kernel


class JointArrays(Protocol):
    """The engine's side, in its own indices."""

    qpos: Field
    qvel: Field
    external: Field
    effort: Field
    friction: Field
    damping: Field


@kernel
def _apply_efforts(dofs: wp.array[int], effort: wp.array2d[Any], joint_effort: wp.array2d[Any]) -> None:
    j, e = wp.tid()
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


class Actuators:
    """Write `signals.command`, then run `stages` before each step of the engine.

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
            Launch(_apply_efforts, [dofs, s.effort, arrays.effort], count),
            Launch(count_step, [float(lags[1] + 1), s.age]),
        ]

    def reset(self, ids: np.ndarray, drawn: Mapping[str, np.ndarray], rng: np.random.Generator) -> None:
        """Begin an episode in the environments `ids`, whose parameters are `drawn`."""
        s = self.signals
        for field in (s.age, s.effort, s.duty, s.current, self._external):
            field.write(ids, 0.0)
        s.voltage.write(ids, drawn["vin"][:, 0])
        self._seed.write(ids, rng.integers(1 << 31, size=len(ids)))
        for parts in (self._friction, *self._chain):
            parts.reset(ids, drawn)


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
