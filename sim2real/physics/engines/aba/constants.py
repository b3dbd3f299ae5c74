"""The kernel that derives each environment's constants from its masses and armatures, as `mj_setConst` does."""

from functools import cache
from typing import Any

import warp as wp

from sim2real.compute.batch import kernel
from sim2real.dynamics.articulated import invert_inertias, sweep_inward
from sim2real.dynamics.inertia import body_com, merge_bodies
from sim2real.dynamics.kinematics import place_base, place_link
from sim2real.dynamics.scratch import scratch_types
from sim2real.physics.engines.aba.model import Model
from sim2real.spatial.algebra import dot6, force_at, mat_times, rigid_inertia, sym3_congruent, sym6_times, zero6
from sim2real.spatial.scalar import add, any_lane, div, maximum, mul, select, splat, sub  # noqa: F401
from sim2real.spatial.types import vec3


@wp.func
def _point_mass(inverse_inertia: Any, point: Any) -> Any:
    """The mass that a force at `point` meets, from the mean of its inverse over three directions."""
    one = splat(point.x, 1.0)
    zero = splat(point.x, 0.0)
    x = force_at(point, vec3(one, zero, zero))
    y = force_at(point, vec3(zero, one, zero))
    z = force_at(point, vec3(zero, zero, one))
    total = dot6(x, sym6_times(inverse_inertia, x)) + dot6(y, sym6_times(inverse_inertia, y))
    return 3.0 / maximum(total + dot6(z, sym6_times(inverse_inertia, z)), 1.0e-12)


@wp.func
def _forget(fresh: Any, e: int, values: Any) -> None:
    for row in range(values.shape[0]):
        values[row, e] = select(fresh, 0.0, values[row, e])


@cache
def constants_kernel(Real: Any, num_links: int, num_dofs: int) -> wp.Kernel:
    """The kernel for one scalar and one size of scratch."""
    scratch = scratch_types(Real)
    words, carve = scratch.words(num_links, num_dofs), scratch.carve

    def aba_constants(
        model: Model,
        fresh: wp.array[Any],
        body_mass: wp.array2d[Any],
        body_ipos: wp.array2d[Any],
        body_inertia: wp.array2d[Any],
        dof_armature: wp.array2d[Any],
        link_inertia: wp.array2d[Any],
        dof_weight: wp.array2d[Any],
        body_weight: wp.array2d[Any],
        load: wp.array2d[Any],
        slack: wp.array2d[Any],
    ) -> None:
        """The weights are the reciprocals of `dof_invweight0` and `body_invweight0`, taken at the reference pose."""
        e = wp.tid()
        if not any_lane(fresh[e]):
            return
        _forget(fresh[e], e, load)
        _forget(fresh[e], e, slack)
        memory = wp.empty(words, dtype=float)
        links, pivots, dofs, _end = carve(memory.ptr, num_links, num_dofs)
        zero = splat(fresh[e], 0.0)

        for i in range(model.joints.shape[0]):
            if model.joints[i].parent < 0:
                place_base(links, i, zero)
            else:
                place_link(links, i, model.joints[i], zero)
            mass, com, about_com = merge_bodies(
                model.bodies, model.principal_axes, i, body_mass, body_ipos, body_inertia, e, link_inertia
            )
            rotation = links[i].rotation
            placed = links[i].position + mat_times(rotation, com)
            pivots[i].inertia = rigid_inertia(mass, placed, sym3_congruent(rotation, about_com))
            pivots[i].force = zero6(zero)
        for dof in range(dof_armature.shape[0]):
            dofs[dof].inertia = dof_armature[dof, e]
            dofs[dof].force = zero

        for tree in range(model.bases.shape[0]):
            sweep_inward(model.joints, model.bases[tree], links, dofs, pivots)
            invert_inertias(model.joints, model.bases[tree], links, pivots, dofs)

        for c in range(model.coordinates.shape[0]):
            dof_weight[model.coordinates[c].dof, e] = 1.0 / dofs[model.coordinates[c].dof].acceleration
        for body in range(model.bodies.shape[0]):
            link = model.bodies[body].link
            if link >= 0:
                offset = body_com(model.bodies, body, body_ipos, e)
                point = links[link].position + mat_times(links[link].rotation, offset)
                body_weight[body, e] = _point_mass(pivots[link].inertia, point)

    return kernel(aba_constants)
