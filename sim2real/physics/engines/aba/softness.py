"""How soft a constraint is, and what a contact takes from its two geoms."""

from typing import Any

import mujoco
import numpy as np
import warp as wp

from sim2real.dynamics.tree import pack
from sim2real.spatial.scalar import add, clamp, div, less, mul, power, select, splat, sub  # noqa: F401


@wp.struct
class Softness:
    """MuJoCo's `solref` and `solimp`: aref = -damping v - stiffness d r, with the impedance d rising with depth."""

    damping: float  # [1/s]
    stiffness: float  # [1/s^2]
    d_min: float
    d_max: float
    inverse_width: float  # [1/m or 1/rad]
    midpoint: float
    power: float


def softness(solref: np.ndarray, solimp: np.ndarray, dt: float) -> Any:
    d_min, d_max, midpoint = np.clip(solimp[[0, 1, 3]], mujoco.mjMINIMP, mujoco.mjMAXIMP)
    if solref[0] > 0:
        time_constant = max(solref[0], 2 * dt)
        damping, stiffness = 2 / (d_max * time_constant), 1 / (d_max * time_constant * solref[1]) ** 2
    else:
        damping, stiffness = -solref[1] / d_max, -solref[0] / d_max**2
    if solimp[2] <= mujoco.mjMINVAL:
        d_min = d_max = (d_min + d_max) / 2
    return pack(
        Softness,
        damping=damping,
        stiffness=stiffness,
        d_min=d_min,
        d_max=d_max,
        inverse_width=1 / max(solimp[2], 1e-9),
        midpoint=midpoint,
        power=max(solimp[4], 1.0),
    )


def contact_parameters(model: mujoco.MjModel, geom: int, other: int) -> dict[str, Any]:
    """MuJoCo's rule for a pair: the higher priority decides; equals mix softness and take the larger friction."""
    pair = np.array([geom, other])
    counts = model.geom_priority[pair] == model.geom_priority[pair].max()
    deciding = pair[counts]
    solrefs = model.geom_solref[deciding]
    solref = solrefs.mean(0) if (solrefs[:, 0] > 0).all() else solrefs.min(0)
    return {
        "margin": model.geom_margin[pair].sum(),
        "frictions": int(model.geom_condim[deciding].max()) - 1,
        "spin": max(model.geom_friction[deciding, 1].max(), mujoco.mjMINMU),
        "roll": max(model.geom_friction[deciding, 2].max(), mujoco.mjMINMU),
        "own_friction": float(counts[0]),
        "other_friction": float(counts[1]),
        "softness": softness(solref, model.geom_solimp[deciding].mean(0), model.opt.timestep),
    }


@wp.func
def _raised(base: Any, exponent: float) -> Any:
    if exponent == 2.0:
        return base * base
    return power(base, splat(base, exponent))


@wp.func
def _impedance(soft: Softness, depth: Any) -> Any:
    """MuJoCo's sigmoid from d_min to d_max: two power curves that meet at the midpoint."""
    x = clamp(depth * soft.inverse_width, 0.0, 1.0)
    upper = less(splat(x, soft.midpoint), x)
    span = select(upper, 1.0 - soft.midpoint, soft.midpoint)
    ratio = select(upper, 1.0 - x, x) / span
    curve = _raised(ratio, soft.power)
    return soft.d_min + select(upper, 1.0 - curve * span, curve * span) * (soft.d_max - soft.d_min)


@wp.func
def pressed(soft: Softness, depth: Any, mass: Any) -> tuple[Any, Any]:
    """A row's weight, and its `aref` at rest, when it is violated by `depth` and moves `mass`."""
    d = _impedance(soft, depth)
    return mass * d / (1.0 - d), d * depth * soft.stiffness


@wp.func
def edge_weight(weight: Any, mu: Any, impratio: float) -> Any:
    """Of each edge of a friction pyramid, from that of its normal alone."""
    return weight * (impratio / ((1.0 + mu * mu) * 2.0 * mu * mu))


@wp.func
def reduced_mass(a: Any, b: Any) -> Any:
    """What a force between two masses meets. A mass of 0 stands for one that cannot move."""
    return select(a * b, a * b / (a + b), a + b)
