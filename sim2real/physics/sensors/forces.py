"""Named constraints as force sensors in every environment of a batch."""

import copy
from collections.abc import Sequence
from fnmatch import fnmatchcase

import mujoco
import numpy as np

from sim2real.compute.batch import Batch, Field
from sim2real.errors import InputError, unknown
from sim2real.physics.constraints import Constraint, Kind, constraint_names
from sim2real.physics.engines.aba import AbaEngine
from sim2real.physics.engines.mujoco_warp.engine import MujocoWarpEngine
from sim2real.physics.engines.mujoco_warp.forces import can_measure, measuring_stages
from sim2real.physics.engines.protocol import Arrays, Engine
from sim2real.physics.sensors.replay import solved_in_turn


class ForceSensor:
    """Some constraints of one kind. `measure` solves for their forces at the current state, under the last efforts.

    On `aba` and `mujoco_warp` that costs one more physics step. `mujoco.batch` keeps its rows to itself, so there the
    environments are replayed one by one in plain MuJoCo; so are equalities, tendons and ball joints on the others.
    A sensor holds no state and does not disturb the simulation.

    Attributes:
        constraints: Those whose names match `patterns`, in the patterns' order. In a pattern, * matches any text.
        wrench: On each one's `body`, (len(constraints), 6): a force [N], then its moment about the body's origin
            [N m], in the world's axes. NaN for a tendon, which has no one body.
        joint_force: (len(constraints), nv) [N m or N].
    """

    def __init__(
        self, batch: Batch, model: mujoco.MjModel, arrays: Arrays, engine: Engine, kind: Kind, patterns: Sequence[str]
    ) -> None:
        self._model, self._arrays = copy.copy(model), arrays
        self.constraints = [Constraint(self._model, kind, name) for name in _matches(model, kind, patterns)]
        self.wrench = Field(batch, np.zeros((len(self.constraints), 6), np.float32))
        self.joint_force = Field(batch, np.zeros((len(self.constraints), model.nv), np.float32))
        if isinstance(engine, AbaEngine) and kind != "equality":
            self._measure = batch.program(engine.probe(self.constraints, self.wrench, self.joint_force))
        elif isinstance(engine, MujocoWarpEngine) and all(map(can_measure, self.constraints)):
            stages = measuring_stages(batch, engine, self.constraints, self.wrench, self.joint_force)
            self._measure = batch.program(stages)
        else:
            self._data, self._measure = mujoco.MjData(self._model), self._replay

    def measure(self) -> None:
        """Bring `wrench` and `joint_force` up to date."""
        self._measure()

    def _replay(self) -> None:
        model, data = self._model, self._data
        wrench, joint_force = (np.full_like(field.numpy(), np.nan) for field in (self.wrench, self.joint_force))
        for e in solved_in_turn(model, data, self._arrays):
            for k, constraint in enumerate(self.constraints):
                joint_force[e, k] = constraint.joint_force(data)
                if constraint.body is not None:
                    load = constraint.wrench(data).about(data.xpos[constraint.body])
                    wrench[e, k] = *load.force, *load.moment
        self.wrench.write(slice(None), wrench)
        self.joint_force.write(slice(None), joint_force)


def _matches(model: mujoco.MjModel, kind: Kind, patterns: Sequence[str]) -> list[str]:
    known = constraint_names(model, kind)
    if isinstance(patterns, str) or not patterns:
        raise InputError(f"Give a list with at least one name of a {kind} constraint, not {patterns!r}.")
    chosen: list[str] = []
    for pattern in patterns:
        matches = [name for name in known if name == pattern or fnmatchcase(name, pattern)]
        if not matches:
            raise unknown(kind, pattern, known)
        chosen += matches
    return list(dict.fromkeys(chosen))
