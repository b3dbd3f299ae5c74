"""The kernel that solves M(q) qacc + bias(q, qvel) = effort + J' wrench, for `qacc` or for `effort`.

With `local` it runs the link-frame form, and the bodies' quantities have their own axes instead of the world's. Either
way they are taken at the body's origin, and stored with the linear part first.
"""

from functools import cache
from typing import Any

import warp as wp

from sim2real.compute.batch import kernel
from sim2real.dynamics.articulated import begin_sweep, sweep_inward, sweep_outward
from sim2real.dynamics.base import base_armature, base_coordinates, base_spatial
from sim2real.dynamics.inertia import constant_rotation
from sim2real.dynamics.kinematics import joint_sum, load3, move_links, store3, weigh_links, with_link
from sim2real.dynamics.link_frame import (
    force_into,
    force_out_of,
    identity,
    motion_into,
    move_and_weigh_locally,
    product,
    sweep_locally,
)
from sim2real.dynamics.mechanism import Skeleton
from sim2real.dynamics.scratch import scratch_types
from sim2real.spatial.algebra import constant, cross, dot6, mat_times, sym6_times, zero6, zero_inertia
from sim2real.spatial.scalar import add, div, mul, sub  # noqa: F401
from sim2real.spatial.types import spatial


@wp.func
def _body_frame(tree: Skeleton, local: bool, body: int, links: Any) -> tuple[Any, Any]:
    """The axes and origin of a body's quantities, in the frame of its link's."""
    frame = tree.bodies[body]
    like = links[0].position.x
    rotation = constant_rotation(like, frame.rotation)
    position = constant(like, frame.position)
    if not local:
        rotation = identity(like)
        position = links[frame.link].position + mat_times(links[frame.link].rotation, position)
    elif frame.link == 0:
        rotation = product(links[0].rotation, rotation)
        position = mat_times(links[0].rotation, position)
    return rotation, position


@wp.func
def _apply_wrenches(tree: Skeleton, local: bool, wrench: Any, e: int, links: Any) -> None:
    """bias -= wrench."""
    for body in range(tree.bodies.shape[0]):
        link = tree.bodies[body].link
        if link >= 0:
            rotation, position = _body_frame(tree, local, body, links)
            applied = spatial(load3(wrench, 6 * body + 3, e), load3(wrench, 6 * body, e))
            links[link].bias = links[link].bias - force_out_of(rotation, position, applied)


@wp.func
def _solve_accelerations(
    tree: Skeleton, local: bool, links: Any, dof_armature: Any, effort: Any, e: int, dofs: Any, pivots: Any, qacc: Any
) -> None:
    """The articulated-body algorithm."""
    rotation = links[0].rotation
    begin_sweep(tree.joints.shape[0], links, pivots)
    for dof in range(effort.shape[0]):
        dofs[dof].inertia = dof_armature[dof, e]
        dofs[dof].force = effort[dof, e]
    if tree.floating != 0:
        pivots[0].inertia = pivots[0].inertia + base_armature(rotation, dof_armature, e)
        pivots[0].force = pivots[0].force + base_spatial(rotation, load3(effort, 0, e), load3(effort, 3, e))

    if local:
        sweep_locally(tree.joints, links, dofs, pivots)
    else:
        sweep_inward(tree.joints, 0, links, dofs, pivots)
        sweep_outward(tree.joints, 0, links, pivots, dofs)

    for dof in range(6 * tree.floating, effort.shape[0]):
        qacc[dof, e] = dofs[dof].acceleration
    if tree.floating != 0:
        linear, angular = base_coordinates(rotation, pivots[0].acceleration)
        store3(qacc, 0, e, linear)
        store3(qacc, 3, e, angular)


@wp.func
def _accelerate_links(tree: Skeleton, local: bool, links: Any, qacc: Any, e: int, pivots: Any) -> None:
    """a = a_parent + S qdd."""
    pivots[0].acceleration = zero6(qacc[0, e])
    if tree.floating != 0:
        pivots[0].acceleration = base_spatial(links[0].rotation, load3(qacc, 0, e), load3(qacc, 3, e))
    for i in range(1, tree.joints.shape[0]):
        carried = pivots[tree.joints[i].parent].acceleration
        if local:
            carried = motion_into(links[i].rotation, links[i].position, carried)
        pivots[i].acceleration = carried + links[i].axis * joint_sum(qacc, tree.joints[i].dof, tree.joints[i].play, e)


@wp.func
def _transmit_forces(tree: Skeleton, local: bool, links: Any, pivots: Any) -> None:
    """f = I a + bias + the children's f: what each link receives through its joint."""
    for i in range(tree.joints.shape[0]):
        inertia = with_link(zero_inertia(links[i].mass), links, i)
        pivots[i].force = sym6_times(inertia, pivots[i].acceleration) + links[i].bias
    for i in range(tree.joints.shape[0] - 1, 0, -1):
        force = pivots[i].force
        if local:
            force = force_out_of(links[i].rotation, links[i].position, force)
        pivots[tree.joints[i].parent].force = pivots[tree.joints[i].parent].force + force


@wp.func
def _store_efforts(tree: Skeleton, links: Any, pivots: Any, dof_armature: Any, qacc: Any, e: int, effort: Any) -> None:
    """effort = S' f + armature qdd."""
    if tree.floating != 0:
        linear, angular = base_coordinates(links[0].rotation, pivots[0].force)
        store3(effort, 0, e, linear)
        store3(effort, 3, e, angular)
    for i in range(1, tree.joints.shape[0]):
        along = dot6(links[i].axis, pivots[i].force)
        effort[tree.joints[i].dof, e] = along
        effort[tree.joints[i].dof + tree.joints[i].play, e] = along
    for dof in range(effort.shape[0]):
        effort[dof, e] = effort[dof, e] + dof_armature[dof, e] * qacc[dof, e]


@wp.func
def _store_bodies(tree: Skeleton, local: bool, links: Any, pivots: Any, e: int, acceleration: Any, force: Any) -> None:
    """The origin's acceleration is the spatial one plus omega x v, with the drift's gravity taken out again."""
    gravity = spatial(links[0].position, constant(links[0].position.x, tree.gravity))
    pivots[0].gain = gravity  # The sweep is over, so its gains make room for gravity in each link's frame.
    for i in range(1, tree.joints.shape[0]):
        pivots[i].gain = gravity
        if local:
            pivots[i].gain = motion_into(links[i].rotation, links[i].position, pivots[tree.joints[i].parent].gain)

    for body in range(tree.bodies.shape[0]):
        link = tree.bodies[body].link
        if link >= 0:
            rotation, position = _body_frame(tree, local, body, links)
            v = motion_into(rotation, position, links[link].velocity)
            a = motion_into(rotation, position, pivots[link].acceleration + links[link].drift + pivots[link].gain)
            f = force_into(rotation, position, pivots[link].force)
            store3(acceleration, 6 * body, e, a.linear + cross(v.angular, v.linear))
            store3(acceleration, 6 * body + 3, e, a.angular)
            store3(force, 6 * body, e, f.linear)
            store3(force, 6 * body + 3, e, f.angular)


@cache
def equation_kernel(Real: Any, num_links: int) -> wp.Kernel:
    """The kernel for one scalar and one size of scratch."""
    scratch, num_dofs = scratch_types(Real), 2 * num_links + 6
    words, carve = scratch.words(num_links, num_dofs), scratch.carve

    def equation_of_motion(
        tree: Skeleton,
        forward: bool,
        local: bool,
        loaded: bool,
        report: bool,
        link_inertia: wp.array2d[Any],
        dof_armature: wp.array2d[Any],
        qpos: wp.array2d[Any],
        qvel: wp.array2d[Any],
        wrench: wp.array2d[Any],
        qacc: wp.array2d[Any],
        effort: wp.array2d[Any],
        body_acceleration: wp.array2d[Any],
        body_force: wp.array2d[Any],
    ) -> None:
        e = wp.tid()
        memory = wp.empty(words, dtype=float)
        links, pivots, dofs, _end = carve(memory.ptr, num_links, num_dofs)

        if local:
            move_and_weigh_locally(tree.joints, tree.gravity, link_inertia, qpos, qvel, e, links)
        else:
            move_links(tree.joints, 0, tree.gravity, qpos, qvel, e, links)
            weigh_links(tree.joints.shape[0], link_inertia, e, links)
        if loaded:
            _apply_wrenches(tree, local, wrench, e, links)

        if forward:
            _solve_accelerations(tree, local, links, dof_armature, effort, e, dofs, pivots, qacc)
        else:
            _accelerate_links(tree, local, links, qacc, e, pivots)
        if report or not forward:
            _transmit_forces(tree, local, links, pivots)
        if not forward:
            _store_efforts(tree, links, pivots, dof_armature, qacc, e, effort)
        if report:
            _store_bodies(tree, local, links, pivots, e, body_acceleration, body_force)

    return kernel(equation_of_motion)
