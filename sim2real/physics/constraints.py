"""Named constraints of a plain MuJoCo simulation as force sensors, and handing their forces to other bodies.

A reading is of the state at which MuJoCo last solved its constraints: after `mj_step` that is the state before the
step, so call `mj_forward` first for the current one. Dense and sparse Jacobians give the same results.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

import mujoco
import numpy as np
import numpy.typing as npt

from sim2real.errors import InputError, unknown

Kind = Literal["equality", "limit", "friction", "contact"]
Object, Row, Equality, Joint = mujoco.mjtObj, mujoco.mjtConstraint, mujoco.mjtEq, mujoco.mjtJoint

# For each kind, what a name may stand for, and the type of that object's rows.
ROW_TYPES = {
    "equality": {Object.mjOBJ_EQUALITY: [Row.mjCNSTR_EQUALITY]},
    "limit": {Object.mjOBJ_JOINT: [Row.mjCNSTR_LIMIT_JOINT], Object.mjOBJ_TENDON: [Row.mjCNSTR_LIMIT_TENDON]},
    "friction": {Object.mjOBJ_JOINT: [Row.mjCNSTR_FRICTION_DOF], Object.mjOBJ_TENDON: [Row.mjCNSTR_FRICTION_TENDON]},
    "contact": {
        Object.mjOBJ_BODY: [
            Row.mjCNSTR_CONTACT_FRICTIONLESS,
            Row.mjCNSTR_CONTACT_PYRAMIDAL,
            Row.mjCNSTR_CONTACT_ELLIPTIC,
        ]
    },
}


@dataclass(frozen=True)
class Wrench:
    """A force [N] at `point` [m] and a moment [N m], all in the world's frame."""

    force: np.ndarray
    moment: np.ndarray
    point: np.ndarray

    def about(self, point: npt.ArrayLike) -> "Wrench":
        """The same load, described at another point: the moment gains the lever arm."""
        point = np.array(point, float)
        return Wrench(self.force, self.moment + np.cross(self.point - point, self.force), point)


def constraint_names(model: mujoco.MjModel, kind: str) -> dict[str, tuple[mujoco.mjtObj, int]]:
    """The names that have a constraint of `kind`, with the objects that they stand for."""
    if kind not in ROW_TYPES:
        raise unknown("kind of constraint", kind, ROW_TYPES)
    eligible = {
        Object.mjOBJ_EQUALITY: np.ones(model.neq),
        Object.mjOBJ_JOINT: model.jnt_limited if kind == "limit" else model.jnt_type != Joint.mjJNT_FREE.value,
        Object.mjOBJ_TENDON: model.tendon_limited if kind == "limit" else np.ones(model.ntendon),
        Object.mjOBJ_BODY: model.body_weldid,
    }
    found: dict[str, tuple[mujoco.mjtObj, int]] = {}
    for what in ROW_TYPES[kind]:
        for index in np.flatnonzero(eligible[what]).tolist():
            if name := mujoco.mj_id2name(model, what, index):
                found.setdefault(name, (what, index))
    return found


class Constraint:
    """An equality; a joint's or tendon's limit or dry friction; or all the contacts of a moving body.

    Attributes:
        body: What `wrench` acts on: the touched body, the joint's, or an equality's first. None for a tendon or flex.
        dofs: Those of the joint, if the constraint is on one or is a coupling whose first joint it is.
    """

    def __init__(self, model: mujoco.MjModel, kind: Kind, name: str) -> None:
        known = constraint_names(model, kind)
        if name not in known:
            raise unknown(kind, name, known)
        self.model, self.kind, self.name = model, kind, name
        what, self._id = known[name]
        self._types = [row.value for row in ROW_TYPES[kind][what]]
        self._joint = self._id if what == Object.mjOBJ_JOINT else None
        self.body = self._id if what == Object.mjOBJ_BODY else None
        if what == Object.mjOBJ_EQUALITY:
            if model.eq_type[self._id] == Equality.mjEQ_JOINT.value:
                self._joint = int(model.eq_obj1id[self._id])
            elif int(model.eq_type[self._id]) in (Equality.mjEQ_CONNECT.value, Equality.mjEQ_WELD.value):
                self.body = self._tied_bodies()[0]
        self.dofs: list[int] = []
        if self._joint is not None:
            self.body = int(model.jnt_bodyid[self._joint])
            self.dofs = np.flatnonzero(model.dof_jntid == self._joint).tolist()

    def rows(self, data: mujoco.MjData) -> np.ndarray:
        """Its indices in `efc_force` and the like. There are none while it is not active."""
        ids: npt.ArrayLike = [self._id]
        if self.kind == "contact":
            ids = np.flatnonzero(self._contact_signs(data))
        elif self.kind == "friction" and self.dofs:
            ids = self.dofs
        return np.flatnonzero(np.isin(data.efc_type, self._types) & np.isin(data.efc_id, ids))

    def joint_force(self, data: mujoco.MjData) -> np.ndarray:
        """J' f over its rows, (nv,): its share of `qfrc_constraint`, with the reaction on the other side."""
        return self._joint_force(data, self.rows(data))

    def wrench(self, data: mujoco.MjData) -> Wrench:
        """Its load on `body`: at an equality's or a joint's anchor, or for contacts at the body's origin."""
        if self.body is None:
            raise InputError(f"The {self.kind} '{self.name}' does not act on one body. Read its joint_force instead.")
        if self._joint is not None:
            return self._joint_wrench(data, self._joint)
        return self._contact_wrench(data) if self.kind == "contact" else self._tie_wrench(data)

    def handed_to(self, data: mujoco.MjData, site: str) -> np.ndarray:
        """The joint forces, (nv,), with which the body of `site` would bear `wrench` if that site were its point.

        Add them to `qfrc_applied`. They go through the site's Jacobian, so the lever arms are the receiver's own.
        """
        index = mujoco.mj_name2id(self.model, Object.mjOBJ_SITE, site)
        if index < 0:
            raise unknown("site", site, filter(None, (self.model.site(s).name for s in range(self.model.nsite))))
        wrench, out = self.wrench(data), np.zeros(self.model.nv)
        body = self.model.site_bodyid[index]
        mujoco.mj_applyFT(self.model, data, wrench.force, wrench.moment, data.site_xpos[index], body, out)
        return out

    def _joint_force(self, data: mujoco.MjData, rows: np.ndarray) -> np.ndarray:
        force, out = np.zeros(data.nefc), np.zeros(self.model.nv)
        force[rows] = data.efc_force[rows]
        if len(rows):
            mujoco.mj_mulJacTVec(self.model, data, out, force)
        return out

    def _joint_wrench(self, data: mujoco.MjData, joint: int) -> Wrench:
        force, kind = self.joint_force(data)[self.dofs], self.model.jnt_type[joint]
        anchor = data.xanchor[joint].copy()
        if kind == Joint.mjJNT_BALL.value:
            return Wrench(np.zeros(3), data.xmat[self.body].reshape(3, 3) @ force, anchor)
        if kind == Joint.mjJNT_SLIDE.value:
            return Wrench(data.xaxis[joint] * force, np.zeros(3), anchor)
        return Wrench(np.zeros(3), data.xaxis[joint] * force, anchor)

    def _contact_signs(self, data: mujoco.MjData) -> np.ndarray:
        """A contact's force acts on its second geom, and its opposite on the first."""
        geoms = data.contact.geom.reshape(-1, 2)
        return ((geoms >= 0) & (self.model.geom_bodyid[geoms] == self.body)) @ np.array([-1, 1])

    def _contact_wrench(self, data: mujoco.MjData) -> Wrench:
        origin, total, local = data.xpos[self.body].copy(), np.zeros((2, 3)), np.empty(6)
        signs = self._contact_signs(data)
        for c in np.flatnonzero(signs):
            mujoco.mj_contactForce(self.model, data, c, local)
            force, moment = signs[c] * local.reshape(2, 3) @ data.contact.frame[c].reshape(3, 3)
            total += force, Wrench(force, moment, data.contact.pos[c]).about(origin).moment
        return Wrench(total[0], total[1], origin)

    def _tied_bodies(self) -> list[int]:
        ends = [self.model.eq_obj1id[self._id], self.model.eq_obj2id[self._id]]
        on_sites = self.model.eq_objtype[self._id] == Object.mjOBJ_SITE.value
        return [int(self.model.site_bodyid[end] if on_sites else end) for end in ends]

    def _tie_wrench(self, data: mujoco.MjData) -> Wrench:
        """The first three rows are the force itself. A weld's others are scaled and turned: J' f gives the moment."""
        model, rows = self.model, self.rows(data)
        weld = model.eq_type[self._id] == Equality.mjEQ_WELD.value
        if model.eq_objtype[self._id] == Object.mjOBJ_SITE.value:
            anchor = data.site_xpos[model.eq_obj1id[self._id]].copy()
        else:
            offset = model.eq_data[self._id, 3:6] if weld else model.eq_data[self._id, :3]
            anchor = data.xpos[self.body] + data.xmat[self.body].reshape(3, 3) @ offset
        if not len(rows):
            return Wrench(np.zeros(3), np.zeros(3), anchor)
        moment = np.zeros(3)
        if weld:
            turning = np.empty((2, 3, model.nv))
            for jacobian, body in zip(turning, self._tied_bodies(), strict=True):
                mujoco.mj_jacBody(model, data, None, jacobian, body)
            moment = np.linalg.lstsq((turning[0] - turning[1]).T, self._joint_force(data, rows[3:]))[0]
        return Wrench(data.efc_force[rows[:3]], moment, anchor)


class Release:
    """A latch that opens for good once `condition(data)` is true, and then switches `equality` off if one is given.

    Attributes:
        time: When it opened [s], or None.
    """

    def __init__(self, condition: Callable[[mujoco.MjData], bool], equality: Constraint | None = None) -> None:
        if equality and equality.kind != "equality":
            raise InputError(f"Only an equality can be switched off, not the {equality.kind} '{equality.name}'.")
        self.time: float | None = None
        self._condition, self._equality = condition, equality

    def update(self, data: mujoco.MjData) -> bool:
        """Call before each step. Return whether the latch is open."""
        if self.time is None and self._condition(data):
            self.time = data.time
            if self._equality:
                data.eq_active[self._equality.model.equality(self._equality.name).id] = False
        return self.time is not None
