"""The contacts between moving bodies in every environment of a batch, each with both its partners."""

import copy

import mujoco
import numpy as np

from sim2real.compute.batch import Batch, Field
from sim2real.physics.engines.aba import AbaEngine
from sim2real.physics.engines.protocol import Arrays, Engine
from sim2real.physics.sensors.replay import solved_in_turn
from sim2real.robot.collisions import jointed_geoms

BODIES, POINT, FORCE = slice(0, 2), slice(2, 5), slice(5, 8)


class ContactSensor:
    """`measure` solves for them at the current state, at the cost that a `ForceSensor` has.

    Attributes:
        contacts: (size, 8), in no particular order. Each row has MuJoCo's ids of its two `BODIES`; its `POINT` [m]; and
            the `FORCE` on the second body [N], both in the world's frame. The rows that are left over are zero.
    """

    def __init__(self, batch: Batch, model: mujoco.MjModel, arrays: Arrays, engine: Engine, size: int) -> None:
        self.contacts = Field(batch, np.zeros((size, 8), np.float32))
        if isinstance(engine, AbaEngine):
            self._measure = batch.program(engine.list_contacts(self.contacts))
        else:
            self._model, self._arrays, self._measure = copy.copy(model), arrays, self._replay
            self._data, self._jointed = mujoco.MjData(self._model), jointed_geoms(model)

    def measure(self) -> None:
        """Bring `contacts` up to date."""
        self._measure()

    def _replay(self) -> None:
        model, data, rows, local = self._model, self._data, np.zeros_like(self.contacts.numpy()), np.empty(6)
        for e in solved_in_turn(model, data, self._arrays):
            geoms = data.contact.geom.reshape(-1, 2)
            between = ((geoms >= 0) & self._jointed[geoms]).all(axis=1) & (data.contact.efc_address >= 0)
            for row, k in zip(rows[e], np.flatnonzero(between), strict=False):
                mujoco.mj_contactForce(model, data, k, local)
                row[BODIES], row[POINT] = model.geom_bodyid[geoms[k]], data.contact.pos[k]
                row[FORCE] = local[:3] @ data.contact.frame[k].reshape(3, 3)
        self.contacts.write(slice(None), rows)
