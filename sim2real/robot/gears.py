"""Geared joints: a follower has no servo, and moves with its leader, as a URDF's <mimic> or an MJCF's equality says."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass

import mujoco
import numpy as np
from numpy.polynomial import Polynomial

from sim2real.errors import InputError
from sim2real.robot.geometry import ancestors, place, posed
from sim2real.robot.trunk import quaternion

COSMETIC = 0.02  # A follower off the legs that moves less than this share of the mass does not affect the gait.


@dataclass(frozen=True)
class Gear:
    leader: str
    law: Polynomial  # from the leader's position to the follower's, each from its reference


def find_gears(model: mujoco.MjModel) -> dict[str, Gear]:
    """By follower, leaders first. Of two geared joints the equality's first follows, unless only it has an actuator."""
    driven = model.actuator_trnid[model.actuator_trntype == mujoco.mjtTrn.mjTRN_JOINT.value, 0]
    gears = {}
    for k in np.flatnonzero((model.eq_type == mujoco.mjtEq.mjEQ_JOINT.value) & model.eq_active0):
        follower, leader, terms = model.eq_obj1id[k], model.eq_obj2id[k], model.eq_data[k, :5]
        if follower in driven and leader not in driven and leader >= 0:
            if not terms[1] or terms[2:].any():
                continue
            follower, leader, terms = leader, follower, np.array([-terms[0], 1.0]) / terms[1]
        if leader >= 0:
            gears[model.joint(follower).name] = Gear(model.joint(leader).name, Polynomial(terms))
    return dict(sorted(gears.items(), key=lambda item: len(leaders(gears, item[0]))))


def leaders(gears: Mapping[str, Gear], joint: str) -> list[str]:
    """The joints that `joint` follows, the nearest first."""
    chain = [joint]
    while chain[-1] in gears:
        chain.append(gears[chain[-1]].leader)
        if chain[-1] in chain[:-1]:
            raise InputError(f"The joints {', '.join(chain[:-1])} follow each other in a circle. Let one of them lead.")
    return chain[1:]


def followed(model: mujoco.MjModel, gears: Mapping[str, Gear], qpos: np.ndarray) -> np.ndarray:
    """`qpos` with each follower where its leader puts it."""
    qpos = qpos.copy()
    for name, gear in gears.items():
        own, leader = model.joint(name).qposadr[0], model.joint(gear.leader).qposadr[0]
        qpos[own] = model.qpos0[own] + gear.law(qpos[leader] - model.qpos0[leader])
    return qpos


def idle_followers(
    model: mujoco.MjModel, gears: Mapping[str, Gear], held: Collection[str], feet: Collection[int]
) -> list[str]:
    """The followers that walking does not feel move: off the legs, and either light or led by a held joint."""
    if model.ntendon or (model.eq_type != mujoco.mjtEq.mjEQ_JOINT.value).any():
        return []  # A follower may then be part of a linkage.
    legs = {body for foot in feet for body in ancestors(model, foot)}
    idle: list[str] = []
    for name in reversed(list(gears)):
        body = model.joint(name).bodyid[0]
        light = model.body_subtreemass[body] < COSMETIC * model.body_subtreemass[model.body_rootid[body]]
        leads = any(gear.leader == name and other not in idle for other, gear in gears.items())
        if (light or leaders(gears, name)[-1] in held) and not (body in legs or leads or model.body_jntnum[body] > 1):
            idle.append(name)
    return idle[::-1]


def weld(spec: mujoco.MjSpec, model: mujoco.MjModel, qpos: np.ndarray, joints: Collection[str]) -> None:
    """Fix the links of `joints` where `qpos` has them, and remove their gears."""
    data = posed(model, qpos)
    for equality in spec.equalities:
        if equality.name1 in joints or equality.name2 in joints:
            spec.delete(equality)
    for name in joints:
        body = model.joint(name).bodyid[0]
        parent = model.body_parentid[body]
        axes = data.xmat[parent].reshape(3, 3)
        position, turn = (data.xpos[body] - data.xpos[parent]) @ axes, axes.T @ data.xmat[body].reshape(3, 3)
        place(spec.body(model.body(body).name), position, quaternion(turn))
        spec.delete(spec.joint(name))
