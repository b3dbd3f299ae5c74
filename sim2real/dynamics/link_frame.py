"""The passes with each link's quantities in its own frame, which costs a transform at every joint.

No quantity then holds a lever arm to a distant base, so a light link at the end of a long chain keeps its digits.
Here a link's `rotation` and `position` are in its parent. The base keeps the world's axes, as in the other form.
"""

from typing import Any

import warp as wp

from sim2real.dynamics.articulated import accelerate_base, accelerate_joint, eliminate_joint
from sim2real.dynamics.kinematics import joint_sum, move_base, move_link, place_on, weigh_link
from sim2real.dynamics.tree import Joint
from sim2real.spatial.algebra import (
    constant,
    cross,
    mat_times,
    product,
    quaternion_matrix,
    sym3_congruent,
    sym3_outer,
    sym3_times,
    transposed,
    transposed_times,
    velocity_at,
    zero3,
)
from sim2real.spatial.scalar import add, div, mul, splat, sub  # noqa: F401
from sim2real.spatial.types import mat3, spatial, sym6


@wp.func
def identity(like: Any) -> Any:
    return quaternion_matrix(splat(like, 1.0), zero3(like))


@wp.func
def motion_into(rotation: Any, position: Any, motion: Any) -> Any:
    """`motion` as the frame at `rotation` and `position` sees it."""
    linear = velocity_at(motion, position)
    return spatial(transposed_times(rotation, motion.angular), transposed_times(rotation, linear))


@wp.func
def force_into(rotation: Any, position: Any, force: Any) -> Any:
    moment = force.angular - cross(position, force.linear)
    return spatial(transposed_times(rotation, moment), transposed_times(rotation, force.linear))


@wp.func
def force_out_of(rotation: Any, position: Any, force: Any) -> Any:
    """The inverse of `force_into`."""
    linear = mat_times(rotation, force.linear)
    return spatial(mat_times(rotation, force.angular) + cross(position, linear), linear)


@wp.func
def _inertia_out_of(rotation: Any, p: Any, inertia: Any) -> Any:
    """Turn the blocks [[A, B], [B', C]], then shift them by P = skew(p):  B+ = B + P C;  A+ = A + P B' + B+ P'."""
    linear = sym3_congruent(rotation, inertia.linear)
    b = product(product(rotation, inertia.coupling), transposed(rotation))
    axes = identity(p.x)
    shifted = b + mat3(
        cross(p, sym3_times(linear, axes.x)), cross(p, sym3_times(linear, axes.y)), cross(p, sym3_times(linear, axes.z))
    )
    x, y, z = cross(p, axes.x), cross(p, axes.y), cross(p, axes.z)
    angular = sym3_congruent(rotation, inertia.angular) + sym3_outer(x, b.x) + sym3_outer(y, b.y) + sym3_outer(z, b.z)
    angular = angular + sym3_outer(shifted.x, x) + sym3_outer(shifted.y, y) + sym3_outer(shifted.z, z)
    return sym6(angular, shifted, linear)


@wp.func
def move_and_weigh_locally(
    joints: wp.array[Joint], gravity: wp.vec3, link_inertia: Any, qpos: Any, qvel: Any, e: int, links: Any
) -> None:
    """As `move_links` and `weigh_links`."""
    move_base(joints, 0, gravity, qpos, qvel, e, links)
    origin = links[0].position
    unturned = identity(origin.x)
    z = constant(origin.x, wp.vec3(0.0, 0.0, 1.0))
    weigh_link(link_inertia, 0, e, links[0].rotation, origin, links)
    for i in range(1, joints.shape[0]):
        joint = joints[i]
        parent = unturned
        if joint.parent == 0:
            parent = links[0].rotation
        place_on(links, i, joint, joint_sum(qpos, joint.qpos, joint.play, e) - joint.reference, parent, origin)
        if joint.slide != 0:
            links[i].axis = spatial(origin, z)
        else:
            links[i].axis = spatial(z, origin)
        velocity = motion_into(links[i].rotation, links[i].position, links[joint.parent].velocity)
        drift = motion_into(links[i].rotation, links[i].position, links[joint.parent].drift)
        move_link(links, i, joint_sum(qvel, joint.dof, joint.play, e), velocity, drift)
        weigh_link(link_inertia, i, e, unturned, origin, links)


@wp.func
def sweep_locally(joints: wp.array[Joint], links: Any, dofs: Any, pivots: Any) -> None:
    """As `sweep_inward` and `sweep_outward`."""
    for i in range(joints.shape[0] - 1, 0, -1):
        inertia, force = eliminate_joint(joints, i, links, dofs, pivots)
        parent = joints[i].parent
        pivots[parent].force = pivots[parent].force + force_out_of(links[i].rotation, links[i].position, force)
        pivots[parent].inertia = pivots[parent].inertia + _inertia_out_of(links[i].rotation, links[i].position, inertia)
    accelerate_base(joints, 0, pivots)
    for i in range(1, joints.shape[0]):
        carried = motion_into(links[i].rotation, links[i].position, pivots[joints[i].parent].acceleration)
        accelerate_joint(joints, i, carried, links, pivots, dofs)
