"""Drives and clamps: parts that have a law, and how a law becomes a stage.

A law is a Warp function `law(p, memory, k, e, x)` that returns an effort. `p[ROW, k, e]` are the part's float fields
in their order, `memory[ROW, k, e]` is its state, and `x` is an `Inputs`. It must write nothing, because the implicit
mode calls it many times a step, in float64. State changes in `remember(p, memory, k, e, x, out)`, which runs
once a step, before the law: it reads `memory` and writes the new values to `out`.
"""

from collections.abc import Callable, Sequence
from functools import cache
from typing import Annotated, Any, ClassVar

import numpy as np
import pydantic
import warp as wp

from sim2real.actuators.part import SCALES, Group, Part, Signals
from sim2real.compute.batch import Field, Launch, kernel
from sim2real.errors import InputError, unknown
from sim2real.registry import Registry
from sim2real.settings import Settings
from sim2real.spatial.scalar import SCALARS, overloaded, splat

MAX_LAG = 1000  # [physics steps]
MAX_DELAY = 5.0  # [s]

DRIVES = Registry("drive")
CLAMPS = Registry("clamp")


def _define_inputs(Real: Any) -> tuple[Any, wp.Function]:
    @wp.struct
    class Inputs:
        """What a law sees. Commands have passed the delay."""

        position: Real  # as the encoder has it [rad]
        speed: Real  # of the servo hinge [rad/s]
        target: Real  # [rad]
        target_speed: Real  # [rad/s]
        feedforward: Real  # [N m]
        voltage: Real  # on the bus [V]
        dt: Real  # [s]
        effort: Real  # what reaches a clamp; 0 for a drive [N m]

    @wp.func
    def inputs(q: Real, v: Real, target: Real, target_speed: Real, extra: Real, volts: Real, dt: Real) -> Inputs:
        return Inputs(q, v, target, target_speed, extra, volts, dt, splat(q, 0.0))  # type: ignore[call-arg]

    return Inputs, inputs


_INPUTS = {scalar: _define_inputs(scalar) for scalar in SCALARS}
Inputs64 = _INPUTS[wp.float64][0]
inputs = overloaded(constructor for _, constructor in _INPUTS.values())


@cache
def _law_kernel(law: wp.Function, lanes: bool, reads_effort: bool, remembers: bool) -> wp.Kernel:
    Real: Any = Any if lanes else float

    @kernel
    def apply_law(
        slots: wp.array[int],
        p: wp.array3d[Real],
        dt: float,
        voltage: wp.array[Real],
        position: wp.array2d[Real],
        speed: wp.array2d[Real],
        target: wp.array2d[Real],
        target_speed: wp.array2d[Real],
        feedforward: wp.array2d[Real],
        memory: wp.array3d[Real],
        out: wp.array3d[Real],
        effort: wp.array2d[Real],
    ) -> None:
        k, e = wp.tid()
        j = slots[k]
        q = position[j, e]
        x = inputs(q, speed[j, e], target[j, e], target_speed[j, e], feedforward[j, e], voltage[e], splat(q, dt))
        if wp.static(reads_effort):
            x.effort = effort[j, e]
        if wp.static(remembers):
            law(p, memory, k, e, x, out)
        else:
            effort[j, e] = law(p, memory, k, e, x)

    return apply_law


@kernel
def _copy_memory(memory: wp.array3d[Any], copy: wp.array3d[Any]) -> None:
    """A backward pass calls `remember` twice, so it must not overwrite what it reads."""
    k, e = wp.tid()
    for row in range(memory.shape[0]):
        copy[row, k, e] = memory[row, k, e]


class _Lawful(Part):
    law: ClassVar[Any] = None
    remember: ClassVar[Any] = None
    lanes: ClassVar[bool] = False  # Whether the functions keep to `sim2real.spatial.scalar`, and so can run on lanes.

    def stages(self, group: Group, s: Signals) -> Sequence[Launch]:
        """One step of a group of such parts: a drive writes `s.effort`, and a clamp narrows it."""
        read = [s.dt, s.voltage, s.position, s.motor_speed, s.target, s.target_speed, s.target_feedforward]

        def applying(function: wp.Function, memory: Field) -> Launch:
            compiled = _law_kernel(function, self.lanes, isinstance(self, Clamp), function is self.remember)
            return Launch(
                compiled, [group.slots, group.table, *read, memory, group.memory, s.effort], len(group.joints)
            )

        if self.remember is None:
            return [applying(self.law, group.memory)]
        before = Field(group.batch, np.zeros(group.memory.shape, np.float32))
        copy = Launch(_copy_memory, [group.memory, before], len(group.joints))
        return [copy, applying(self.remember, before), applying(self.law, group.memory)]

    def check(self) -> None:
        """Refuse a subclass that could not run."""
        name = type(self).__name__
        if not isinstance(self.law, wp.Function):
            raise InputError(f"{name} has no law. Set its `law` to a function decorated with @wp.func.")
        if self.remember is not None and not self.memory_size():
            raise InputError(f"{name} has `remember` but no memory. Set its `memory_rows`.")
        for field, parameter in self.scaled_by.items():
            if field not in self.rows():
                raise unknown(f"float field in {name}.scaled_by", field, self.rows())
            if parameter not in SCALES:
                raise unknown(f"parameter in {name}.scaled_by", parameter, SCALES)

    @pydantic.model_serializer(mode="wrap")
    def _with_kind(self, serialize: Any) -> dict[str, Any]:
        return {"kind": type(self).__name__, **serialize(self)}


class Drive(_Lawful):
    """Turns commands into an effort. Subclass it, set `law`, and register it in `DRIVES`."""

    uses_feedforward: ClassVar[bool] = True  # Whether the law reads `x.target_speed` or `x.feedforward`.
    uses_battery: ClassVar[bool] = False  # Whether it reads `x.voltage`.

    @property
    def firmware_kp(self) -> float | None:
        """The servo's gain setting, if it has one."""
        return None

    def built(self) -> "Drive":
        """The drive that runs. A subclass that only describes another returns that one, and needs no law."""
        return self

    def assuming_step(self, dt: float) -> "Drive":
        """This drive, taken to be made for steps of `dt` [s] if it counts steps and does not know their length."""
        return self

    def at_step(self, dt: float) -> "Drive":
        """The drive that acts as this one is meant to when it runs every `dt` [s]. It refuses a step that it cannot."""
        return self

    def slope_stages(self, group: Group, s: Signals, inverse_inertia: Field) -> Sequence[Launch]:
        """What must run before `stages` for `law` to hold away from the present state, in implicit mode."""
        return []


class Clamp(_Lawful):
    """Limits `x.effort`. Subclass it, set `law`, and register it in `CLAMPS`."""


def _from(registry: Registry) -> Callable[[Any], Any]:
    def by_kind(values: Any) -> Any:
        if not isinstance(values, dict):
            return values
        if "kind" not in values:
            raise InputError(f"A {registry.kind} needs a 'kind'. Add it.")
        try:
            kind = registry[str(values["kind"])]
        except InputError as error:
            raise InputError(f"{error} If it is your own, load its file with --plugin.") from None
        return kind.parse({key: value for key, value in values.items() if key != "kind"}, kind.__name__)

    return by_kind


AnyDrive = Annotated[pydantic.SerializeAsAny[Drive], pydantic.BeforeValidator(_from(DRIVES))]
AnyClamp = Annotated[pydantic.SerializeAsAny[Clamp], pydantic.BeforeValidator(_from(CLAMPS))]
Lag = Annotated[int, pydantic.Field(ge=0, le=MAX_LAG)]
Delay = Annotated[float, pydantic.Field(ge=0, le=MAX_DELAY)]  # [s], rounded to whole physics steps


class Composition(Settings):
    """One actuator: its commands wait `delay_s` and `delay_steps` physics steps, then pass `drive` and `clamps`."""

    drive: AnyDrive
    clamps: tuple[AnyClamp, ...] = ()
    delay_steps: Lag = 0
    delay_s: Delay = 0.0
