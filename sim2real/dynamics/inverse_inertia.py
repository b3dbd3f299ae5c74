"""The inverse of the joint-space inertia matrix, from the articulated-body sweep: nothing is factorised.

One inward sweep gives U and D. Column k is then the acceleration that a unit force on dof k causes, which takes a walk
to the base and one outward pass.
"""

from collections.abc import Sequence
from functools import cache
from typing import Any, Protocol

import mujoco
import numpy as np
import warp as wp

from sim2real.compute.batch import Batch, Field, Launch, kernel
from sim2real.dynamics.articulated import accelerate_joint, begin_sweep, pass_force_inward, sweep_inward
from sim2real.dynamics.base import base_armature, base_coordinates, base_spatial
from sim2real.dynamics.kinematics import move_links, weigh_links
from sim2real.dynamics.mechanism import Inertias, Mechanism, Skeleton
from sim2real.dynamics.scratch import scratch_types
from sim2real.errors import InputError
from sim2real.spatial.algebra import sym6_inverse, sym6_times
from sim2real.spatial.scalar import add, div, mul, splat, sub  # noqa: F401
from sim2real.spatial.types import vec3


class PosedInertias(Inertias, Protocol):
    qpos: Field


@wp.func
def _forces3(dofs: Any, first: int) -> Any:
    return vec3(dofs[first].force, dofs[first + 1].force, dofs[first + 2].force)


@wp.func
def _put_accelerations3(dofs: Any, first: int, v: Any) -> None:
    dofs[first].acceleration = v.x
    dofs[first + 1].acceleration = v.y
    dofs[first + 2].acceleration = v.z


@cache
def _inverse_inertia_kernel(Real: Any, num_links: int) -> wp.Kernel:
    scratch, num_dofs = scratch_types(Real), 2 * num_links + 6
    words, carve = scratch.words(num_links, num_dofs), scratch.carve

    def inverse_inertia(
        tree: Skeleton,
        chosen: wp.array[int],
        chosen_links: wp.array[int],
        link_inertia: wp.array2d[Any],
        dof_armature: wp.array2d[Any],
        qpos: wp.array2d[Any],
        at_rest: wp.array2d[Any],
        out: wp.array3d[Any],
    ) -> None:
        e = wp.tid()
        memory = wp.empty(words, dtype=float)
        links, pivots, dofs, _end = carve(memory.ptr, num_links, num_dofs)
        zero = at_rest[0, e]
        count = tree.joints.shape[0]

        move_links(tree.joints, 0, tree.gravity, qpos, at_rest, e, links)
        weigh_links(count, link_inertia, e, links)
        begin_sweep(count, links, pivots)
        for dof in range(dof_armature.shape[0]):
            dofs[dof].inertia = dof_armature[dof, e]
            dofs[dof].force = zero
        sweep_inward(tree.joints, 0, links, dofs, pivots)
        rotation = links[0].rotation
        base_inverse = pivots[0].inertia * 0.0
        if tree.floating != 0:
            base_inverse = sym6_inverse(pivots[0].inertia + base_armature(rotation, dof_armature, e))

        for column in range(chosen.shape[0]):
            dofs[chosen[column]].force = splat(zero, 1.0)
            force = pass_force_inward(tree.joints, chosen_links[column], links, dofs, pivots)
            if tree.floating != 0:
                force = force + base_spatial(rotation, _forces3(dofs, 0), _forces3(dofs, 3))
            pivots[0].acceleration = sym6_times(base_inverse, force)
            if tree.floating != 0:
                linear, angular = base_coordinates(rotation, pivots[0].acceleration)
                _put_accelerations3(dofs, 0, linear)
                _put_accelerations3(dofs, 3, angular)
            for i in range(1, count):
                accelerate_joint(tree.joints, i, pivots[tree.joints[i].parent].acceleration, links, pivots, dofs)
            for row in range(column, chosen.shape[0]):
                out[row, column, e] = dofs[chosen[row]].acceleration
                out[column, row, e] = dofs[chosen[row]].acceleration
            dofs[chosen[column]].force = zero

    return kernel(inverse_inertia)


def inverse_inertia_stages(
    batch: Batch, model: mujoco.MjModel, arrays: PosedInertias, dofs: Sequence[int] | np.ndarray, out: Field
) -> list[Launch]:
    """The stages that write the rows and columns `dofs` of M(qpos)^-1 to `out`, (len(dofs), len(dofs)).

    M includes the armature. The stages read each environment's pose and inertias from `arrays` whenever they run.
    """
    dofs = np.asarray(dofs, int)
    if dofs.ndim != 1 or not ((dofs >= 0) & (dofs < model.nv)).all():
        raise InputError(f"dofs must be a list of indices from 0 to {model.nv - 1}, not {dofs.tolist()}.")
    if out.shape != (len(dofs), len(dofs)):
        raise InputError(f"The inverse inertia of {len(dofs)} dofs needs a field of shape {(len(dofs), len(dofs))}.")
    mechanism = Mechanism(batch, model)
    links = [mechanism.tree.link_of(dof) for dof in dofs]
    shared = [mechanism.skeleton, batch.shared(dofs, int), batch.shared(links, int)]
    at_rest = Field(batch, np.zeros(model.nv, np.float32))
    arguments = [*shared, mechanism.link_inertia, arrays.dof_armature, arrays.qpos, at_rest, out]
    return [mechanism.merge(arrays), Launch(_inverse_inertia_kernel(batch.scalar, mechanism.scratch), arguments)]
