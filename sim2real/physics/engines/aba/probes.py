"""The forces of named constraints, summed from the solved rows."""

from collections.abc import Sequence
from typing import Any

import mujoco
import warp as wp

from sim2real.dynamics.base import base_coordinates
from sim2real.dynamics.kinematics import store3
from sim2real.dynamics.tree import Tree, pack
from sim2real.physics.constraints import Constraint
from sim2real.physics.engines.aba.model import Model
from sim2real.physics.engines.aba.rows import FRICTION, LIMIT, row_force
from sim2real.spatial.algebra import cross, dot6, force_at, mat_times, zero3, zero6
from sim2real.spatial.scalar import add, div, mul, splat, sub  # noqa: F401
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
def _contact_probe(
    model: Model, probe: Probe, links: Any, rows: Any, on_joints: int, count: int, e: int, joint_force: Any
) -> Any:
    """Store J' force for the joints between the body and the base, and return the spatial force."""
    force = zero6(links[0].position.x)
    for r in range(on_joints, count):
        if rows[r].body == probe.tag:
            force = force + rows[r].jacobian * row_force(rows, r)
    i = int(probe.link)
    while i > 0:
        along = dot6(links[i].axis, force)
        joint_force[model.joints[i].dof, e] = along
        joint_force[model.joints[i].dof + model.joints[i].play, e] = along
        i = model.joints[i].parent
    if model.floating != 0:
        linear, angular = base_coordinates(links[0].rotation, force)
        store3(joint_force, 0, e, linear)
        store3(joint_force, 3, e, angular)
    return force


@wp.func
def report_probes(
    model: Model, probes: wp.array[Probe], links: Any, rows: Any, on_joints: int, count: int, e: int,
    wrench: Any, joint_force: Any,
) -> None:  # fmt: skip
    """A probe always writes the same dofs of its `joint_force`; the others stay zero."""
    for p in range(probes.shape[0]):
        probe = probes[p]
        force = zero6(links[0].position.x)
        if probe.tag < 0:
            force = _joint_probe(model, probe, links, rows, on_joints, e, joint_force[p])
        else:
            force = _contact_probe(model, probe, links, rows, on_joints, count, e, joint_force[p])
        frame = model.bodies[probe.body]
        origin = links[frame.link].position + mat_times(links[frame.link].rotation, frame.position)
        store3(wrench[p], 0, e, force.linear)
        store3(wrench[p], 3, e, force.angular - cross(origin, force.linear))
