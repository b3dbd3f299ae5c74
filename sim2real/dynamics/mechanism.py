"""A MuJoCo model as the library's kernels see it."""

from typing import Protocol

import mujoco
import numpy as np
import warp as wp

from sim2real.compute.batch import Batch, Field, Launch
from sim2real.dynamics.inertia import link_inertias
from sim2real.dynamics.kinematics import LINK_INERTIA_ROWS
from sim2real.dynamics.tree import Joint, Placement, Tree, pack
from sim2real.errors import InputError

MAX_LINKS = 512  # Scratch is on the thread's stack: about 6 kB a link at 16 lanes.


@wp.struct
class Skeleton:
    gravity: wp.vec3  # [m/s^2]
    floating: int
    joints: wp.array[Joint]
    bodies: wp.array[Placement]  # link -1 for a body that never moves


class Inertias(Protocol):
    """MuJoCo's fields of these names, flattened, in every environment."""

    body_mass: Field
    body_ipos: Field
    body_inertia: Field
    dof_armature: Field


class Mechanism:
    """A model on a batch's device.

    Attributes:
        link_inertia: What `merge` leaves for the passes to read.
        scratch: The number of links to compile for. It is rounded up, so that similar models share their kernels.
    """

    def __init__(self, batch: Batch, model: mujoco.MjModel) -> None:
        _check_tree(model)
        self.tree = tree = Tree(model)
        if len(tree.joints) > MAX_LINKS:
            raise InputError(f"The model has {len(tree.joints)} links; the dynamics take at most {MAX_LINKS}.")
        self.skeleton = pack(
            Skeleton,
            gravity=wp.vec3(*model.opt.gravity),
            floating=int(tree.floating),
            joints=batch.shared(tree.joints, Joint),
            bodies=batch.shared([frame.packed() for frame in tree.bodies], Placement),
        )
        principal = [frame.moved(np.zeros(3), model.body_iquat[b]).packed() for b, frame in enumerate(tree.bodies)]
        self._principal_axes = batch.shared(principal, Placement)
        self.link_inertia = Field(batch, np.zeros(len(tree.joints) * LINK_INERTIA_ROWS, np.float32))
        self.scratch = next(size for size in (32, 160, MAX_LINKS) if size >= len(tree.joints))

    def merge(self, inertias: Inertias) -> Launch:
        """The stage that computes `link_inertia`."""
        inputs = [inertias.body_mass, inertias.body_ipos, inertias.body_inertia]
        arguments = [self.skeleton.bodies, self._principal_axes, *inputs, self.link_inertia]
        return Launch(link_inertias, arguments, len(self.tree.joints))


def _check_tree(model: mujoco.MjModel) -> None:
    free, ball = mujoco.mjtJoint.mjJNT_FREE.value, mujoco.mjtJoint.mjJNT_BALL.value
    if not model.njnt:
        raise InputError("The model has no joints, and so no dynamics. Give it at least one.")
    for j in range(model.njnt):
        name = model.joint(j).name or j
        apart = model.body_rootid[model.jnt_bodyid[j]] != model.jnt_bodyid[0]
        if model.jnt_type[j] == ball:
            raise InputError(f"The articulated-body dynamics cannot take the ball joint '{name}'. Use three hinges.")
        if (j and model.jnt_type[j] == free) or (model.jnt_type[0] == free and apart):
            raise InputError(
                f"The articulated-body dynamics take a free body only alone, but joint '{name}' is in a second tree. "
                "Give each tree a model of its own."
            )
    if model.tendon_armature.any():
        raise InputError("The articulated-body dynamics cannot take a tendon's armature. Put it on the joints.")
