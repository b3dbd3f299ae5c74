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
from sim2real.physics.engines.aba.step import stack_bytes, step_kernel
from sim2real.physics.engines.aba.support import unsupported_features
from sim2real.physics.engines.protocol import Arrays
from sim2real.spatial.scalar import LANES

STACK = 6 << 20  # of a thread's usual 8 MB. A model whose scratch is larger runs on narrower lanes [bytes].
MAX_CONTACTS = 16
MAX_CONTACT_ROWS = 192  # Their small system must fit on a thread's stack.


def _rounded(size: int, step: int) -> int:
    return -(-max(size, 1) // step) * step


def check_supported(model: mujoco.MjModel, max_contacts: int) -> None:
    if features := unsupported_features(model):
        raise InputError(f"physics=aba cannot simulate {'; '.join(features)}. Use physics=mujoco.")
    edges = 2 * max([3, *model.geom_condim, *model.pair_dim]) - 2
    if max_contacts * edges > MAX_CONTACT_ROWS:
        most = MAX_CONTACT_ROWS // edges
        raise InputError(f"aba has room for {most} contacts of this model. Use physics.max_contacts={most} or fewer.")


class AbaEngine:
    """Trees of hinges and slides, with gears between their joints, against the ground and each other.

    Args:
        max_contacts: The room in each environment for contacts between moving bodies.
        self_collision: Whether the parts of the first tree, the robot, touch each other.
        home_qpos: A pose in which shapes that are fitted to others must not jam; by default the model's own.

    Attributes:
        sweeps: How many sweeps each environment's lane took in the last step.
    """

    def __init__(
        self,
        batch: Batch,
        model: mujoco.MjModel,
        arrays: Arrays,
        max_contacts: int = MAX_CONTACTS,
        self_collision: bool = True,
        home_qpos: np.ndarray | None = None,
    ) -> None:
        check_supported(model, max_contacts)
        self._batch, self._source, self._arrays = batch, model, arrays
        self.max_contacts = max_contacts
        home_qpos = model.qpos0 if home_qpos is None else home_qpos
        self._model, most = device_model(model, batch, max_contacts, self_collision, home_qpos)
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
        self._unused = Field(batch, np.zeros((0, 0), np.float32))
        # Rounded sizes let robots of similar build share compiled kernels.
        links, dofs, rows = _rounded(num_links, 16), _rounded(model.nv, 40), _rounded(most.single + HOLD_ROWS, 256)
        parts, slots = _rounded(len(self._model.parts), 32), _rounded(max_contacts, MAX_CONTACTS)
        coupled = _rounded(most.coupled, 4 * MAX_CONTACTS + 8)
        sizes, self._width = (links, dofs, rows + coupled, parts, slots, coupled), batch.width
        while self._width > min(LANES) and stack_bytes(LANES[self._width], *sizes) > STACK:
            self._width //= 2
        self._step = step_kernel(LANES.get(self._width, batch.scalar), *sizes)
        self._refresh = constants_kernel(batch.scalar, links, dofs)

    def step(self, report: bool) -> Sequence[Stage]:
        return [self._launch(report, [], self._unused, self._unused, self._unused)]

    def probe(self, constraints: Sequence[Constraint], wrench: Field, joint_force: Field) -> Sequence[Stage]:
        """The stages that measure `constraints` without advancing. The fields are as in `ForceSensor`."""
        return [self._launch(False, probes_for(self._source, constraints), wrench, joint_force, self._unused)]

    def list_contacts(self, listed: Field) -> Sequence[Stage]:
        """Likewise for the contacts between moving bodies. The field is as in `ContactSensor`."""
        return [self._launch(False, [], self._unused, self._unused, listed)]

    def _launch(self, report: bool, probes: list[Any], *measured: Field) -> Launch:
        a = self._arrays
        model = [self._model, *self._constants, a.dof_armature, a.jnt_range, a.geom_friction]
        inputs = [a.effort, a.friction, a.damping, a.hold, report, self._batch.shared(probes, Probe)]
        state = [a.qpos, a.qvel, *self._warm_start]
        outputs = [a.external, a.site_pos_w, a.site_vel_w, a.touch, a.self_contacts, a.unsolved, a.dropped, self.sweeps]
        return Launch(self._step, [*model, *inputs, *state, *outputs, *measured], width=self._width)

    def refresh(self) -> Sequence[Stage]:
        a = self._arrays
        inputs = [self._model, a.fresh, a.body_mass, a.body_ipos, a.body_inertia, a.dof_armature]
        return [Launch(self._refresh, [*inputs, *self._constants, *self._warm_start])]
