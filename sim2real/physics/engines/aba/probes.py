"""The forces of named constraints, summed from the solved rows."""

from collections.abc import Sequence
from typing import Any

import mujoco
import warp as wp

from sim2real.dynamics.base import base_coordinates
from sim2real.dynamics.kinematics import load3, store3
from sim2real.dynamics.tree import Tree, pack
from sim2real.physics.constraints import Constraint
from sim2real.physics.engines.aba.coupling import add_joint_forces, load6
from sim2real.physics.engines.aba.model import Model
from sim2real.physics.engines.aba.rows import FRICTION, LIMIT, row_force
from sim2real.spatial.algebra import cross, dot6, force_at, mat_times, select3, zero3, zero6
from sim2real.spatial.scalar import absolute, add, div, less, mul, splat, sub  # noqa: F401
from sim2real.spatial.types import spatial


@wp.struct
class Probe:
    tag: int  # the `Row.body` of its rows
    dof: int  # of a joint's rows
    link: int
    body: int  # whose origin the moment is about


def probes_for(model: mujoco.MjModel, constraints: Sequence[Constraint]) -> list[Any]:
    tree = Tree(model)
    probes = []
    for constraint in constraints:
        body = constraint.body
        assert body is not None  # The engine has neither tendons nor flexes.
        if constraint.kind == "contact":
            probes.append(pack(Probe, tag=body, link=tree.bodies[body].link, body=body))
        else:
            dof, tag = constraint.dofs[0], LIMIT if constraint.kind == "limit" else FRICTION
            probes.append(pack(Probe, tag=tag, dof=dof, link=tree.link_of(dof), body=body))
    return probes


@wp.func
def _joint_probe(model: Model, probe: Probe, links: Any, rows: Any, on_joints: int, e: int, joint_force: Any) -> Any:
    """Store the force on the joint, and return it as a spatial force on the joint's link."""
    force = splat(links[0].position.x, 0.0)
    for r in range(on_joints):
        if rows[r].body == probe.tag and rows[r].index == probe.dof:
            force = force + row_force(rows, r)
    joint_force[probe.dof, e] = force
    along = links[probe.link].rotation.z * force
    if model.joints[probe.link].slide != 0:
        return force_at(links[probe.link].position, along)
    return spatial(along, zero3(force))


@wp.func
def _add3(array: Any, row: int, e: int, value: Any) -> None:
    store3(array, row, e, load3(array, row, e) + value)


@wp.func
def _add_on_base(model: Model, base: int, links: Any, force: Any, e: int, joint_force: Any) -> None:
    if model.joints[base].free != 0:
        linear, angular = base_coordinates(links[base].rotation, force)
        _add3(joint_force, model.joints[base].dof, e, linear)
        _add3(joint_force, model.joints[base].dof + 3, e, angular)


@wp.func
def _origin(model: Model, body: int, links: Any) -> Any:
    frame = model.bodies[body]
    return links[frame.link].position + mat_times(links[frame.link].rotation, frame.position)


@wp.func
def _contact_probe(
    model: Model, probe: Probe, links: Any, rows: Any, on_joints: int, count: int, e: int, joint_force: Any
) -> Any:
    """Store J' force for the joints between the body and the base, and return the spatial force."""
    force = zero6(links[0].position.x)
    for r in range(on_joints, count):
        if rows[r].body == probe.tag:
            force = force + rows[r].jacobian * row_force(rows, r)
    for dof in range(joint_force.shape[0]):
        joint_force[dof, e] = splat(force.linear.x, 0.0)
    i = int(probe.link)
    while model.joints[i].parent >= 0:
        along = dot6(links[i].axis, force)
        joint_force[model.joints[i].dof, e] = along
        joint_force[model.joints[i].dof + model.joints[i].play, e] = along
        i = model.joints[i].parent
    _add_on_base(model, i, links, force, e, joint_force)
    return force


@wp.func
def report_probes(
    model: Model, probes: wp.array[Probe], links: Any, rows: Any, on_joints: int, count: int, e: int,
    wrench: Any, joint_force: Any,
) -> None:  # fmt: skip
    """Of the rows on one joint or link. A joint's probe writes only its own dof of `joint_force`."""
    for p in range(probes.shape[0]):
        probe = probes[p]
        force = zero6(links[0].position.x)
        if probe.tag < 0:
            force = _joint_probe(model, probe, links, rows, on_joints, e, joint_force[p])
        else:
            force = _contact_probe(model, probe, links, rows, on_joints, count, e, joint_force[p])
        store3(wrench[p], 0, e, force.linear)
        store3(wrench[p], 3, e, force.angular - cross(_origin(model, probe.body, links), force.linear))


@wp.func
def _slot_force(rows: Any, first: int, edges: int) -> Any:
    """On the slot's b, about its point."""
    force = zero6(rows[first].weight)
    for r in range(first, first + edges):
        force = force + rows[r].jacobian * row_force(rows, r)
    return force


@wp.func
def _add_slot(
    model: Model, probe: Probe, origins_w: Any, links: Any, slots: Any, k: int, edges: int, rows: Any, c: Any, e: int,
    wrench: Any, joint_force: Any,
) -> None:  # fmt: skip
    """Where the probe's body is one of the slot's two. The joints also feel the reaction on the other."""
    body = float(probe.body)
    side = less(absolute(slots[k].body_b - body), 0.5) - less(absolute(slots[k].body_a - body), 0.5)
    force = _slot_force(rows, c.first + k * edges, edges) * side
    origin = _origin(model, probe.body, links) + (origins_w[model.joints[probe.link].base] - origins_w[0])
    _add3(wrench, 0, e, force.linear)
    _add3(wrench, 3, e, force.angular + cross(slots[k].point - origin, force.linear))
    for r in range(k * edges, (k + 1) * edges):
        amount = row_force(rows, c.first + r) * absolute(side)
        add_joint_forces(model.joints, c, r, amount, e, joint_force)
        for n in range(c.length):
            i = c.chain[n]
            if model.joints[i].parent < 0:
                _add_on_base(model, i, links, load6(c.jacobian[r], model.joints[i].dof) * amount, e, joint_force)


@wp.func
def report_slots(
    model: Model, probes: wp.array[Probe], origins_w: Any, links: Any, slots: Any, used: int, edges: int, rows: Any,
    c: Any, e: int, wrench: Any, joint_force: Any, listed: Any,
) -> None:  # fmt: skip
    """After `report_probes`, add the contacts between moving bodies; and list them as `ContactSensor` does."""
    for p in range(probes.shape[0]):
        if probes[p].tag >= 0:
            for k in range(used):
                _add_slot(model, probes[p], origins_w, links, slots, k, edges, rows, c, e, wrench[p], joint_force[p])
    for k in range(listed.shape[0]):
        for column in range(listed.shape[1]):
            listed[k, column, e] = splat(origins_w[0].x, 0.0)
        if k < used:
            listed[k, 0, e] = slots[k].body_a
            listed[k, 1, e] = slots[k].body_b
            store3(listed[k], 2, e, select3(slots[k].edges, origins_w[0] + slots[k].point, wp.vec3()))
            store3(listed[k], 5, e, _slot_force(rows, c.first + k * edges, edges).linear)
