"""Forward dynamics, inverse dynamics and the inverse inertia matrix, on NumPy arrays."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from types import SimpleNamespace
from typing import Literal

import mujoco
import numpy as np
import numpy.typing as npt

from sim2real.compute.batch import Batch, Field, Launch
from sim2real.dynamics.equation import equation_kernel
from sim2real.dynamics.inverse_inertia import inverse_inertia_stages
from sim2real.dynamics.mechanism import Mechanism
from sim2real.errors import InputError, unknown

Frame = Literal["world", "link"]
FRAMES = ("world", "link")
EVERYONE = slice(None)


@dataclass(frozen=True)
class Motion:
    """Accelerations and forces that obey M qacc + bias = effort + J' wrench. The arrays are the caller's to keep.

    Attributes:
        qacc, effort: (num_envs, nv), in MuJoCo's coordinates.
        acceleration: Of each body's origin [m/s^2], then angular [rad/s^2]; (num_envs, nbody, 6). Zero at rest.
        force: What each body receives through its joint [N], then the moment about its origin [N m]; likewise.
            A body without a joint reports the joint of the body that it is fixed to, or zero if that is the world.
    """

    qacc: np.ndarray
    effort: np.ndarray
    acceleration: np.ndarray | None = None
    force: np.ndarray | None = None


class Dynamics:
    """The rigid-body dynamics of `num_envs` copies of a tree of hinges and slides, on a free or a fixed base.

    Gravity and armature count. Springs, dampers, actuators and constraints do not: give their forces as `effort`.
    Inputs have MuJoCo's conventions, and are one value for every environment or one for each. Results are float32.

    Args:
        lanes, threads: As for `Batch`; by default all that the processor has.
    """

    def __init__(
        self,
        model: mujoco.MjModel,
        num_envs: int = 1,
        device: str = "cpu",
        lanes: int | None = None,
        threads: int | None = None,
    ) -> None:
        if num_envs < 1:
            raise InputError(f"num_envs must be at least 1, not {num_envs}.")
        self.num_envs = num_envs
        self._model = model
        self._batch = batch = Batch(num_envs, device, lanes, threads)
        self._mechanism = Mechanism(batch, model)
        self._shapes = {
            **dict.fromkeys(("qvel", "qacc", "effort", "dof_armature"), (model.nv,)),
            **dict.fromkeys(("wrench", "acceleration", "force"), (model.nbody, 6)),
            **dict.fromkeys(("body_ipos", "body_inertia"), (model.nbody, 3)),
            "body_mass": (model.nbody,),
            "qpos": (model.nq,),
        }
        for name, shape in self._shapes.items():
            batch.field(name, np.ravel(model.qpos0 if name == "qpos" else getattr(model, name, np.zeros(shape))))
        self._fields = SimpleNamespace(**batch.fields)
        self._programs: dict[tuple[bool, ...], Callable[[], None]] = {}
        self._merge = batch.program([self._mechanism.merge(self._fields)])
        self.set_inertias()

    def set_inertias(
        self,
        body_mass: npt.ArrayLike | None = None,
        body_ipos: npt.ArrayLike | None = None,
        body_inertia: npt.ArrayLike | None = None,
        dof_armature: npt.ArrayLike | None = None,
    ) -> None:
        """Replace MuJoCo's fields of these names, for all environments or for each."""
        given = {"body_mass": body_mass, "body_inertia": body_inertia, "dof_armature": dof_armature}
        for name, values in given.items():
            if values is not None and not (np.asarray(values) >= 0).all():
                raise InputError(f"{name} must not be negative or NaN.")
        self._write(body_ipos=body_ipos, **given)
        self._merge()

    def forward(
        self,
        qpos: npt.ArrayLike,
        qvel: npt.ArrayLike,
        effort: npt.ArrayLike,
        wrench: npt.ArrayLike | None = None,
        frame: Frame = "world",
        bodies: bool = False,
    ) -> Motion:
        """The accelerations that `effort` causes, by the articulated-body algorithm.

        Args:
            wrench: On each body: a force at its origin [N], then a moment [N m]; (nbody, 6).
            frame: The form of the algorithm, and the axes of `wrench` and of the bodies' results: the world's, or
                each body's own.
            bodies: Whether to report each body's acceleration and force too.
        """
        return self._solve(frame, bodies, qpos=qpos, qvel=qvel, effort=effort, wrench=wrench)

    def inverse(
        self,
        qpos: npt.ArrayLike,
        qvel: npt.ArrayLike,
        qacc: npt.ArrayLike,
        wrench: npt.ArrayLike | None = None,
        frame: Frame = "world",
        bodies: bool = False,
    ) -> Motion:
        """The efforts that `qacc` takes, by the recursive Newton-Euler algorithm. The rest is as in `forward`."""
        return self._solve(frame, bodies, qpos=qpos, qvel=qvel, qacc=qacc, wrench=wrench)

    def inverse_inertia(self, qpos: npt.ArrayLike) -> np.ndarray:
        """M^-1, armature included: (num_envs, nv, nv)."""
        self._write(qpos=qpos)
        run, out = self._inverter
        run()
        return np.array(out.numpy())

    @cached_property
    def _inverter(self) -> tuple[Callable[[], None], Field]:
        nv = self._model.nv
        out = self._batch.field("inverse_inertia", np.zeros((nv, nv)))
        return self._batch.program(inverse_inertia_stages(self._batch, self._model, self._fields, range(nv), out)), out

    def _solve(self, frame: Frame, bodies: bool, **inputs: npt.ArrayLike | None) -> Motion:
        if frame not in FRAMES:
            raise unknown("frame", frame, FRAMES)
        self._write(**inputs)
        switches = ("effort" in inputs, frame == "link", inputs["wrench"] is not None, bool(bodies))
        if switches not in self._programs:
            mechanism, f = self._mechanism, self._fields
            arguments = [mechanism.skeleton, *switches, mechanism.link_inertia, f.dof_armature, f.qpos, f.qvel]
            arguments += [f.wrench, f.qacc, f.effort, f.acceleration, f.force]
            launch = Launch(equation_kernel(self._batch.scalar, mechanism.scratch), arguments)
            self._programs[switches] = self._batch.program([launch])
        self._programs[switches]()
        return Motion(*map(self._read, ("qacc", "effort", *(("acceleration", "force") if bodies else ()))))

    def _read(self, name: str) -> np.ndarray:
        return np.array(self._batch.fields[name].numpy()).reshape(self.num_envs, *self._shapes[name])

    def _write(self, **inputs: npt.ArrayLike | None) -> None:
        """All or nothing: every shape is checked first."""
        given = {name: np.asarray(values) for name, values in inputs.items() if values is not None}
        for name, values in given.items():
            one = self._shapes[name]
            if values.shape not in (one, (self.num_envs, *one)):
                raise InputError(f"{name} must have the shape {one} or {(self.num_envs, *one)}, not {values.shape}.")
        for name, values in given.items():
            field = self._batch.fields[name]
            field.write(EVERYONE, values.reshape(-1, *field.shape))
