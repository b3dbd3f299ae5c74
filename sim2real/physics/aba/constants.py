"""The kernel that derives each environment's constants from its masses and armatures, as `mj_setConst` does."""

from functools import cache
from typing import Any

import warp as wp

from sim2real.dynamics.articulated import invert_inertias, sweep_inward
from sim2real.dynamics.kinematics import LINK_INERTIA_ROWS, load3, place_base, place_link, store3
from sim2real.dynamics.scratch import scratch_types
from sim2real.physics.aba.model import Model
from sim2real.spatial.algebra import (
    constant,
    dot6,
    force_at,
    mat_times,
    rigid_inertia,
    shifted_inertia,
    sym3_congruent,
    sym6_times,
    zero3,
    zero6,
)
from sim2real.spatial.batch import kernel
from sim2real.spatial.scalar import add, any_lane, div, maximum, mul, splat, sub  # noqa: F401
from sim2real.spatial.types import mat3, sym3, vec3


@wp.func
def _rotation(like: Any, m: Any) -> Any:
    return mat3(constant(like, m.x), constant(like, m.y), constant(like, m.z))


@wp.func
def _body_com(model: Model, body: int, body_ipos: Any, e: int) -> Any:
    """In the body's link."""
    offset = load3(body_ipos, 3 * body, e)
    frame = model.bodies[body]
    return constant(offset.x, frame.position) + mat_times(_rotation(offset.x, frame.rotation), offset)


@wp.func
def _merge_bodies(
    model: Model, link: int, body_mass: Any, body_ipos: Any, body_inertia: Any, e: int
) -> tuple[Any, Any, Any]:
    """The mass, centre of mass, and inertia about it, of all the bodies on a link."""
    mass = splat(body_mass[0, e], 0.0)
    moment = zero3(mass)
    about_origin = sym3(moment, moment)
    for body in range(model.bodies.shape[0]):
        if model.bodies[body].link == link:
            m = body_mass[body, e]
            com = _body_com(model, body, body_ipos, e)
            axes = _rotation(m, model.principal_axes[body].rotation)
            own = sym3_congruent(axes, sym3(load3(body_inertia, 3 * body, e), zero3(m)))
            mass = mass + m
            moment = moment + com * m
            about_origin = about_origin + own + shifted_inertia(m, com)
    centre = moment * (1.0 / maximum(mass, 1.0e-20))
    return mass, centre, about_origin - shifted_inertia(mass, centre)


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


@cache
def constants_kernel(Real: Any, num_links: int, num_dofs: int) -> wp.Kernel:
    """The kernel for one scalar and one size of scratch."""
    scratch = scratch_types(Real)
    Link, Pivot, Dof = scratch.Link, scratch.Pivot, scratch.Dof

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
    ) -> None:
        """The weights are the reciprocals of `dof_invweight0` and `body_invweight0`, taken at the reference pose."""
        e = wp.tid()
        if not any_lane(fresh[e]):
            return
        links = wp.empty(num_links, dtype=Link)
        pivots = wp.empty(num_links, dtype=Pivot)
        dofs = wp.empty(num_dofs, dtype=Dof)
        zero = splat(fresh[e], 0.0)

        place_base(links, zero)
        for i in range(model.joints.shape[0]):
            if i > 0:
                place_link(links, i, model.joints[i], zero)
            mass, com, about_com = _merge_bodies(model, i, body_mass, body_ipos, body_inertia, e)
            row = i * LINK_INERTIA_ROWS
            link_inertia[row, e] = mass
            store3(link_inertia, row + 1, e, com)
            store3(link_inertia, row + 4, e, about_com.diagonal)
            store3(link_inertia, row + 7, e, about_com.off)
            rotation = links[i].rotation
            placed = links[i].position + mat_times(rotation, com)
            pivots[i].inertia = rigid_inertia(mass, placed, sym3_congruent(rotation, about_com))
            pivots[i].force = zero6(zero)
        for dof in range(dof_armature.shape[0]):
            dofs[dof].inertia = dof_armature[dof, e]
            dofs[dof].force = zero

        sweep_inward(model.joints, links, dofs, pivots)
        invert_inertias(model.joints, model.floating, links, pivots, dofs)

        for c in range(model.coordinates.shape[0]):
            dof_weight[model.coordinates[c].dof, e] = 1.0 / dofs[model.coordinates[c].dof].acceleration
        for body in range(model.bodies.shape[0]):
            link = model.bodies[body].link
            if link >= 0:
                point = links[link].position + mat_times(links[link].rotation, _body_com(model, body, body_ipos, e))
                body_weight[body, e] = _point_mass(pivots[link].inertia, point)

    return kernel(aba_constants)
