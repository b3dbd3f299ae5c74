"""The `mujoco` engine: plain MuJoCo, one simulation per environment. It is the reference, and has self-collision."""

from collections.abc import Sequence

import mujoco
import mujoco.batch
import numpy as np

from sim2real.physics.engine import Arrays
from sim2real.spatial.batch import Batch, Stage

Object, Sensor, Warn = mujoco.mjtObj, mujoco.mjtSensor, mujoco.mjtWarning
DIVERGED = [Warn.mjWARN_BADQPOS.value, Warn.mjWARN_BADQVEL.value, Warn.mjWARN_BADQACC.value]
OVERFLOWED = [Warn.mjWARN_CONTACTFULL.value, Warn.mjWARN_CNSTRFULL.value]
FOUND, FORCE = 1, 2  # Bits of a contact sensor's data.
NET_FORCE = 3  # The contact sensor's reduction that sums in the world's frame.


def with_sensors(spec: mujoco.MjSpec) -> mujoco.MjModel:
    """Compile `spec` with what the outputs need: site velocities, each body's ground force, and self-contacts."""
    spec = spec.copy()
    for sensor in spec.sensors:
        spec.delete(sensor)
    for k, element in enumerate([*spec.sites, *spec.bodies]):
        element.name = element.name or f"unnamed_{k}"
    for site in spec.sites:
        spec.add_sensor(type=Sensor.mjSENS_FRAMELINVEL, objtype=Object.mjOBJ_SITE, objname=site.name)
    for body in spec.bodies[1:]:
        pair = {"objtype": Object.mjOBJ_BODY, "objname": "world", "reftype": Object.mjOBJ_BODY, "refname": body.name}
        spec.add_sensor(type=Sensor.mjSENS_CONTACT, intprm=(FORCE, NET_FORCE, 1), **pair)
    root = spec.bodies[1].name
    pair = {"objtype": Object.mjOBJ_XBODY, "objname": root, "reftype": Object.mjOBJ_XBODY, "refname": root}
    spec.add_sensor(type=Sensor.mjSENS_CONTACT, intprm=(FOUND, 0, 1), **pair)
    return spec.compile()


class MujocoEngine:
    """Copies the arrays into `mujoco.batch`, steps it, and copies them back. `model` comes from `with_sensors`."""

    def __init__(self, batch: Batch, model: mujoco.MjModel, arrays: Arrays) -> None:
        self._arrays = arrays
        self._model = model
        self.simulations = sims = mujoco.batch.Batch(model, batch.num_envs, batch.threads)
        self._parameters = [
            (sims.expand(name), getattr(arrays, name))
            for name in ("body_mass", "body_ipos", "body_inertia", "dof_armature", "jnt_range")
        ]
        self._parameters.append((sims.expand("geom_friction")[..., 0], arrays.geom_friction))
        self._inputs = [
            (sims.bind("qpos"), arrays.qpos),
            (sims.bind("qvel"), arrays.qvel),
            (sims.bind("qfrc_applied"), arrays.effort),
            (sims.expand("dof_frictionloss"), arrays.friction),
            (sims.expand("dof_damping"), arrays.damping),
        ]
        for name in ("qacc", "qfrc_bias", "qfrc_constraint", "site_xpos", "sensordata", "solver_niter"):
            sims.bind(name)
        self._warm_start = batch.field("mujoco/qacc", np.zeros(model.nv), np.float64)
        self._inputs.append((sims.bind("qacc_warmstart"), self._warm_start))
        sims.set_const()

    def step(self, report: bool) -> Sequence[Stage]:
        return [self._step, *([self._report] if report else [])]

    def refresh(self) -> Sequence[Stage]:
        return [self._refresh]

    def _refresh(self) -> None:
        ids = np.flatnonzero(self._arrays.fresh.numpy())
        for values, field in self._parameters:
            values[ids] = field.numpy()[ids].reshape(len(ids), *values.shape[1:])
        self.simulations.set_const(ids)
        self._warm_start.write(ids, 0.0)

    def _step(self) -> None:
        sims, a = self.simulations, self._arrays
        for values, field in self._inputs:
            values[:] = field.numpy()
        sims.warning[:] = 0
        sims.step()
        everyone = slice(None)
        a.external.write(everyone, sims.qfrc_constraint - sims.qfrc_bias - self._friction_force())
        a.qpos.write(everyone, sims.qpos)
        a.qvel.write(everyone, sims.qvel)
        self._warm_start.write(everyone, sims.qacc)
        # MuJoCo restarts a simulation that diverged; the protocol has the environment do that, and count it.
        counts = sims.warning.reshape(len(sims.qpos), Warn.mjNWARNING.value, -1)[..., -1]
        a.qvel.write(np.flatnonzero(counts[:, DIVERGED].any(axis=1)), np.nan)
        stalled = sims.solver_niter[:, 0] >= self._model.opt.iterations
        a.unsolved.write(everyone, a.unsolved.numpy() + (stalled | counts[:, OVERFLOWED].any(axis=1)))

    def _friction_force(self) -> np.ndarray:
        """Each joint's dry friction in the step just taken. The batch exposes no rows, but their law gives it."""
        sims, model = self.simulations, self._model
        d_min, d_max = np.clip(model.dof_solimp[:, :2].T, mujoco.mjMINIMP, mujoco.mjMAXIMP)
        time_constant = np.maximum(model.dof_solref[:, 0], 2 * model.opt.timestep)
        damping = np.where(model.dof_solref[:, 0] > 0, 2 / time_constant, -model.dof_solref[:, 1]) / d_max
        weight = d_min / (1 - d_min) / sims.expanded("dof_invweight0")
        budget = self._arrays.friction.numpy()
        return np.clip(weight * (-damping * self._arrays.qvel.numpy() - sims.qacc), -budget, budget)

    def _report(self) -> None:
        sims, a, everyone = self.simulations, self._arrays, slice(None)
        velocities, forces = np.split(sims.sensordata[:, :-1], [3 * self._model.nsite], axis=1)
        a.site_pos_w.write(everyone, sims.site_xpos.reshape(len(forces), -1))
        a.site_vel_w.write(everyone, velocities)
        a.touch.write(everyone, np.pad(np.abs(forces[:, 2::3]), ((0, 0), (1, 0))))
        a.self_contacts.write(everyone, sims.sensordata[:, -1])
