"""Binds the `aba` kernels to a model and its arrays."""

from collections.abc import Sequence

import mujoco
import numpy as np

from sim2real.dynamics.kinematics import LINK_INERTIA_ROWS
from sim2real.errors import InputError
from sim2real.physics.aba.constants import constants_kernel
from sim2real.physics.aba.model import device_model
from sim2real.physics.aba.step import step_kernel
from sim2real.physics.aba.support import unsupported_features
from sim2real.physics.engine import Arrays
from sim2real.spatial.batch import Batch, Launch, Stage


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
        self._arrays = arrays
        self._model, max_rows = device_model(model, batch)
        num_links = len(self._model.joints)
        self._constants = [
            batch.field("aba/link_inertia", np.zeros(num_links * LINK_INERTIA_ROWS)),
            batch.field("aba/dof_weight", np.zeros(model.nv)),
            batch.field("aba/body_weight", np.zeros(model.nbody)),
        ]
        self.sweeps = batch.field("aba/sweeps")
        # Rounded sizes let robots of similar build share compiled kernels.
        links, dofs, rows = (-(-max(n, 1) // k) * k for n, k in ((num_links, 16), (model.nv, 40), (max_rows, 256)))
        self._step = step_kernel(batch.scalar, links, dofs, rows)
        self._refresh = constants_kernel(batch.scalar, links, dofs)

    def step(self, report: bool) -> Sequence[Stage]:
        a = self._arrays
        model = [self._model, *self._constants, a.dof_armature, a.jnt_range, a.geom_friction]
        outputs = [a.qpos, a.qvel, a.external, a.site_pos_w, a.site_vel_w, a.touch, a.unsolved, self.sweeps]
        return [Launch(self._step, [*model, a.effort, a.friction, a.damping, report, *outputs])]

    def refresh(self) -> Sequence[Stage]:
        a = self._arrays
        inputs = [self._model, a.fresh, a.body_mass, a.body_ipos, a.body_inertia, a.dof_armature]
        return [Launch(self._refresh, [*inputs, *self._constants])]
