"""The `mujoco_warp` engine: MuJoCo Warp, one world per environment. It is meant for a GPU."""

import copy
import dataclasses
from collections.abc import Sequence
from functools import partial

import mujoco
import warp as wp

from sim2real.compute.batch import Batch, Launch, Stage, Whole, kernel
from sim2real.errors import InputError
from sim2real.physics.engines.mujoco.exchange import INPUTS, OUTPUTS, PARAMETERS, STEP_PARAMETERS, Exchange
from sim2real.physics.engines.mujoco_warp.ground import RaisedFloor, contact_room, has_rough_floor
from sim2real.physics.engines.protocol import Arrays

MAX_CONTACTS = 48  # in each environment, by default
DERIVED = ("body_subtreemass", "body_invweight0", "dof_invweight0", "tendon_invweight0")


def max_rows(model: mujoco.MjModel, max_contacts: int) -> int:
    """Room for every friction row, limit and equality at once, beside the contacts' pyramids."""
    edges = max(1, 2 * (max([*model.geom_condim, *model.pair_dim], default=1) - 1))
    rows = model.nv + int(model.jnt_limited.sum()) + 2 * model.ntendon + 6 * model.neq + edges * max_contacts
    return int(-(-rows // 16) * 16)


@kernel
def _note_failures(
    worlds: wp.array[int],
    diverged: int,
    inexact: int,
    full: int,
    overflow: wp.array[int],
    qvel: wp.array2d[float],
    unsolved: wp.array[float],
    dropped: wp.array[float],
) -> None:
    """`diverged`, `inexact` and `full` are masks of the flags in `overflow`, which stay set until they are cleared."""
    e = wp.tid()
    w = worlds[e]
    if w < 0:
        return
    if (overflow[w] & diverged) != 0:
        for i in range(qvel.shape[0]):
            qvel[i, e] = wp.nan
    elif (overflow[w] & inexact) != 0:
        unsolved[e] = unsolved[e] + 1.0
        dropped[e] = dropped[e] + float((overflow[w] & full) != 0)
    overflow[w] = 0


@kernel
def _note_fresh(worlds: wp.array[int], fresh: wp.array[float], any_fresh: wp.array[int]) -> None:
    e = wp.tid()
    if worlds[e] >= 0 and fresh[e] != 0.0:
        any_fresh[0] = 1


def _floats(values: wp.array) -> wp.array:
    """The same memory as plain floats, (num_envs, size)."""
    size = values.shape[1] * wp.types.type_size(values.dtype)
    return wp.array(ptr=values.ptr or 0, dtype=float, shape=(values.shape[0], size), device=values.device)


class MujocoWarpEngine:
    """A step is kernels alone, so a whole control tick is one graph. `model` comes from `with_sensors`."""

    def __init__(self, batch: Batch, model: mujoco.MjModel, arrays: Arrays, max_contacts: int = MAX_CONTACTS) -> None:
        import mujoco_warp as mjw  # It takes seconds, and most runs have no use for it.

        model = copy.copy(model)
        model.dof_frictionloss[:] = 1.0  # Only to reserve each joint's row: every step sets the values.
        room = contact_room(model, max_contacts)
        floor = RaisedFloor(batch, model) if has_rough_floor(model) else None
        per_world = dict.fromkeys(PARAMETERS + STEP_PARAMETERS + DERIVED, batch.num_envs)
        with wp.ScopedDevice(batch.device):
            try:
                m = mjw.put_model(model, per_world)
            except (NotImplementedError, ValueError) as error:
                cause = str(error).rstrip(".")
                raise InputError(f"MuJoCo Warp refuses the model: {cause}. Use physics=mujoco device=cpu.") from None
            m.callback.contactfilter = floor
            m.opt.warn_overflow = 0  # It is counted instead.
            m.opt.graph_conditional = batch.device.is_cpu or wp.is_conditional_graph_supported()
            d = mjw.make_data(model, batch.num_envs, nconmax=room, njmax=max_rows(model, max_contacts))
            flags = m.opt.disableflags | mjw.DisableBit.SENSOR
            unsensed = dataclasses.replace(m, opt=dataclasses.replace(m.opt, disableflags=flags))
            groups = mjw.SetConstGroup.FIXED | mjw.SetConstGroup.INERT0
            self._set_const = partial(mjw.set_const, m, d, groups, restore=False)
            self._steps = {True: partial(mjw.step, m, d), False: partial(mjw.step, unsensed, d)}
            for call in (self._set_const, *self._steps.values()):
                call()  # Compiles, which is not allowed during a capture.
            d.overflow.zero_()

        theirs = {name: _floats(getattr(m, name)) for name in (*PARAMETERS, *STEP_PARAMETERS, "dof_invweight0")}
        theirs |= {name: _floats(getattr(d, name)) for name in INPUTS + OUTPUTS}
        theirs["geom_friction"] = theirs["geom_friction"][:, ::3]
        self._exchange = Exchange(batch, model, arrays, theirs)
        self.model, self.data, self.send = unsensed, d, self._exchange.before  # for solving without stepping
        # A line search that is cut short only costs the solver another iteration.
        flag = mjw.OverflowType
        masks = map(int, (flag.BADQACC, flag.ALL & ~flag.LS_ITERATIONS, flag.BROADPHASE | flag.NARROWPHASE | flag.NEFC))
        counts = [arrays.unsolved, arrays.dropped]
        self._failures = Launch(_note_failures, [batch.ids, *masks, d.overflow, arrays.qvel, *counts])
        self._any_fresh = batch.shared([0], int)
        self._note_fresh = Launch(_note_fresh, [batch.ids, arrays.fresh, self._any_fresh])

    def step(self, report: bool) -> Sequence[Stage]:
        copies = self._exchange
        return [*copies.before, Whole(self._steps[report]), *copies.after, self._failures, *(copies.report * report)]

    def refresh(self) -> Sequence[Stage]:
        """MuJoCo Warp derives the constants of all worlds or none. Those that are not fresh get the values they had.

        The CPU skips that if none is fresh. CUDA cannot: a graph's branch may not allocate, as `set_const` does.
        """
        if self._any_fresh.device.is_cuda:
            return [*self._exchange.refresh, Whole(self._set_const)]
        return [*self._exchange.refresh, self._note_fresh, Whole(self._set_const_if_fresh)]

    def _set_const_if_fresh(self) -> None:
        wp.capture_if(self._any_fresh, self._set_const)
        self._any_fresh.zero_()
