"""How much memory a simulation will take, from the model's sizes alone."""

import mujoco

from sim2real.compute.devices import free_memory
from sim2real.errors import InputError
from sim2real.physics.engines.mujoco_warp.engine import max_rows
from sim2real.physics.engines.mujoco_warp.ground import contact_room

GIGABYTE = 1e9


def bytes_per_environment(engine: str, model: mujoco.MjModel, max_contacts: int) -> int:
    """An estimate of the peak, which comes with the first reset. `sim2real bench` measures it."""
    ours = 160 * model.nv + 160 * model.nbody + 16 * model.ngeom + 24 * model.nsite
    if engine == "mujoco":
        return ours + 100 * model.nv + 200 * model.nbody + 24 * model.ngeom
    if engine == "mujoco_warp":
        rows, contacts = max_rows(model, max_contacts), contact_room(model, max_contacts)
        return ours + rows * (8 * model.nv + 160) + 44 * model.nv**2 + 400 * contacts
    return ours


def check_memory(engine: str, num_envs: int, bytes_each: int, device: str) -> None:
    free = free_memory(device)
    if num_envs * bytes_each > free:
        raise InputError(
            f"num_envs={num_envs} on {engine} needs about {num_envs * bytes_each / GIGABYTE:,.1f} GB of memory, and "
            f"{device} has {free / GIGABYTE:,.1f} GB free. Use num_envs={max(free // bytes_each, 1)} or fewer."
        )
