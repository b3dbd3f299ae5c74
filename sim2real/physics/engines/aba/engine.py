"""Binds the `aba` kernels to a model and its arrays."""

from collections.abc import Sequence
from typing import Any

import mujoco
import numpy as np

from sim2real.compute.batch import Batch, Field, Launch, Stage
from sim2real.dynamics.kinematics import LINK_INERTIA_ROWS
from sim2real.errors import InputError
from sim2real.physics.constraints import Constraint
from sim2real.physics.engines.aba.constants import constants_kernel
from sim2real.physics.engines.aba.hold import HOLD_ROWS
from sim2real.physics.engines.aba.model import device_model
from sim2real.physics.engines.aba.probes import Probe, probes_for
from sim2real.physics.engines.aba.step import step_kernel
from sim2real.physics.engines.aba.support import unsupported_features
from sim2real.physics.engines.protocol import Arrays


def check_supported(model: mujoco.MjModel) -> None:
    if features := unsupported_features(model):
        raise InputError(f"physics=aba cannot simulate {'; '.join(features)}. Use physics=mujoco.")


class AbaEngine:
    """Trees of hinges and slides against the ground. Contacts between the robot's own parts are not simulated.

    Attributes:
        sweeps: How many sweeps each environment's lane took in the last step.
    """

    def __init__(self, batch: Batch, model: mujoco.MjModel, arrays: Arrays) -> None:
        check_supported(model)
        self._batch, self._source, self._arrays = batch, model, arrays
        self._model, max_rows = device_model(model, batch)
        max_rows += HOLD_ROWS
        num_links = len(self._model.joints)
        self._constants = [
            batch.field("aba/link_inertia", np.zeros(num_links * LINK_INERTIA_ROWS)),
            batch.field("aba/dof_weight", np.zeros(model.nv)),
            batch.field("aba/body_weight", np.zeros(model.nbody)),
        ]
        # What the last step found, from which the next one guesses its rows' zones.
        self._warm_start = [
            batch.field("aba/load", np.zeros(num_links)),
            batch.field("aba/slack", np.zeros(len(self._model.shapes))),
        ]
        self.sweeps = batch.field("aba/sweeps")
        # Rounded sizes let robots of similar build share compiled kernels.
        links, dofs, rows = (-(-max(n, 1) // k) * k for n, k in ((num_links, 16), (model.nv, 40), (max_rows, 256)))
        self._step = step_kernel(batch.scalar, links, dofs, rows)
        self._refresh = constants_kernel(batch.scalar, links, dofs)

    def step(self, report: bool) -> Sequence[Stage]:
        unused = Field(self._batch, np.zeros((0, 0), np.float32))
        return [self._launch(report, [], unused, unused)]

    def probe(self, constraints: Sequence[Constraint], wrench: Field, joint_force: Field) -> Sequence[Stage]:
        """The stages that measure `constraints` without advancing. The fields are as in `ForceSensor`."""
        return [self._launch(False, probes_for(self._source, constraints), wrench, joint_force)]

    def _launch(self, report: bool, probes: list[Any], *measured: Field) -> Launch:
        a = self._arrays
        model = [self._model, *self._constants, a.dof_armature, a.jnt_range, a.geom_friction]
        inputs = [a.effort, a.friction, a.damping, a.hold, report, self._batch.shared(probes, Probe)]
        state = [a.qpos, a.qvel, *self._warm_start]
        outputs = [a.external, a.site_pos_w, a.site_vel_w, a.touch, a.unsolved, self.sweeps]
        return Launch(self._step, [*model, *inputs, *state, *outputs, *measured])

    def refresh(self) -> Sequence[Stage]:
        a = self._arrays
        inputs = [self._model, a.fresh, a.body_mass, a.body_ipos, a.body_inertia, a.dof_armature]
        return [Launch(self._refresh, [*inputs, *self._constants, *self._warm_start])]
