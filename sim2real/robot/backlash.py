"""Backlash as a second, unpowered hinge on the same link and axis. The link's angle is the sum of the two.

The hinge's figures are those of Pollen Robotics' trainer, scaled with the robot. Its limit is soft: ordinary motion
passes it by up to half a degree.
"""

import math
from collections.abc import Mapping, Sequence

import mujoco
import numpy as np

from sim2real.robot.mjcf import HINGE
from sim2real.robot.scale import Scaling

NOMINAL_PLAY = math.radians(1.0)  # [rad], either side of centre
WIDEST_PLAY = math.radians(10.0)  # [rad], from end to end
ARMATURE, DAMPING = 0.001, 0.01  # on the reference robot [kg m^2, N m s/rad]
_JOINT_FIELDS = (
    *("name", "type", "pos", "axis", "ref", "limited", "range", "margin", "stiffness", "springref", "springdamper"),
    *("armature", "damping", "frictionloss", "solref_limit", "solimp_limit", "solref_friction", "solimp_friction"),
)


def play_name(joint: str) -> str:
    return f"passive_{joint}_backlash"


def written_plays(model: mujoco.MjModel) -> dict[str, str]:
    """The hinges that the file itself has for backlash, each with the joint that it loosens.

    Such a hinge follows that joint on its body and axis, and has "backlash" in its name or a range of a few degrees.
    Anywhere else it is known by its name alone: JOINT_backlash, with or without `passive_`.
    """
    hinges = {model.joint(j).name: j for j in range(model.njnt) if model.jnt_type[j] == HINGE}
    plays = {}
    for play, j in hinges.items():
        stem = play.removeprefix("passive_").removesuffix("_backlash")
        loose = "backlash" in play.lower() or (model.jnt_limited[j] and np.ptp(model.jnt_range[j]) < WIDEST_PLAY)
        if play.endswith("_backlash") and stem in hinges:
            plays[play] = stem
        elif loose and j and _coaxial(model, j - 1, j):
            plays[play] = model.joint(j - 1).name
    return plays


def _coaxial(model: mujoco.MjModel, a: int, b: int) -> bool:
    askew = np.cross([model.jnt_axis[a], model.jnt_pos[a] - model.jnt_pos[b]], model.jnt_axis[b])
    same = model.jnt_bodyid[a] == model.jnt_bodyid[b] and model.jnt_type[a] == model.jnt_type[b]
    return bool(same and np.abs(askew).max() < 1e-5)


def fit_backlash(spec: mujoco.MjSpec, written: mujoco.MjModel, plays: Mapping[str, str], joints: Sequence[str]) -> None:
    """Give backlash to the hinges among `joints`, and to no others. The file's own, `plays`, keep their figures."""
    own = {joint: _fields(spec.joint(play)) for play, joint in plays.items()}
    for play in plays:
        spec.delete(spec.joint(play))
    limit = math.degrees(NOMINAL_PLAY) if spec.compiler.degree else NOMINAL_PLAY
    usual = {
        "armature": ARMATURE,
        "damping": (DAMPING, 0.0, 0.0),
        "stiffness": (0.0, 0.0, 0.0),
        "frictionloss": 0.0,
        "margin": 0.0,
        "solref_limit": (0.01, 1.0),
        "solimp_limit": (0.95, 0.999, 0.0001, 0.5, 2.0),
    }
    for name in joints:
        if written.joint(name).type[0] == HINGE:
            servo = spec.joint(name)
            place = {"name": play_name(name), "type": servo.type, "pos": servo.pos, "axis": servo.axis, "ref": 0.0}
            limits = {"limited": mujoco.mjtLimited.mjLIMITED_TRUE, "range": (-limit, limit)}
            _insert_after(spec, servo, own.get(name, usual) | place | limits)


def scale_backlash(spec: mujoco.MjSpec, plays: Mapping[str, str], joints: Sequence[str], scaled: Scaling) -> None:
    """Bring the hinges that `fit_backlash` made up to the robot's size. The file's own stay as they are."""
    for name in set(joints) - set(plays.values()):
        if hinge := spec.joint(play_name(name)):
            hinge.armature, hinge.damping = scaled(ARMATURE, "kg m2"), (scaled(DAMPING, "Nm s"), 0.0, 0.0)


def _fields(joint: mujoco.MjsJoint) -> dict:
    values = {name: getattr(joint, name) for name in _JOINT_FIELDS}
    return {name: value.copy() if isinstance(value, np.ndarray) else value for name, value in values.items()}


def _insert_after(spec: mujoco.MjSpec, joint: mujoco.MjsJoint, fields: dict) -> None:
    """A body's joints act in order, and a spec can only append: the later ones are taken off and put back."""
    body = joint.parent
    later = body.joints[[other.name for other in body.joints].index(joint.name) + 1 :]
    added = [(fields, joint.frame), *((_fields(other), other.frame) for other in later)]
    for other in later:
        spec.delete(other)
    for values, frame in added:
        new = body.add_joint(**values)
        if frame:
            new.set_frame(frame)
