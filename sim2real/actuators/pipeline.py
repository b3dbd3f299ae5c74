"""All of a robot's actuators as the first stage of a physics step.

The stage meets an engine only through arrays: it reads positions, speeds and the last step's external torque, and
writes an effort, a friction budget and a damping for each joint.
"""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, Protocol

import numpy as np
import numpy.typing as npt
import warp as wp

from sim2real.actuators.chain import Chain
from sim2real.actuators.encoder import Wiring, read_joints
from sim2real.actuators.friction import DRY, apply_friction
from sim2real.actuators.implicit import Implicit
from sim2real.actuators.kinds import JointActuator
from sim2real.actuators.part import SCALES, Group
from sim2real.actuators.supply import sag_voltage
from sim2real.compute.batch import Batch, Field, Launch, Stage, kernel
from sim2real.errors import InputError, unknown
from sim2real.spatial.scalar import any_lane, select, sub  # noqa: F401

# These are read at every step, so they may change within an episode.
_READ_LIVE = ("vin", "vin_drop_gain", "wire_resistance", "friction_scale", "encoder_bias")


class JointArrays(Protocol):
    """The engine's side, in its own indices."""

    qpos: Field
    qvel: Field
    external: Field
    effort: Field
    friction: Field
    damping: Field
    unsolved: Field


@kernel
def _apply_efforts(
    dofs: wp.array[int],
    enabled: wp.array2d[Any],
    demand: wp.array2d[Any],
    effort: wp.array2d[Any],
    duty: wp.array2d[Any],
    current: wp.array2d[Any],
    joint_effort: wp.array2d[Any],
) -> None:
    j, e = wp.tid()
    on = enabled[j, e]
    if any_lane(on - 1.0):
        demand[j, e] = select(on, demand[j, e], 0.0)
        effort[j, e] = select(on, effort[j, e], 0.0)
        duty[j, e] = select(on, duty[j, e], 0.0)
        current[j, e] = select(on, current[j, e], 0.0)
    joint_effort[dofs[j], e] = effort[j, e]


class Actuators:
    """Write `signals.command`, then run `stages` before each step of the engine.

    Attributes:
        firmware_kp: Each joint's configured firmware gain, or None.

    Args:
        wiring: For each joint: its qpos and dof indices, and those of its backlash hinge or -1.
        parameters: The fields `vin`, `vin_drop_gain`, `wire_resistance`, `friction_scale` and `delay`, each (1,), and
            `encoder_bias`, (num_joints,).
        delay_range: The least and most delay [s] that `parameters` will hold.
        jitter: Whether to draw the delay from that range at every step instead.
        implicit: The options of the implicit mode, if it is on.
        inverse_inertia: For that mode: gives the stages that write the block of some dofs into a field.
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
        implicit: Implicit | None = None,
        inverse_inertia: Callable[[Sequence[int], Field], Sequence[Stage]] | None = None,
    ) -> None:
        if implicit and not inverse_inertia:
            raise ValueError("The implicit mode needs `inverse_inertia`.")
        count = len(joints)
        self._chain = Chain(batch, joints, dt, parameters["delay"], delay_range, jitter, implicit, arrays.unsolved)
        self.signals = s = self._chain.signals
        self.wiring = batch.shared([_wire(*row) for row in wiring.tolist()], Wiring)
        self.firmware_kp = tuple(joint.firmware_kp for joint in joints)
        self._parameters = parameters
        self._gain_factor = batch.field("actuators/gain_factor", np.ones(count))
        self._external = arrays.external
        friction = Group(batch, "friction", {slot: joint.friction for slot, joint in enumerate(joints)})
        self._groups = [friction, *self._chain.groups]

        dofs = batch.shared(wiring[:, 1], int)
        block = wiring[:, 1].tolist(), self._chain.inverse_inertia
        before_solving = inverse_inertia(*block) if implicit and inverse_inertia else ()
        battery = [parameters[name] for name in ("vin", "vin_drop_gain", "wire_resistance")]
        loads = [parameters["friction_scale"], s.effort, arrays.external, s.motor_speed]
        joint_state = [arrays.qpos, arrays.qvel, s.position, s.motor_speed]
        self.stages: list[Stage] = [
            Launch(read_joints, [self.wiring, parameters["encoder_bias"], *joint_state], count),
            # These two read the last step's efforts, so they come before the drives.
            Launch(sag_voltage, [vin_min, *battery, s.effort, s.duty, s.current, s.voltage]),
            Launch(apply_friction, [dofs, friction.table, *loads, arrays.friction, arrays.damping], count),
            *before_solving,
            *self._chain.stages,
            Launch(_apply_efforts, [dofs, s.enabled, s.demand, s.effort, s.duty, s.current, arrays.effort], count),
        ]

    def vary(self, builds: Sequence[Sequence[JointActuator]], build: Field) -> None:
        """From each reset on, an environment has the drives and friction of the one of `builds` in `build`, (1,)."""
        friction, *drives = self._groups
        friction.vary([[joint.friction for joint in joints] for joints in builds], build)
        for group in drives:
            group.vary([[joint.drive for joint in joints] for joints in builds], build)

    def reset(self, ids: np.ndarray, drawn: Mapping[str, np.ndarray], rng: np.random.Generator) -> None:
        """Begin an episode in the environments `ids`, whose parameters are `drawn`."""
        s = self.signals
        for field in (s.age, s.effort, s.duty, s.current, self._external):
            field.write(ids, 0.0)
        for field in (s.enabled, self._gain_factor):
            field.write(ids, 1.0)
        s.voltage.write(ids, drawn["vin"][:, 0])
        self._chain.seed.write(ids, rng.integers(1 << 31, size=len(ids)))
        for group in self._groups:
            group.reset(ids, drawn)

    def scale_gain(self, ids: np.ndarray, factors: npt.ArrayLike) -> None:
        """Run at `factors` times the configured position gain until the next call or reset, as a firmware write does.

        `factors` broadcasts to (len(ids), num_joints). It acts on top of the episode's `kp_scale`.
        """
        self._gain_factor.write(ids, _checked("A gain factor", factors))
        self._rescale(ids, "kp_scale")

    def scale_max_pwm(self, ids: np.ndarray, factors: npt.ArrayLike) -> None:
        """Likewise for the PWM limit of the drives that have one."""
        shares = np.broadcast_to(_checked("A PWM factor", factors), (len(ids), len(self.firmware_kp)))
        for group in self._groups:
            group.scale(ids, "max_pwm", shares)

    def scale_servos(self, ids: np.ndarray, factors: Mapping[str, np.ndarray]) -> None:
        """Give each servo factors of its own until the next reset, (len(ids), num_joints).

        They go by the names of the randomized scales, whose draws they replace, or for `friction_scale` multiply.
        """
        for name, values in factors.items():
            for group in self._groups:
                group.rescale(ids, name, values)
            for field in DRY if name == "friction_scale" else ():
                self._groups[0].scale(ids, field, values)

    def set_parameter(self, ids: np.ndarray, name: str, values: npt.ArrayLike) -> None:
        """Change a physical parameter until the next reset. `values` broadcasts to (len(ids), its size)."""
        if name not in (*_READ_LIVE, *SCALES):
            raise unknown("parameter that can change within an episode", name, (*_READ_LIVE, *SCALES))
        self._parameters[name].write(ids, values if name == "encoder_bias" else _checked(name, values))
        if name in SCALES:
            self._rescale(ids, name)

    def _rescale(self, ids: np.ndarray, name: str) -> None:
        gain = self._gain_factor.read(ids)
        factors = self._parameters[name].read(ids) * (gain if name == "kp_scale" else np.ones_like(gain))
        for group in self._groups:
            group.rescale(ids, name, factors)


def _checked(what: str, values: npt.ArrayLike) -> np.ndarray:
    array = np.asarray(values, float)
    if not (np.isfinite(array) & (array >= 0)).all():
        raise InputError(f"{what} must be finite and not negative, not {array.min():g}.")
    return array


def _wire(qpos: int, dof: int, play_qpos: int, play_dof: int) -> Any:
    wire = Wiring()
    wire.qpos, wire.dof, wire.play_qpos, wire.play_dof = qpos, dof, play_qpos, play_dof
    return wire
