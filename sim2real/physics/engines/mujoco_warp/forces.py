"""Contact, limit and friction forces from MuJoCo Warp's own rows, without leaving its device."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import mujoco
import numpy as np
import warp as wp

from sim2real.compute.batch import Batch, Field, Launch, Stage, Whole, kernel
from sim2real.physics.constraints import ROW_TYPES, Constraint
from sim2real.physics.engines.mujoco_warp.engine import MujocoWarpEngine

LIMIT = mujoco.mjtConstraint.mjCNSTR_LIMIT_JOINT.value
FRICTION = mujoco.mjtConstraint.mjCNSTR_FRICTION_DOF.value
CONTACT_TYPES = [row.value for row in ROW_TYPES["contact"][mujoco.mjtObj.mjOBJ_BODY]]
FIRST_CONTACT, LAST_CONTACT = min(CONTACT_TYPES), max(CONTACT_TYPES)
SLIDE = mujoco.mjtJoint.mjJNT_SLIDE.value


@wp.struct
class Solution:
    """MuJoCo Warp's arrays of these names, or what their comments say."""

    body_rootid: wp.array[int]
    body_dof: wp.array[int]  # the last dof that moves each body, or -1
    dof_parentid: wp.array[int]
    dof_jntid: wp.array[int]
    geom_bodyid: wp.array[int]
    jnt_type: wp.array[int]
    jnt_qposadr: wp.array[int]
    jnt_range: wp.array2d[wp.vec2]
    qpos: wp.array2d[float]
    xpos: wp.array2d[wp.vec3]
    xanchor: wp.array2d[wp.vec3]
    xaxis: wp.array2d[wp.vec3]
    subtree_com: wp.array2d[wp.vec3]
    cdof: wp.array2d[wp.spatial_vector]
    nefc: wp.array[int]
    efc_type: wp.array2d[int]
    efc_id: wp.array2d[int]
    efc_force: wp.array2d[float]
    contact_geom: wp.array[wp.vec2i]
    contact_pos: wp.array[wp.vec3]
    contact_efc_address: wp.array2d[int]
    contact_force: wp.array[wp.spatial_vector]  # force and moment on the second geom, in the world's axes


@wp.func
def _joint_load(s: Solution, w: int, row_type: int, dof: int, origin: wp.vec3) -> tuple[float, wp.vec3, wp.vec3]:
    """The effort on `dof`, and the same as a force and a moment about `origin`."""
    joint = s.dof_jntid[dof]
    effort = float(0.0)
    for r in range(wp.min(s.nefc[w], s.efc_type.shape[1])):
        if s.efc_type[w, r] == row_type and s.efc_id[w, r] == wp.where(row_type == LIMIT, joint, dof):
            effort += s.efc_force[w, r]
    ends = s.jnt_range[w, joint]
    if row_type == LIMIT and s.qpos[w, s.jnt_qposadr[joint]] > 0.5 * (ends[0] + ends[1]):
        effort = -effort  # A limit's row points into the range.
    along = s.xaxis[w, joint] * effort
    if s.jnt_type[joint] == SLIDE:
        return effort, along, wp.cross(s.xanchor[w, joint] - origin, along)
    return effort, wp.vec3(), along


@wp.func
def _apply(
    s: Solution, w: int, body: int, point: wp.vec3, force: wp.vec3, moment: wp.vec3, e: int, out: wp.array2d[float]
) -> None:
    """out += J' wrench. MuJoCo's motion axes are about the centre of mass of the body's tree."""
    about_com = wp.spatial_vector(moment + wp.cross(point - s.subtree_com[w, s.body_rootid[body]], force), force)
    dof = s.body_dof[body]
    while dof >= 0:
        out[dof, e] += wp.dot(s.cdof[w, dof], about_com)
        dof = s.dof_parentid[dof]


@wp.func
def _contact_load(s: Solution, w: int, body: int, e: int, joint_force: wp.array2d[float]) -> tuple[wp.vec3, wp.vec3]:
    """Each contact counts at its first row."""
    total_force, total_moment = wp.vec3(), wp.vec3()
    for r in range(wp.min(s.nefc[w], s.efc_type.shape[1])):
        if s.efc_type[w, r] < FIRST_CONTACT or s.efc_type[w, r] > LAST_CONTACT:
            continue
        c = s.efc_id[w, r]
        first, second = s.geom_bodyid[s.contact_geom[c][0]], s.geom_bodyid[s.contact_geom[c][1]]
        if s.contact_efc_address[c, 0] == r and (first == body or second == body):
            force, moment = wp.spatial_top(s.contact_force[c]), wp.spatial_bottom(s.contact_force[c])
            _apply(s, w, first, s.contact_pos[c], -force, -moment, e, joint_force)
            _apply(s, w, second, s.contact_pos[c], force, moment, e, joint_force)
            sign = wp.where(second == body, 1.0, -1.0)
            total_force += force * sign
            total_moment += (moment + wp.cross(s.contact_pos[c] - s.xpos[w, body], force)) * sign
    return total_force, total_moment


@kernel
def _measure(
    worlds: wp.array[int],
    s: Solution,
    row_type: int,
    bodies: wp.array[int],
    dofs: wp.array[int],
    wrench: wp.array3d[float],
    joint_force: wp.array3d[float],
) -> None:
    p, e = wp.tid()
    w = worlds[e]
    if w < 0:
        return
    for dof in range(joint_force.shape[1]):
        joint_force[p, dof, e] = 0.0
    force, moment = wp.vec3(), wp.vec3()
    if row_type == FIRST_CONTACT:
        force, moment = _contact_load(s, w, bodies[p], e, joint_force[p])
    else:
        effort, force, moment = _joint_load(s, w, row_type, dofs[p], s.xpos[w, bodies[p]])
        joint_force[p, dofs[p], e] = effort
    for axis in range(3):
        wrench[p, axis, e] = force[axis]
        wrench[p, 3 + axis, e] = moment[axis]


def can_measure(constraint: Constraint) -> bool:
    """Whether it is a body's contacts, or the limit or friction of a hinge or slide."""
    if constraint.kind == "contact":
        return not constraint.model.nflex
    return constraint.kind != "equality" and len(constraint.dofs) == 1


def measuring_stages(
    batch: Batch, engine: MujocoWarpEngine, constraints: Sequence[Constraint], wrench: Field, joint_force: Field
) -> list[Stage]:
    """Solve at the current state, and fill the fields of a `ForceSensor` of constraints that `can_measure`."""
    import mujoco_warp as mjw

    m, d, model = engine.model, engine.data, constraints[0].model
    s: Any = Solution()
    last_dof = (model.body_dofadr + model.body_dofnum - 1)[model.body_weldid]
    s.body_dof = batch.shared(np.maximum(last_dof, -1), int)
    s.contact_force = wp.zeros(d.naconmax, dtype=wp.spatial_vector, device=batch.device)
    for source, prefix, names in (
        (m, "", ("body_rootid", "dof_parentid", "dof_jntid", "geom_bodyid", "jnt_type", "jnt_qposadr", "jnt_range")),
        (d, "", ("qpos", "xpos", "xanchor", "xaxis", "subtree_com", "cdof", "nefc")),
        (d.efc, "efc_", ("type", "id", "force")),
        (d.contact, "contact_", ("geom", "pos", "efc_address")),
    ):
        for name in names:
            setattr(s, prefix + name, getattr(source, name))

    every_contact = batch.shared(np.arange(d.naconmax), int)
    calls = [partial(mjw.forward, m, d), partial(mjw.contact_force, m, d, every_contact, True, s.contact_force)]
    calls.append(partial(d.overflow.zero_))  # The next step must see only its own failures.
    with wp.ScopedDevice(batch.device):
        for call in calls:
            call()  # Compiles, which is not allowed during a capture.
    row_type = {"contact": FIRST_CONTACT, "limit": LIMIT, "friction": FRICTION}[constraints[0].kind]
    bodies = batch.shared([constraint.body for constraint in constraints], int)
    dofs = batch.shared([dof for constraint in constraints for dof in constraint.dofs], int)
    measure = Launch(_measure, [batch.ids, s, row_type, bodies, dofs, wrench, joint_force], len(constraints))
    return [*engine.send, *map(Whole, calls), measure]
