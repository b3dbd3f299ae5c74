"""The kernel of one physics step."""

from functools import cache
from typing import Any

import warp as wp

from sim2real.compute.batch import kernel
from sim2real.dynamics.base import base_spatial
from sim2real.dynamics.kinematics import load3, move_links, store3, weigh_links
from sim2real.dynamics.scratch import scratch_types
from sim2real.physics.engines.aba.contacts import contact_rows, remember_slack
from sim2real.physics.engines.aba.hold import hold_rows
from sim2real.physics.engines.aba.model import Model
from sim2real.physics.engines.aba.probes import Probe, report_probes
from sim2real.physics.engines.aba.rows import LIMIT, joint_rows, row_force, row_type, smooth_type
from sim2real.physics.engines.aba.solver import children_force, solve
from sim2real.spatial.algebra import constant, cross, dot, dot6, mat_times, transposed_times, velocity_at, zero3
from sim2real.spatial.scalar import add, cos, div, maximum, mul, natural, sin, splat, sqrt, sub  # noqa: F401


@wp.func
def _smooth_forces(
    model: Model, qpos: Any, qvel: Any, effort: Any, damping: Any, armature: Any, e: int, smooth: Any
) -> None:
    """force = effort - damping qd - stiffness (q - rest)."""
    c = int(0)
    while c < model.coordinates.shape[0]:
        joint = model.coordinates[c]
        dof = natural(joint.dof)
        spring = (qpos[natural(joint.qpos), e] - joint.rest) * joint.stiffness
        smooth[dof].force = effort[dof, e] - damping[dof, e] * qvel[dof, e] - spring
        smooth[dof].inertia = armature[dof, e]
        c += 1


@wp.func
def _external_torques(
    model: Model, links: Any, rows: Any, starts: wp.array[int], pivots: Any, e: int, external: Any
) -> None:
    """S' (contact forces - bias), summed over the subtree, plus the joint's limit force."""
    for limb in range(model.limbs.shape[0] - 1, 0, -1):
        k = natural(model.limbs[limb].first)
        i = model.limbs[limb].last
        force = children_force(model.limbs, limb, pivots)
        while i >= k:
            force = force - links[i].bias
            r = natural(starts[i])
            while r < starts[i + 1]:
                force = force + rows[r].jacobian * row_force(rows, r)
                r += 1
            dof = natural(model.joints[i].dof)
            torque = dot6(links[i].axis, force)
            external[dof, e] = torque
            external[dof + model.joints[i].play, e] = torque
            i -= 1
        pivots[k].force = force
    r = int(0)
    while r < starts[0]:
        if rows[r].body == LIMIT:
            dof = natural(rows[r].index)
            external[dof, e] = external[dof, e] + row_force(rows, r)
        r += 1


@wp.func
def _remember_loads(model: Model, dofs: Any, e: int, load: Any) -> None:
    """The force of each link on its joint is what the joint's own forces leave of its acceleration."""
    i = int(1)
    while i < model.joints.shape[0]:
        dof = natural(model.joints[i].dof)
        load[i, e] = dofs[dof].inertia * dofs[dof].acceleration - dofs[dof].force
        i += 1


@wp.func
def _report_sites(model: Model, origin_w: Any, links: Any, e: int, site_pos_w: Any, site_vel_w: Any) -> None:
    for s in range(model.sites.shape[0]):
        link = model.sites[s].link
        if link < 0:
            store3(site_pos_w, 3 * s, e, constant(origin_w.x, model.sites[s].position))
        else:
            point = links[link].position + mat_times(links[link].rotation, model.sites[s].position)
            store3(site_pos_w, 3 * s, e, origin_w + point)
            store3(site_vel_w, 3 * s, e, velocity_at(links[link].velocity, point))


@wp.func
def _report_touch(rows: Any, first: int, count: int, e: int, touch: Any) -> None:
    """Each edge of a pyramid has a normal component of 1, so the edges' forces sum to the normal force."""
    for body in range(touch.shape[0]):
        touch[body, e] = splat(touch[body, e], 0.0)
    for r in range(first, count):
        touch[rows[r].body, e] = touch[rows[r].body, e] + row_force(rows, r)


@wp.func
def _integrate_base(dt: float, rotation: Any, acceleration: Any, e: int, qpos: Any, qvel: Any) -> None:
    """Semi-implicit Euler; the quaternion turns by exp(omega dt / 2) in the base's frame."""
    velocity = load3(qvel, 0, e) + acceleration.linear * dt
    omega = load3(qvel, 3, e) + transposed_times(rotation, acceleration.angular) * dt
    store3(qvel, 0, e, velocity)
    store3(qvel, 3, e, omega)
    store3(qpos, 0, e, load3(qpos, 0, e) + velocity * dt)

    rate = maximum(sqrt(dot(omega, omega)), 1.0e-12)
    turn_w = cos(rate * (0.5 * dt))
    turn = omega * (sin(rate * (0.5 * dt)) / rate)
    w = qpos[3, e]
    v = load3(qpos, 4, e)
    scale = 1.0 / sqrt(w * w + dot(v, v))
    qpos[3, e] = (w * turn_w - dot(v, turn)) * scale
    store3(qpos, 4, e, (turn * w + v * turn_w + cross(v, turn)) * scale)


@wp.func
def _integrate_joints(model: Model, dofs: Any, e: int, qpos: Any, qvel: Any) -> None:
    c = int(0)
    while c < model.coordinates.shape[0]:
        dof = natural(model.coordinates[c].dof)
        row = natural(model.coordinates[c].qpos)
        speed = qvel[dof, e] + dofs[dof].acceleration * model.dt
        qvel[dof, e] = speed
        qpos[row, e] = qpos[row, e] + speed * model.dt
        c += 1


@cache
def step_kernel(Real: Any, num_links: int, num_dofs: int, max_rows: int) -> wp.Kernel:
    """The kernel for one scalar and one size of scratch."""
    scratch = scratch_types(Real)
    Smooth, Row, carve = smooth_type(Real), row_type(Real), scratch.carve
    smooth_bytes = wp.types.type_size_in_bytes(Smooth) * num_dofs
    row_bytes = wp.types.type_size_in_bytes(Row) * max_rows
    words = scratch.words(num_links, num_dofs, smooth_bytes + row_bytes + 4 * (max_rows + num_links + 1))

    def aba_step(
        model: Model,
        link_inertia: wp.array2d[Any],
        dof_weight: wp.array2d[Any],
        body_weight: wp.array2d[Any],
        dof_armature: wp.array2d[Any],
        jnt_range: wp.array2d[Any],
        geom_friction: wp.array2d[Any],
        effort: wp.array2d[Any],
        friction: wp.array2d[Any],
        damping: wp.array2d[Any],
        hold: wp.array2d[Any],
        report: bool,
        probes: wp.array[Probe],
        qpos: wp.array2d[Any],
        qvel: wp.array2d[Any],
        load: wp.array2d[Any],
        slack: wp.array2d[Any],
        external: wp.array2d[Any],
        site_pos_w: wp.array2d[Any],
        site_vel_w: wp.array2d[Any],
        touch: wp.array2d[Any],
        unsolved: wp.array[Any],
        sweeps: wp.array[Any],
        probe_wrench: wp.array3d[Any],
        probe_joint_force: wp.array3d[Any],
    ) -> None:
        """With `probes`, it only measures their forces, and writes nothing else."""
        e = natural(wp.tid())
        memory = wp.empty(words, dtype=float)
        links, pivots, dofs, rest = carve(memory.ptr, num_links, num_dofs)
        smooth = wp.array(ptr=rest, shape=(num_dofs,), dtype=Smooth)
        rows = wp.array(ptr=rest + wp.uint64(smooth_bytes), shape=(max_rows,), dtype=Row)
        suspects = wp.array(ptr=rest + wp.uint64(smooth_bytes + row_bytes), shape=(max_rows,), dtype=int)
        starts = wp.array(ptr=suspects.ptr + wp.uint64(4 * max_rows), shape=(num_links + 1,), dtype=int)
        origin_w = zero3(unsolved[e])
        if model.floating != 0:
            origin_w = load3(qpos, 0, e)

        move_links(model.joints, model.floating, model.gravity, qpos, qvel, e, links)
        weigh_links(model.joints.shape[0], link_inertia, e, links)
        _smooth_forces(model, qpos, qvel, effort, damping, dof_armature, e, smooth)
        if model.floating != 0:
            links[0].bias = links[0].bias - base_spatial(links[0].rotation, load3(effort, 0, e), load3(effort, 3, e))
        starts[0] = joint_rows(model, qpos, qvel, friction, jnt_range, dof_weight, load, smooth, e, rows)
        contacts = hold_rows(model, hold, links, e, rows, starts[0])
        count = contact_rows(model, origin_w, links, geom_friction, body_weight, slack, e, rows, contacts, starts)

        failed, taken = solve(model, links, smooth, rows, starts, suspects, dofs, pivots)
        if probes.shape[0] > 0:
            report_probes(model, probes, links, rows, starts[0], count, e, probe_wrench, probe_joint_force)
            return
        unsolved[e] = unsolved[e] + failed
        sweeps[e] = splat(failed, float(taken))
        _remember_loads(model, dofs, e, load)
        remember_slack(rows, contacts, count, e, slack)

        _external_torques(model, links, rows, starts, pivots, e, external)
        if report:
            _report_sites(model, origin_w, links, e, site_pos_w, site_vel_w)
            _report_touch(rows, contacts, count, e, touch)
        if model.floating != 0:
            _integrate_base(model.dt, links[0].rotation, pivots[0].acceleration, e, qpos, qvel)
        _integrate_joints(model, dofs, e, qpos, qvel)

    return kernel(aba_step)
