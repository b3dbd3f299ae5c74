"""The `mujoco` engine: plain MuJoCo, one simulation per environment. It is the reference."""

from collections.abc import Sequence
from functools import partial

import mujoco
import mujoco.batch
import numpy as np
import warp as wp

from sim2real.compute.batch import Batch, Launch, Stage, kernel
from sim2real.physics.engines.mujoco.exchange import INPUTS, OUTPUTS, PARAMETERS, STEP_PARAMETERS, Exchange
from sim2real.physics.engines.protocol import Arrays

Warn = mujoco.mjtWarning
BAD_QPOS, BAD_QVEL, BAD_QACC = Warn.mjWARN_BADQPOS.value, Warn.mjWARN_BADQVEL.value, Warn.mjWARN_BADQACC.value
CONTACTS_FULL, ROWS_FULL = Warn.mjWARN_CONTACTFULL.value, Warn.mjWARN_CNSTRFULL.value


@kernel
def _note_failures(
    worlds: wp.array[int],
    max_iterations: int,
    iterations: wp.array2d[int],
    warnings: wp.array2d[int],
    qvel: wp.array2d[float],
    unsolved: wp.array[float],
    dropped: wp.array[float],
) -> None:
    """MuJoCo restarts a simulation that diverged; the protocol has the environment do that, and count it."""
    e = wp.tid()
    w = worlds[e]
    if w < 0:
        return
    if warnings[w, BAD_QPOS] + warnings[w, BAD_QVEL] + warnings[w, BAD_QACC] > 0:
        for i in range(qvel.shape[0]):
            qvel[i, e] = wp.nan
    full = warnings[w, CONTACTS_FULL] + warnings[w, ROWS_FULL] > 0
    dropped[e] = dropped[e] + float(full)
    if iterations[w, 0] >= max_iterations or full:
        unsolved[e] = unsolved[e] + 1.0
    for kind in range(warnings.shape[1]):
        warnings[w, kind] = 0


def _aliased(values: np.ndarray) -> wp.array:
    """The same memory as a Warp array, (num_envs, size)."""
    flat = values.reshape(len(values), -1, copy=False)
    dtype = wp.dtype_from_numpy(flat.dtype)
    return wp.array(ptr=flat.ctypes.data, dtype=dtype, shape=flat.shape, strides=flat.strides, device="cpu")


class MujocoEngine:
    """Kernels copy the arrays into `mujoco.batch`'s own memory and back. `model` comes from `with_sensors`."""

    def __init__(self, batch: Batch, model: mujoco.MjModel, arrays: Arrays) -> None:
        self._fresh = arrays.fresh
        self._simulations = sims = mujoco.batch.Batch(model, batch.num_envs, batch.threads)
        values = {name: sims.expand(name) for name in (*PARAMETERS, *STEP_PARAMETERS, "dof_invweight0")}
        values |= {name: sims.bind(name) for name in INPUTS + OUTPUTS}
        values["geom_friction"] = values["geom_friction"][..., 0]
        self._flags, self._usual_flags = sims.expand("opt.disableflags"), model.opt.disableflags
        sims.set_const()

        self._exchange = Exchange(batch, model, arrays, {name: _aliased(array) for name, array in values.items()})
        warnings = sims.warning.reshape(batch.num_envs, Warn.mjNWARNING.value, -1)[..., -1]
        solver = [model.opt.iterations, _aliased(sims.bind("solver_niter")), _aliased(warnings)]
        self._failures = Launch(_note_failures, [batch.ids, *solver, arrays.qvel, arrays.unsolved, arrays.dropped])

    def step(self, report: bool) -> Sequence[Stage]:
        copies = self._exchange
        return [*copies.before, partial(self._step, report), *copies.after, self._failures, *(copies.report * report)]

    def refresh(self) -> Sequence[Stage]:
        return [*self._exchange.refresh, self._set_const]

    def _step(self, sensors: bool) -> None:
        self._flags[:] = self._usual_flags | (0 if sensors else mujoco.mjtDisableBit.mjDSBL_SENSOR.value)
        self._simulations.step()

    def _set_const(self) -> None:
        self._simulations.set_const(np.flatnonzero(self._fresh.numpy()))
