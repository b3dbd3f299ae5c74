"""The kernel of one physics step."""

from functools import cache
from typing import Any

import warp as wp

from sim2real.compute.batch import kernel
from sim2real.dynamics.base import base_spatial
from sim2real.dynamics.kinematics import load3, move_links, store3, weigh_links
from sim2real.dynamics.scratch import scratch_types
from sim2real.dynamics.tree import Joint
from sim2real.physics.engines.aba.collide import collide
from sim2real.physics.engines.aba.contacts import contact_rows, remember_slack
from sim2real.physics.engines.aba.coupling import add_joint_forces, list_chain
from sim2real.physics.engines.aba.gears import gear_rows
from sim2real.physics.engines.aba.hold import hold_rows
from sim2real.physics.engines.aba.model import Model
from sim2real.physics.engines.aba.pair_rows import pair_rows
from sim2real.physics.engines.aba.probes import Probe, report_probes, report_slots
from sim2real.physics.engines.aba.rows import LIMIT, joint_rows, row_force, row_type, smooth_type
from sim2real.physics.engines.aba.solver import children_force, solve
from sim2real.physics.engines.aba.workspace import workspace
from sim2real.spatial.algebra import constant, cross, dot, dot6, mat_times, transposed_times, velocity_at, zero3
from sim2real.spatial.scalar import add, cos, div, less, maximum, mul, natural, sin, splat, sqrt, sub  # noqa: F401
from sim2real.spatial.types import TYPES


@wp.func
def _move_trees(
    model: Model, link_inertia: Any, qpos: Any, qvel: Any, effort: Any, e: int, origins_w: Any, links: Any
) -> None:
    """Each about its own origin, which `origins_w` has at its base. A free base's effort goes into its bias."""
    for tree in range(model.bases.shape[0]):
        move_links(model.joints, natural(model.bases[tree]), model.gravity, qpos, qvel, e, links)
    weigh_links(model.joints.shape[0], link_inertia, e, links)
    for tree in range(model.bases.shape[0]):
        i = natural(model.bases[tree])
        origins_w[i] = zero3(links[i].mass)
        if model.joints[i].free != 0:
            dof = natural(model.joints[i].dof)
            origins_w[i] = load3(qpos, natural(model.joints[i].qpos), e)
            applied = base_spatial(links[i].rotation, load3(effort, dof, e), load3(effort, dof + 3, e))
            links[i].bias = links[i].bias - applied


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
    model: Model, links: Any, rows: Any, starts: wp.array[int], coupled: Any, pivots: Any, e: int, external: Any
) -> None:
    """S' (contact forces - bias), summed over the subtree, plus the forces of the joint's limit and gears."""
    for limb in range(model.limbs.shape[0] - 1, 0, -1):
        k = natural(model.limbs[limb].first)
        i = model.limbs[limb].last
        force = children_force(model.limbs, limb, pivots)
        while i >= k and model.joints[i].parent >= 0:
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
    r = int(0)
    while r < coupled.count:
        add_joint_forces(model.joints, coupled, r, row_force(rows, coupled.first + r), e, external)
        r += 1


@wp.func
def _remember_loads(model: Model, dofs: Any, e: int, load: Any) -> None:
    """The force of each link on its joint is what the joint's own forces leave of its acceleration."""
    i = int(1)
    while i < model.joints.shape[0]:
        if model.joints[i].parent >= 0:
            dof = natural(model.joints[i].dof)
            load[i, e] = dofs[dof].inertia * dofs[dof].acceleration - dofs[dof].force
        i += 1


@wp.func
def _report_sites(model: Model, origins_w: Any, links: Any, e: int, site_pos_w: Any, site_vel_w: Any) -> None:
    for s in range(model.sites.shape[0]):
        link = model.sites[s].link
        if link < 0:
            store3(site_pos_w, 3 * s, e, constant(origins_w[0].x, model.sites[s].position))
        else:
            point = links[link].position + mat_times(links[link].rotation, model.sites[s].position)
            store3(site_pos_w, 3 * s, e, origins_w[model.joints[link].base] + point)
            store3(site_vel_w, 3 * s, e, velocity_at(links[link].velocity, point))


@wp.func
def _report_touch(rows: Any, first: int, count: int, e: int, touch: Any) -> None:
    """Each edge of a pyramid has a normal component of 1, so the edges' forces sum to the normal force."""
    for body in range(touch.shape[0]):
        touch[body, e] = splat(touch[body, e], 0.0)
    for r in range(first, count):
        touch[rows[r].body, e] = touch[rows[r].body, e] + row_force(rows, r)


@wp.func
def _integrate_base(dt: float, joint: Joint, rotation: Any, acceleration: Any, e: int, qpos: Any, qvel: Any) -> None:
    """Semi-implicit Euler; the quaternion turns by exp(omega dt / 2) in the base's frame."""
    dof = natural(joint.dof)
    row = natural(joint.qpos)
    velocity = load3(qvel, dof, e) + acceleration.linear * dt
    omega = load3(qvel, dof + 3, e) + transposed_times(rotation, acceleration.angular) * dt
    store3(qvel, dof, e, velocity)
    store3(qvel, dof + 3, e, omega)
    store3(qpos, row, e, load3(qpos, row, e) + velocity * dt)

    rate = maximum(sqrt(dot(omega, omega)), 1.0e-12)
    turn_w = cos(rate * (0.5 * dt))
    turn = omega * (sin(rate * (0.5 * dt)) / rate)
    w = qpos[row + 3, e]
    v = load3(qpos, row + 4, e)
    scale = 1.0 / sqrt(w * w + dot(v, v))
    qpos[row + 3, e] = (w * turn_w - dot(v, turn)) * scale
    store3(qpos, row + 4, e, (turn * w + v * turn_w + cross(v, turn)) * scale)


@wp.func
def _integrate(model: Model, links: Any, dofs: Any, pivots: Any, e: int, qpos: Any, qvel: Any) -> None:
    for tree in range(model.bases.shape[0]):
        i = natural(model.bases[tree])
        if model.joints[i].free != 0:
            _integrate_base(model.dt, model.joints[i], links[i].rotation, pivots[i].acceleration, e, qpos, qvel)
    c = int(0)
    while c < model.coordinates.shape[0]:
        dof = natural(model.coordinates[c].dof)
        row = natural(model.coordinates[c].qpos)
        speed = qvel[dof, e] + dofs[dof].acceleration * model.dt
        qvel[dof, e] = speed
        qpos[row, e] = qpos[row, e] + speed * model.dt
        c += 1


@cache
def _layout(
    Real: Any, num_links: int, num_dofs: int, max_rows: int, num_parts: int, num_slots: int, coupled_rows: int
) -> tuple[int, ...]:
    """Where the step's own arrays begin after the passes' scratch [bytes], and the size of it all [floats]."""
    at_origins = wp.types.type_size_in_bytes(smooth_type(Real)) * num_dofs
    at_rows = at_origins + wp.types.type_size_in_bytes(TYPES[Real].Vec3) * num_links
    at_shared = at_rows + wp.types.type_size_in_bytes(row_type(Real)) * max_rows
    at_suspects = at_shared + workspace(Real, num_links, num_dofs, num_parts, num_slots, coupled_rows).size
    words = scratch_types(Real).words(num_links, num_dofs, at_suspects + 4 * (max_rows + num_links + 1))
    return at_origins, at_rows, at_shared, at_suspects, words


def stack_bytes(Real: Any, *sizes: int) -> int:
    """That the kernel of `step_kernel` with these arguments takes."""
    return 4 * _layout(Real, *sizes)[-1]


@cache
def step_kernel(
    Real: Any, num_links: int, num_dofs: int, max_rows: int, num_parts: int, num_slots: int, coupled_rows: int
) -> wp.Kernel:
    """The kernel for one scalar and one size of scratch. `max_rows` includes the coupled ones."""
    scratch, shared = scratch_types(Real), workspace(Real, num_links, num_dofs, num_parts, num_slots, coupled_rows)
    Smooth, Row, Vec3, carve = smooth_type(Real), row_type(Real), TYPES[Real].Vec3, scratch.carve
    carve_contacts, carve_coupling = shared.contacts, shared.coupling
    sizes = num_links, num_dofs, max_rows, num_parts, num_slots, coupled_rows
    at_origins, at_rows, at_shared, at_suspects, words = _layout(Real, *sizes)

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
        self_contacts: wp.array[Any],
        unsolved: wp.array[Any],
        dropped: wp.array[Any],
        sweeps: wp.array[Any],
        probe_wrench: wp.array3d[Any],
        probe_joint_force: wp.array3d[Any],
        listed: wp.array3d[Any],
    ) -> None:
        """With `probes`, or room in `listed`, it only measures forces, and writes nothing else."""
        e = natural(wp.tid())
        memory = wp.empty(words, dtype=float)
        links, pivots, dofs, rest = carve(memory.ptr, num_links, num_dofs)
        smooth = wp.array(ptr=rest, shape=(num_dofs,), dtype=Smooth)
        origins_w = wp.array(ptr=rest + wp.uint64(at_origins), shape=(num_links,), dtype=Vec3)
        rows = wp.array(ptr=rest + wp.uint64(at_rows), shape=(max_rows,), dtype=Row)
        work = carve_contacts(rest + wp.uint64(at_shared))
        coupled = carve_coupling(rest + wp.uint64(at_shared))
        suspects = wp.array(ptr=rest + wp.uint64(at_suspects), shape=(max_rows,), dtype=int)
        starts = wp.array(ptr=suspects.ptr + wp.uint64(4 * max_rows), shape=(num_links + 1,), dtype=int)

        _move_trees(model, link_inertia, qpos, qvel, effort, e, origins_w, links)
        _smooth_forces(model, qpos, qvel, effort, damping, dof_armature, e, smooth)
        starts[0] = joint_rows(model, qpos, qvel, friction, jnt_range, dof_weight, load, smooth, e, rows)
        contacts = hold_rows(model, hold, links, e, rows, starts[0])
        count = contact_rows(model, origins_w, links, geom_friction, body_weight, slack, e, rows, contacts, starts)

        used, edges, limbs, touching, within_robot = collide(
            model.parts, model.pairs, model.room, model.impratio, origins_w, links, geom_friction, body_weight, e, work
        )
        coupled.first = count
        coupled.count = used * edges + model.gears.shape[0]
        if coupled.count > 0:
            coupled.limbs = limbs | model.geared_limbs
            coupled.geared = int(model.gears.shape[0] > 0)
            coupled.length = list_chain(model.joints, model.carriers, coupled.limbs, coupled.chain)
            pair_rows(model.joints, origins_w, links, work.slots, used, edges, rows, coupled)
            gear_rows(model.gears, qpos, qvel, dof_weight, e, rows, coupled)

        failed, taken = solve(model, links, smooth, rows, starts, suspects, coupled, dofs, pivots)
        if probes.shape[0] > 0 or listed.shape[0] > 0:
            report_probes(model, probes, links, rows, starts[0], count, e, probe_wrench, probe_joint_force)
            report_slots(
                model, probes, origins_w, links, work.slots, used, edges, rows, coupled, e, probe_wrench,
                probe_joint_force, listed,
            )  # fmt: skip
            return
        overflow = less(splat(touching, float(model.room)), touching)
        dropped[e] = dropped[e] + overflow
        unsolved[e] = unsolved[e] + maximum(failed, overflow)
        sweeps[e] = splat(failed, float(taken))
        _remember_loads(model, dofs, e, load)
        remember_slack(rows, contacts, count, e, slack)

        _external_torques(model, links, rows, starts, coupled, pivots, e, external)
        if report:
            _report_sites(model, origins_w, links, e, site_pos_w, site_vel_w)
            _report_touch(rows, contacts, count, e, touch)
            self_contacts[e] = within_robot
        _integrate(model, links, dofs, pivots, e, qpos, qvel)

    return kernel(aba_step)
