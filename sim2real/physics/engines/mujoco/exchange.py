"""What the two MuJoCo engines share: the model's sensors, and the kernels between their arrays and `Arrays`.

MuJoCo's arrays have the world first, and as many worlds as there are environments. A kernel's `w` is the world of its
environment `e`, or -1 in the padding.
"""

from collections.abc import Mapping
from functools import cache
from itertools import product
from typing import Any

import mujoco
import numpy as np
import warp as wp

from sim2real.compute.batch import Batch, Field, Launch, kernel
from sim2real.physics.engines.protocol import Arrays

Object, Sensor = mujoco.mjtObj, mujoco.mjtSensor
FOUND, FORCE = 1, 2  # Bits of a contact sensor's data.
NET_FORCE = 3  # The contact sensor's reduction that sums in the world's frame.

PARAMETERS = ("body_mass", "body_ipos", "body_inertia", "dof_armature", "jnt_range", "geom_friction")
STEP_PARAMETERS = ("dof_frictionloss", "dof_damping")
INPUTS = ("qpos", "qvel", "qfrc_applied", "qacc_warmstart")
OUTPUTS = ("qacc", "qfrc_bias", "qfrc_constraint", "site_xpos", "sensordata")


def with_sensors(spec: mujoco.MjSpec, model: mujoco.MjModel, base_body: int) -> mujoco.MjModel:
    """Compile `spec` with what the outputs need: site velocities, each body's ground force, and self-contacts.

    `model` is `spec` as it compiles now, and `base_body` the robot's trunk in it. The ground is the world and the
    scenery that is fixed to it. What can move, such as a ball, is not.
    """
    spec = spec.copy()
    for sensor in spec.sensors:
        spec.delete(sensor)
    for k, element in enumerate([*spec.sites, *spec.bodies]):
        element.name = element.name or f"unnamed_{k}"
    for site in spec.sites:
        spec.add_sensor(type=Sensor.mjSENS_FRAMELINVEL, objtype=Object.mjOBJ_SITE, objname=site.name)
    root = spec.bodies[base_body].name
    fixed = np.flatnonzero((model.body_dofnum[model.body_weldid] == 0) & (model.body_rootid != base_body))
    for ground, body in product([spec.bodies[k].name for k in fixed], spec.bodies[1:]):
        pair = {"objtype": Object.mjOBJ_BODY, "objname": ground, "reftype": Object.mjOBJ_BODY, "refname": body.name}
        spec.add_sensor(type=Sensor.mjSENS_CONTACT, intprm=(FORCE, NET_FORCE, 1), **pair)
    pair = {"objtype": Object.mjOBJ_XBODY, "objname": root, "reftype": Object.mjOBJ_XBODY, "refname": root}
    spec.add_sensor(type=Sensor.mjSENS_CONTACT, intprm=(FOUND, 0, 1), **pair)
    return spec.compile()


@cache
def _kernels(Real: Any) -> tuple[wp.Kernel, ...]:
    """For MuJoCo arrays of `Real`."""

    def send(worlds: wp.array[int], ours: wp.array2d[float], theirs: wp.array2d[Real]) -> None:
        e = wp.tid()
        w = worlds[e]
        if w >= 0:
            for i in range(theirs.shape[1]):
                theirs[w, i] = Real(ours[i, e])

    def send_fresh(
        worlds: wp.array[int], fresh: wp.array[float], ours: wp.array2d[float], theirs: wp.array2d[Real]
    ) -> None:
        e = wp.tid()
        w = worlds[e]
        if w >= 0 and fresh[e] != 0.0:
            for i in range(theirs.shape[1]):
                theirs[w, i] = Real(ours[i, e])

    def send_held(
        worlds: wp.array[int], armature: wp.array2d[float], hold: wp.array2d[float], theirs: wp.array2d[Real]
    ) -> None:
        """A row whose force is -hold qacc is extra armature."""
        e = wp.tid()
        w = worlds[e]
        if w >= 0:
            for i in range(hold.shape[0]):
                theirs[w, i] = Real(armature[i, e]) + Real(hold[i, e])

    def receive(worlds: wp.array[int], theirs: wp.array2d[Real], ours: wp.array2d[float]) -> None:
        e = wp.tid()
        w = worlds[e]
        if w >= 0:
            for i in range(ours.shape[0]):
                ours[i, e] = float(theirs[w, i])

    def receive_external(
        worlds: wp.array[int],
        softness: wp.array[wp.vec2],
        budget: wp.array2d[float],
        speed_before: wp.array2d[float],
        dof_invweight0: wp.array2d[Real],
        qacc: wp.array2d[Real],
        qfrc_constraint: wp.array2d[Real],
        qfrc_bias: wp.array2d[Real],
        external: wp.array2d[float],
    ) -> None:
        """constraints - dry friction - bias. The friction row's force follows from its law and the acceleration."""
        e = wp.tid()
        w = worlds[e]
        if w >= 0:
            for i in range(external.shape[0]):
                weight = Real(softness[i].x) / dof_invweight0[w, i]
                wanted = weight * (-Real(softness[i].y) * Real(speed_before[i, e]) - qacc[w, i])
                friction = wp.clamp(wanted, -Real(budget[i, e]), Real(budget[i, e]))
                external[i, e] = float(qfrc_constraint[w, i] - friction - qfrc_bias[w, i])

    def receive_contacts(
        worlds: wp.array[int],
        first: int,
        sensordata: wp.array2d[Real],
        touch: wp.array2d[float],
        self_contacts: wp.array[float],
    ) -> None:
        """From `first` on, the sensors give each piece of ground's force on each body but the world; then a count."""
        e = wp.tid()
        w = worlds[e]
        if w >= 0:
            last = sensordata.shape[1] - 1
            for body in range(1, touch.shape[0]):
                upward = float(0.0)
                for z in range(first + 3 * body - 1, last, 3 * (touch.shape[0] - 1)):
                    upward += wp.abs(float(sensordata[w, z]))
                touch[body, e] = upward
            self_contacts[e] = float(sensordata[w, last])

    sending = kernel(send), kernel(send_fresh), kernel(send_held)
    return *sending, kernel(receive), kernel(receive_external), kernel(receive_contacts)


@kernel
def _forget(fresh: wp.array[float], warm_start: wp.array2d[float]) -> None:
    i, e = wp.tid()
    if fresh[e] != 0.0:
        warm_start[i, e] = 0.0


def _friction_softness(model: mujoco.MjModel) -> np.ndarray:
    """Of each friction row: its weight times `dof_invweight0`, and its damping [1/s]."""
    d_min, d_max = np.clip(model.dof_solimp[:, :2].T, mujoco.mjMINIMP, mujoco.mjMAXIMP)
    time_constant = np.maximum(model.dof_solref[:, 0], 2 * model.opt.timestep)
    damping = np.where(model.dof_solref[:, 0] > 0, 2 / time_constant, -model.dof_solref[:, 1]) / d_max
    return np.stack([d_min / (1 - d_min), damping], axis=1)


class Exchange:
    """The launches that copy to and from a MuJoCo engine. All state stays in fields, so checkpoints hold it.

    Args:
        theirs: By MuJoCo's name, the arrays listed above and `dof_invweight0`, each (num_envs, size). Of
            `geom_friction`, only the sliding coefficients.

    Attributes:
        refresh: Before the engine derives its constants.
        before, after: Around its step.
        report: After a step in which the sensors ran.
    """

    def __init__(self, batch: Batch, model: mujoco.MjModel, arrays: Arrays, theirs: Mapping[str, wp.array]) -> None:
        send, send_fresh, send_held, receive, receive_external, receive_contacts = _kernels(theirs["qpos"].dtype)
        a, worlds = arrays, batch.ids
        warm_start = batch.field("mujoco/qacc", np.zeros(model.nv))

        def received(**fields: Field) -> list[Launch]:
            return [Launch(receive, [worlds, theirs[name], field]) for name, field in fields.items()]

        self.refresh = [Launch(send_fresh, [worlds, a.fresh, getattr(a, name), theirs[name]]) for name in PARAMETERS]
        self.refresh.append(Launch(_forget, [a.fresh, warm_start], model.nv))

        inputs = zip(
            INPUTS + STEP_PARAMETERS, (a.qpos, a.qvel, a.effort, warm_start, a.friction, a.damping), strict=True
        )
        self.before = [Launch(send, [worlds, field, theirs[name]]) for name, field in inputs]

        if a.hold.shape[0]:  # The constants are derived without it.
            self.refresh.append(Launch(send, [worlds, a.dof_armature, theirs["dof_armature"]]))
            self.before.append(Launch(send_held, [worlds, a.dof_armature, a.hold, theirs["dof_armature"]]))

        softness = batch.shared(_friction_softness(model), wp.vec2)
        solution = [theirs[name] for name in ("dof_invweight0", "qacc", "qfrc_constraint", "qfrc_bias")]
        self.after = [Launch(receive_external, [worlds, softness, a.friction, a.qvel, *solution, a.external])]
        self.after += received(qpos=a.qpos, qvel=a.qvel, qacc=warm_start)

        self.report = received(site_xpos=a.site_pos_w, sensordata=a.site_vel_w) if model.nsite else []
        self.report.append(
            Launch(receive_contacts, [worlds, 3 * model.nsite, theirs["sensordata"], a.touch, a.self_contacts])
        )
