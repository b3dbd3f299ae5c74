"""Each link's inertia, from those of MuJoCo's bodies on it."""

from typing import Any

import warp as wp

from sim2real.compute.batch import kernel
from sim2real.dynamics.kinematics import LINK_INERTIA_ROWS, load3, store3
from sim2real.dynamics.tree import Placement
from sim2real.spatial.algebra import constant, mat_times, shifted_inertia, sym3_congruent, zero3
from sim2real.spatial.scalar import add, div, maximum, mul, splat, sub  # noqa: F401
from sim2real.spatial.types import mat3, sym3


@wp.func
def constant_rotation(like: Any, m: Any) -> Any:
    """The plain matrix `m` in the scalar type of `like`."""
    return mat3(constant(like, m.x), constant(like, m.y), constant(like, m.z))


@wp.func
def body_com(bodies: wp.array[Placement], body: int, body_ipos: Any, e: int) -> Any:
    """In the body's link."""
    offset = load3(body_ipos, 3 * body, e)
    frame = bodies[body]
    return constant(offset.x, frame.position) + mat_times(constant_rotation(offset.x, frame.rotation), offset)


@wp.func
def merge_bodies(
    bodies: wp.array[Placement], principal_axes: wp.array[Placement], link: int,
    body_mass: Any, body_ipos: Any, body_inertia: Any, e: int, link_inertia: Any,
) -> tuple[Any, Any, Any]:  # fmt: skip
    """Store and return the mass, centre of mass, and inertia about it, of all the bodies on a link."""
    mass = splat(body_mass[0, e], 0.0)
    moment = zero3(mass)
    about_origin = sym3(moment, moment)
    for body in range(bodies.shape[0]):
        if bodies[body].link == link:
            m = body_mass[body, e]
            com = body_com(bodies, body, body_ipos, e)
            axes = constant_rotation(m, principal_axes[body].rotation)
            own = sym3_congruent(axes, sym3(load3(body_inertia, 3 * body, e), zero3(m)))
            mass = mass + m
            moment = moment + com * m
            about_origin = about_origin + own + shifted_inertia(m, com)
    centre = moment * (1.0 / maximum(mass, 1.0e-20))
    about_centre = about_origin - shifted_inertia(mass, centre)

    row = link * LINK_INERTIA_ROWS
    link_inertia[row, e] = mass
    store3(link_inertia, row + 1, e, centre)
    store3(link_inertia, row + 4, e, about_centre.diagonal)
    store3(link_inertia, row + 7, e, about_centre.off)
    return mass, centre, about_centre


@kernel
def link_inertias(
    bodies: wp.array[Placement],
    principal_axes: wp.array[Placement],
    body_mass: wp.array2d[Any],
    body_ipos: wp.array2d[Any],
    body_inertia: wp.array2d[Any],
    link_inertia: wp.array2d[Any],
) -> None:
    link, e = wp.tid()
    merge_bodies(bodies, principal_axes, link, body_mass, body_ipos, body_inertia, e, link_inertia)
