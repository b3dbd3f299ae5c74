"""The outward pass: where each link is, how it moves, and the force that this motion takes.

A free base follows MuJoCo's convention: `qpos` holds its position and a (w, x, y, z) quaternion, `qvel` its linear
velocity in the world and its angular velocity in its own frame. `e` is the environment's column in every array.
"""

from typing import Any

import warp as wp

from sim2real.dynamics.tree import Joint
from sim2real.spatial.algebra import (
    constant,
    cross,
    cross_motion,
    force_at,
    mat_times,
    quaternion_matrix,
    shifted_inertia,
    sym3_congruent,
    sym3_times,
    velocity_at,
    with_rigid,
    zero3,
    zero6,
)
from sim2real.spatial.scalar import add, cos, div, mul, natural, sin, splat, sqrt, sub  # noqa: F401
from sim2real.spatial.types import mat3, spatial, sym3, vec3


@wp.func
def load3(array: Any, row: int, e: int) -> Any:
    return vec3(array[row, e], array[row + 1, e], array[row + 2, e])


@wp.func
def store3(array: Any, row: int, e: int, v: Any) -> None:
    array[row, e] = v.x
    array[row + 1, e] = v.y
    array[row + 2, e] = v.z


@wp.func
def base_rotation(qpos: Any, first: int, e: int) -> Any:
    w = qpos[first + 3, e]
    v = load3(qpos, first + 4, e)
    scale = 1.0 / sqrt(w * w + v.x * v.x + v.y * v.y + v.z * v.z)
    return quaternion_matrix(w * scale, v * scale)


@wp.func
def joint_sum(array: Any, row: int, play: int, e: int) -> Any:
    """A link's joint position or speed: its servo's, plus its backlash hinge's if it has one."""
    if play == 0:
        return array[row, e]
    return array[row, e] + array[row + 1, e]


@wp.func
def place_base(links: Any, base: int, zero: Any) -> None:
    """At its tree's origin, with the world's axes."""
    links[base].position = zero3(zero)
    links[base].rotation = quaternion_matrix(splat(zero, 1.0), zero3(zero))


@wp.func
def place_on(links: Any, i: int, joint: Joint, q: Any, parent: Any, parent_position: Any) -> None:
    """R = R_parent R_joint Rz(q) for a hinge; a slide moves along z instead."""
    x = mat_times(parent, joint.rotation.x)
    y = mat_times(parent, joint.rotation.y)
    z = mat_times(parent, joint.rotation.z)
    position = parent_position + mat_times(parent, joint.position)
    if joint.slide != 0:
        links[i].rotation = mat3(x, y, z)
        links[i].position = position + z * q
        links[i].axis = spatial(zero3(q), z)
    else:
        s = sin(q)
        c = cos(q)
        links[i].rotation = mat3(x * c + y * s, y * c - x * s, z)
        links[i].position = position
        links[i].axis = spatial(z, cross(position, z))


@wp.func
def place_link(links: Any, i: int, joint: Joint, q: Any) -> None:
    place_on(links, i, joint, q, links[joint.parent].rotation, links[joint.parent].position)


@wp.func
def move_base(joints: wp.array[Joint], base: int, gravity: wp.vec3, qpos: Any, qvel: Any, e: int, links: Any) -> None:
    """Gravity enters as an upward drift of the base."""
    zero = splat(qvel[0, e], 0.0)
    place_base(links, base, zero)
    velocity = zero6(zero)
    if joints[base].free != 0:
        dof = natural(joints[base].dof)
        links[base].rotation = base_rotation(qpos, natural(joints[base].qpos), e)
        velocity = spatial(mat_times(links[base].rotation, load3(qvel, dof + 3, e)), load3(qvel, dof, e))
    links[base].velocity = velocity
    links[base].drift = spatial(zero3(zero), cross(velocity.linear, velocity.angular) - constant(zero, gravity))


@wp.func
def move_link(links: Any, i: int, speed: Any, parent_velocity: Any, parent_drift: Any) -> None:
    """v = v_parent + S qd;  drift = drift_parent + v x S qd."""
    relative = links[i].axis * speed
    links[i].velocity = parent_velocity + relative
    links[i].drift = parent_drift + cross_motion(parent_velocity, relative)


@wp.func
def move_links(joints: wp.array[Joint], base: int, gravity: wp.vec3, qpos: Any, qvel: Any, e: int, links: Any) -> None:
    """Of the tree on `base`, about that tree's own origin."""
    move_base(joints, base, gravity, qpos, qvel, e, links)
    i = base + 1
    end = joints[base].end
    while i < end:
        parent = natural(joints[i].parent)
        q = joint_sum(qpos, natural(joints[i].qpos), joints[i].play, e) - joints[i].reference
        place_link(links, i, joints[i], q)
        speed = joint_sum(qvel, natural(joints[i].dof), joints[i].play, e)
        move_link(links, i, speed, links[parent].velocity, links[parent].drift)
        i += 1


LINK_INERTIA_ROWS = 10  # mass [kg], centre of mass [m], diagonal and off-diagonal inertia about it; in the link's frame


@wp.func
def weigh_link(link_inertia: Any, i: int, e: int, rotation: Any, position: Any, links: Any) -> None:
    """I of the link, placed at `rotation` and `position`;  bias = I drift + v x* I v, by Newton and Euler."""
    row = i * LINK_INERTIA_ROWS
    mass = link_inertia[row, e]
    com = position + mat_times(rotation, load3(link_inertia, row + 1, e))
    about_com = sym3_congruent(rotation, sym3(load3(link_inertia, row + 4, e), load3(link_inertia, row + 7, e)))
    links[i].mass = mass
    links[i].moment = com * mass
    links[i].rotational = about_com + shifted_inertia(mass, com)
    omega = links[i].velocity.angular
    torque = sym3_times(about_com, links[i].drift.angular) + cross(omega, sym3_times(about_com, omega))
    acceleration = velocity_at(links[i].drift, com) + cross(omega, velocity_at(links[i].velocity, com))
    force = force_at(com, acceleration * mass)
    links[i].bias = spatial(force.angular + torque, force.linear)


@wp.func
def with_link(inertia: Any, links: Any, i: int) -> Any:
    """`inertia` plus that of a link that has been weighed."""
    return with_rigid(inertia, links[i].mass, links[i].moment, links[i].rotational)


@wp.func
def weigh_links(count: int, link_inertia: Any, e: int, links: Any) -> None:
    i = int(0)
    while i < count:
        weigh_link(link_inertia, i, e, links[i].rotation, links[i].position, links)
        i += 1
