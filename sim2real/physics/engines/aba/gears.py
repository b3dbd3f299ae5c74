"""The rows of geared joints: MuJoCo's joint equalities, follower = polynomial(leader)."""

from typing import Any

import warp as wp

from sim2real.physics.engines.aba.pairs import Gear, Shaft
from sim2real.physics.engines.aba.rows import COUPLED, UNBOUNDED, put_row
from sim2real.physics.engines.aba.softness import pressed, reduced_mass
from sim2real.spatial.algebra import sign
from sim2real.spatial.scalar import absolute, add, div, mul, splat, sub  # noqa: F401


@wp.func
def _act_on(shaft: Shaft, amount: Any, jacobian: Any) -> None:
    """In the terms of `coupling`: the backlash's entry is the link's, and the servo has an extra share."""
    if shaft.play == 0:
        jacobian[shaft.dof] = jacobian[shaft.dof] + amount
    elif shaft.dof == shaft.first:
        jacobian[shaft.dof + 1] = jacobian[shaft.dof + 1] + amount
    else:
        jacobian[shaft.first] = jacobian[shaft.first] + amount
        jacobian[shaft.dof] = jacobian[shaft.dof] - amount


@wp.func
def gear_rows(gears: wp.array[Gear], qpos: Any, qvel: Any, dof_weight: Any, e: int, rows: Any, c: Any) -> None:
    """They are the last of the coupled rows."""
    for g in range(gears.shape[0]):
        gear = gears[g]
        r = c.count - gears.shape[0] + g
        zero = splat(qpos[0, e], 0.0)
        jacobian = c.jacobian[r]
        for dof in range(qvel.shape[0]):
            jacobian[dof] = zero
        _act_on(gear.follower, splat(zero, 1.0), jacobian)
        offset = qpos[gear.follower.qpos, e] - (gear.follower.reference + gear.terms[0])
        speed = qvel[gear.follower.dof, e]
        mass = dof_weight[gear.follower.dof, e]
        if gear.leader.link >= 0:
            x = qpos[gear.leader.qpos, e] - gear.leader.reference
            t = gear.terms
            ratio = ((x * (4.0 * t[4]) + 3.0 * t[3]) * x + 2.0 * t[2]) * x + t[1]
            _act_on(gear.leader, zero - ratio, jacobian)
            offset = offset - (((x * t[4] + t[3]) * x + t[2]) * x + t[1]) * x
            speed = speed - ratio * qvel[gear.leader.dof, e]
            mass = reduced_mass(mass, dof_weight[gear.leader.dof, e])
        weight, push = pressed(gear.softness, absolute(offset), mass)
        aref = zero - push * sign(offset) - speed * gear.softness.damping
        put_row(rows, c.first + r, 0, COUPLED, c.limbs, weight, aref, -UNBOUNDED, UNBOUNDED, zero)
