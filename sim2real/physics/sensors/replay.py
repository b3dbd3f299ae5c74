"""Each environment's constraints solved again in plain MuJoCo, for what a batched engine keeps to itself."""

from collections.abc import Iterator

import mujoco
import numpy as np

from sim2real.physics.engines.mujoco.exchange import PARAMETERS
from sim2real.physics.engines.protocol import Arrays


def solved_in_turn(model: mujoco.MjModel, data: mujoco.MjData, arrays: Arrays) -> Iterator[int]:
    """Yield each environment whose state is finite, once `model` and `data` hold it."""
    names = (*PARAMETERS, "qpos", "qvel", "effort", "friction", "damping", "hold")
    stored = {name: getattr(arrays, name).numpy() for name in names}
    for e in np.flatnonzero(np.all([np.isfinite(array).all(axis=1) for array in stored.values()], axis=0)).tolist():
        values = {name: array[e] for name, array in stored.items()}
        for name in PARAMETERS:
            target = model.geom_friction[:, 0] if name == "geom_friction" else getattr(model, name)
            target[:] = values[name].reshape(target.shape)
        mujoco.mj_setConst(model, data)
        model.dof_armature[: len(values["hold"])] += values["hold"]
        model.dof_frictionloss, model.dof_damping = values["friction"], values["damping"]
        data.qpos, data.qvel, data.qfrc_applied = values["qpos"], values["qvel"], values["effort"]
        mujoco.mj_forward(model, data)
        yield e
