"""Composed actuators on plain Warp arrays, for use with any simulator, in a captured graph, or under a tape."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
import warp as wp

from sim2real.actuators.chain import Chain
from sim2real.actuators.implicit import Implicit
from sim2real.actuators.law import Composition
from sim2real.compute.batch import Batch, Field, Launch, kernel
from sim2real.compute.tape import run_on_tape, tape_is_recording
from sim2real.errors import InputError, unknown
from sim2real.shipped import REFERENCE


@kernel
def _gather(indices: wp.array[int], source: wp.array2d[float], signal: wp.array2d[float]) -> None:
    """No source stands for zeros."""
    j, e = wp.tid()
    if source:
        signal[j, e] = source[e, indices[j]]
    else:
        signal[j, e] = 0.0


@kernel
def _gather_block(
    rows: wp.array[int], columns: wp.array[int], source: wp.array3d[float], block: wp.array3d[float]
) -> None:
    j, e = wp.tid()
    for i in range(columns.shape[0]):
        block[j, i, e] = source[e, rows[j], columns[i]]


@kernel
def _add_efforts(
    indices: wp.array[int], enabled: wp.array2d[float], effort: wp.array2d[float], forces: wp.array2d[float]
) -> None:
    j, e = wp.tid()
    wp.atomic_add(forces, e, indices[j], enabled[j, e] * effort[j, e])


@kernel
def _forget(mask: wp.array[bool], age: wp.array[float], memory: wp.array3d[float]) -> None:
    k, e = wp.tid()
    if mask[e]:
        age[e] = 0.0
        for row in range(memory.shape[0]):
            memory[row, k, e] = 0.0


class ActuatorBank:
    """A list of actuators in each of `num_envs` environments. Those with the same parts share their launches.

    Their state changes in place, so `step`, `reset` and `restore` can be captured in a graph, any number of times.

    Attributes:
        signals: The last step's values, such as `demand` and `effort`: before and after the clamps.
        unsolved: Each environment's count of implicit steps that did not converge.

    Args:
        dt: The step [s].
        vel_indices: Each actuator's column in `qvel`; by default 0, 1, 2, ...
        pos_indices, effort_indices: Its columns in `qpos` and `forces`; by default the same.
        voltage: What drives with a motor run on [V].
        implicit: The options of the implicit mode; by default the mode is explicit.
        requires_grad: Whether steps taken under a `wp.Tape` have gradients.
    """

    def __init__(
        self,
        actuators: Sequence[Composition],
        dt: float,
        num_envs: int = 1,
        *,
        pos_indices: Sequence[int] | None = None,
        vel_indices: Sequence[int] | None = None,
        effort_indices: Sequence[int] | None = None,
        voltage: float = REFERENCE["voltage"],
        implicit: Implicit | None = None,
        requires_grad: bool = False,
        device: str = "cpu",
    ) -> None:
        if implicit is not None and requires_grad:
            raise InputError("The implicit mode has no gradients. Leave out `implicit` or `requires_grad`.")
        for name, size in {
            "dt": dt,
            "num_envs": num_envs,
            "voltage": voltage,
            "len(actuators)": len(actuators),
        }.items():
            if not 0 < size < np.inf:
                raise InputError(f"{name} must be positive and finite, not {size}.")
        count = self._count = len(actuators)
        self._requires_grad = requires_grad
        self._batch = batch = Batch(num_envs, device, 1 if requires_grad else None, 1)
        own = np.arange(count)
        vel = _indices("vel_indices", vel_indices, own)
        columns = {
            "qpos": _indices("pos_indices", pos_indices, vel),
            "qvel": vel,
            "forces": _indices("effort_indices", effort_indices, vel),
            "command": own,
        }
        self._widths = {name: int(indices.max()) + 1 for name, indices in columns.items()}
        self._indices = {name: batch.shared(indices, int) for name, indices in columns.items()}
        self._uses_feedforward = any(actuator.drive.uses_feedforward for actuator in actuators)

        self.unsolved = batch.field("unsolved")
        self._chain = Chain(batch, actuators, dt, batch.field("delay", [0.0]), (0, 0), False, implicit, self.unsolved)
        self._block = self._chain.inverse_inertia if implicit else None
        self.signals = self._chain.signals
        self.signals.voltage.write(slice(None), voltage)
        self._state = {name: f for name, f in batch.fields.items() if name.endswith(("/age", "/ring", "/memory"))}
        self._everywhere = batch.shared(np.ones(num_envs, bool), bool)

        self._launches = [
            (batch.compiled(launch, 0, num_envs, requires_grad), launch.fields) for launch in self._chain.stages
        ]
        for plain in (_gather, _gather_block, _add_efforts, _forget):  # Compiling is not allowed during a capture.
            wp.load_module(batch.form(plain, requires_grad).module, batch.device)

    def step(
        self,
        qpos: wp.array,
        qvel: wp.array,
        command: wp.array,
        forces: wp.array,
        *,
        speed_command: wp.array | None = None,
        feedforward: wp.array | None = None,
        inverse_inertia: wp.array | None = None,
    ) -> None:
        """Add one step's efforts to `forces`. All arrays are float32, with the environment as their first axis.

        The three commands have a column for each actuator. The implicit mode needs `inverse_inertia`, whose rows are
        indexed as `qvel` and columns as `forces`.
        """
        s, widths, count = self.signals, self._widths, self._count
        if not self._uses_feedforward and (speed_command is not None or feedforward is not None):
            raise InputError("None of these drives reads a speed command or a feedforward. Leave them out.")
        if (inverse_inertia is None) != (self._block is None):
            raise InputError("Give `inverse_inertia` in implicit mode, and only there.")
        if not self._requires_grad and tape_is_recording():
            raise InputError("Gradients need the explicit mode and ActuatorBank(..., requires_grad=True).")
        read = [
            ("qpos", "qpos", qpos, s.position),
            ("qvel", "qvel", qvel, s.motor_speed),
            ("command", "command", command, s.command),
            ("speed_command", "command", speed_command, s.speed_command),
            ("feedforward", "command", feedforward, s.feedforward),
        ][: 5 if self._uses_feedforward else 3]
        for name, like, array, _ in read:
            self._check(name, array, widths[like], exact=like == "command")
        self._check("forces", forces, widths["forces"])
        self._check("inverse_inertia", inverse_inertia, widths["qvel"], widths["forces"])

        launches = [Launch(_gather, [self._indices[like], array, signal], count) for _, like, array, signal in read]
        if self._block is not None:
            indices = [self._indices["qvel"], self._indices["forces"]]
            launches.append(Launch(_gather_block, [*indices, inverse_inertia, self._block], count))
        last = Launch(_add_efforts, [self._indices["forces"], s.enabled, s.effort, forces], count)
        self._run([*map(self._bind, launches), *self._launches, self._bind(last)])

    def reset(self, mask: wp.array | None = None) -> None:
        """Forget delayed commands, integrals, histories and hidden states where `mask`, (num_envs,) bool, is set."""
        mask = self._everywhere if mask is None else mask
        if not isinstance(mask, wp.array) or mask.dtype is not wp.bool or mask.shape != self._everywhere.shape:
            raise InputError(f"mask must be a Warp array of {self._batch.num_envs} booleans, one per environment.")
        launches = [Launch(_forget, [mask, self.signals.age, g.memory], len(g.joints)) for g in self._chain.groups]
        self._run([self._bind(launch) for launch in launches])

    def state(self) -> dict[str, wp.array]:
        """A copy of all that later steps depend on, for `restore`."""
        return {name: wp.clone(self._view(field)) for name, field in self._state.items()}

    def restore(self, state: Mapping[str, wp.array]) -> None:
        """Go on from a `state` of this bank, or of one built alike."""
        views = {name: self._view(field) for name, field in self._state.items()}
        if {name: array.shape for name, array in state.items()} != {name: view.shape for name, view in views.items()}:
            raise InputError("The state is from other actuators. Restore it into a bank that is built alike.")
        for name, view in views.items():
            wp.copy(view, state[name])

    def parameter(self, actuator: int, name: str, clamp: int | None = None) -> wp.array:
        """A live view, (num_envs,), of a number of an actuator's drive or of one of its clamps. It has a `grad`."""
        place = 0 if clamp is None else clamp + 1
        for at, group in zip(self._chain.places, self._chain.groups, strict=True):
            if at == place and actuator in group.joints:
                if name not in (rows := group.part.rows()):
                    raise unknown(f"parameter of {type(group.part).__name__}", name, rows)
                return group.table.storage[rows.index(name), group.joints.index(actuator), : self._batch.num_envs]
        raise InputError(f"There is no actuator {actuator}{f' with a clamp {clamp}' if place else ''}. Count from 0.")

    def _check(self, name: str, array: Any, *least: int, exact: bool = False) -> None:
        shape = (self._batch.num_envs, *least)
        if array is None and name in ("speed_command", "feedforward", "inverse_inertia"):
            return
        fits = isinstance(array, wp.array) and array.dtype is wp.float32 and array.ndim == len(shape)
        if (
            not fits
            or array.shape[0] != shape[0]
            or (array.shape != shape if exact else min(np.subtract(array.shape, shape)) < 0)
        ):
            found = f"{array.dtype.__name__} {array.shape}" if isinstance(array, wp.array) else type(array).__name__
            raise InputError(
                f"{name} must be a float32 Warp array of shape {shape}{'' if exact else ' or wider'}, not {found}."
            )

    def _view(self, field: Field) -> wp.array:
        return field.columns(0, self._batch.padded, 1)

    def _bind(self, launch: Launch) -> tuple[Callable[[], Any], list[Field]]:
        """A call that runs `launch`, and the fields that it touches."""
        return self._batch.bind(launch, 0, self._batch.num_envs, self._requires_grad), launch.fields

    def _run(self, launches: Sequence[tuple[Callable[[], Any], list[Field]]]) -> None:
        if self._requires_grad and tape_is_recording():
            run_on_tape(launches)
        else:
            for launch, _ in launches:
                launch()


def _indices(name: str, given: Sequence[int] | None, default: np.ndarray) -> np.ndarray:
    indices = default if given is None else np.asarray(given)
    if indices.shape != default.shape or indices.dtype.kind not in "iu" or indices.min() < 0:
        raise InputError(f"{name} must be {len(default)} whole numbers from 0 up, one for each actuator.")
    return indices
