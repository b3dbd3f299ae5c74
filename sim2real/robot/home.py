"""A home pose for a robot whose file has none: knees bent, soles level, and its weight over the middle of its feet.

A straight leg cannot push or give, and a small turn of its joints does not lift the foot, so no gait grows from it.
"""

from dataclasses import dataclass
from itertools import pairwise
from typing import TYPE_CHECKING

import mujoco
import numpy as np
from scipy.optimize import least_squares

from sim2real.robot.feet import Soles
from sim2real.robot.gears import followed
from sim2real.robot.geometry import ancestors, floor_geoms, low_points, posed
from sim2real.robot.mjcf import HINGE
from sim2real.robot.scene import FLOOR

if TYPE_CHECKING:
    from sim2real.robot.model import Robot

BIPED_BEND, QUADRUPED_BEND = 0.8, 1.3  # of a knee, from straight [rad]
EASY_BEND = 0.55  # for a biped whose servos would run hot with more [rad]
BENT = 0.35  # A knee that is built with this much keeps it [rad].
MARGIN = 0.1  # from a joint's limits [rad]
PITCH = 0.9  # the least cosine between a pitch joint's axis and the robot's left
FIRM, SOFT, FAINT = 1.0, 0.03, 0.001  # the weights of standing, of the knees' bend, and of staying as built


@dataclass(frozen=True)
class _Leg:
    site: int
    geom: int  # its lowest
    flat: bool  # It has a sole, and an ankle that can keep that level.
    pitches: list[int]  # MuJoCo's ids of its pitch servos, from the hip down
    knee: int | None
    bend: float  # as built; positive if the shin is turned about the robot's left axis, as a person's is [rad]


def straight_knees(robot: "Robot") -> list[str]:
    """The knees that are all but straight at home."""
    legs = _legs(robot, posed(robot.model, robot.home_qpos))
    return [robot.model.joint(leg.knee).name for leg in legs if leg.knee is not None and abs(leg.bend) < BENT / 3]


def bent_home(built: "Robot") -> dict[str, float]:
    """The servos' positions, for a robot that was loaded in the pose as built. Those that stay at zero are left out."""
    model, data = built.model, posed(built.model, built.home_qpos)
    legs, qpos = _legs(built, data), built.home_qpos.copy()
    servos = built.joint_ids([*built.joints, *built.held])
    for j in servos:
        low, high = _room(model, j)
        if model.jnt_limited[j] and not model.jnt_range[j, 0] <= qpos[model.jnt_qposadr[j]] <= model.jnt_range[j, 1]:
            qpos[model.jnt_qposadr[j]] = np.clip(qpos[model.jnt_qposadr[j]], low, high)
    if len(legs) > 1 and all(leg.knee is not None for leg in legs):
        usual = BIPED_BEND if len(legs) < 3 else QUADRUPED_BEND
        qpos = _crouched(built, data, legs, qpos, [_knee_position(model, data, leg, usual) for leg in legs])
    return _as_home(built, qpos)


def straighter_home(robot: "Robot") -> dict[str, float] | None:
    """The servos' positions with knees of `EASY_BEND`, which takes less effort to stand on; None if they bend less."""
    model, data = robot.model, posed(robot.model, robot.home_qpos)
    legs = _legs(robot, data)
    if len(legs) < 2 or any(abs(leg.bend) <= EASY_BEND + MARGIN for leg in legs):
        return None
    knees = [leg.knee or 0 for leg in legs]
    spare = np.array([leg.bend - np.sign(leg.bend) * EASY_BEND for leg in legs])
    wanted = data.qpos[model.jnt_qposadr[knees]] - np.sign(data.xaxis[knees, 1]) * spare
    qpos = _crouched(robot, data, legs, robot.home_qpos, wanted.tolist())
    if mirror := robot.mirror:  # A symmetric policy cannot make up for a keyframe's lopsidedness, and veers.
        angles = qpos[robot.qpos_index]
        qpos[robot.qpos_index] = (angles + angles[list(mirror.source)] * mirror.sign) / 2
    return _as_home(robot, qpos)


def _as_home(robot: "Robot", qpos: np.ndarray) -> dict[str, float]:
    model, servos = robot.model, robot.joint_ids([*robot.joints, *robot.held])
    home = {model.joint(j).name: round(float(qpos[model.jnt_qposadr[j]]), 3) + 0.0 for j in servos}
    return {name: position for name, position in home.items() if position or model.joint(name).qpos0[0]}


def _room(model: mujoco.MjModel, joint: int) -> tuple[float, float]:
    low, high = model.jnt_range[joint] if model.jnt_limited[joint] else (-np.pi, np.pi)
    margin = min(MARGIN, (high - low) / 10)
    return low + margin, high - margin


def _legs(robot: "Robot", data: mujoco.MjData) -> list[_Leg]:
    model = robot.model
    if not (robot.floating and len(robot.foot_sites)):
        return []
    soles = Soles(model, data, floor_geoms(model, model.geom(FLOOR).id, robot.base_body))
    chains = [set(ancestors(model, body)) for body in robot.foot_bodies]
    servos = [j for j in sorted(robot.joint_ids(robot.joints).tolist()) if model.jnt_type[j] == HINGE]
    legs = []
    for site, body, chain in zip(robot.foot_sites, robot.foot_bodies, chains, strict=True):
        own, link = chain - set.intersection(*chains), model.body_weldid[body]
        pitches = [j for j in servos if model.jnt_bodyid[j] in own and abs(data.xaxis[j, 1]) > PITCH]
        long = np.ptp(soles.patch(link)[:, 0]) > 0.15 * robot.leg_length
        flat = bool(long and (len(chains) < 3 or len(pitches) > 2))
        points = [*data.xanchor[pitches], *([] if flat else [data.site_xpos[site]])]
        segments = [complex(b[2] - a[2], b[0] - a[0]) for a, b in pairwise(points)]
        knee, bend = None, 0.0
        if len(segments) > 1:
            k = max(range(1, len(segments)), key=lambda k: abs(segments[k - 1] * segments[k]))
            knee, bend = pitches[k], float(np.angle(segments[k] * segments[k - 1].conjugate()))
        legs.append(_Leg(int(site), soles.links[link][0], flat, pitches, knee, bend))
    return legs


def _knee_position(model: mujoco.MjModel, data: mujoco.MjData, leg: _Leg, usual: float) -> float:
    """Bent as built, or else by `usual`, the way that its limits or else its hip's leave more room for."""
    assert leg.knee is not None
    (low, high), sign = _room(model, leg.knee), np.sign(data.xaxis[leg.knee, 1])
    built = data.qpos[model.jnt_qposadr[leg.knee]]
    if abs(leg.bend) >= BENT and low <= built <= high:
        return float(built)
    straight = built - sign * leg.bend
    lean = sign * ((low + high) / 2 - straight) if model.jnt_limited[leg.knee] else 0.0
    hip = leg.pitches[0]
    swing = data.xaxis[hip, 1] * (np.mean(_room(model, hip)) - data.qpos[model.jnt_qposadr[hip]])
    way = np.sign(next(hint for hint in (lean, leg.bend, -swing, 1.0) if abs(hint) > MARGIN))
    room = (high - low) / 4 if abs(lean) > MARGIN else 0.0  # to straighten in, where a limit keeps it from straight
    return float(np.clip(straight + sign * way * usual, low + room * (low > straight), high - room * (high < straight)))


def _crouched(
    robot: "Robot", data: mujoco.MjData, legs: list[_Leg], start: np.ndarray, wanted: list[float]
) -> np.ndarray:
    """`wanted` is each knee's position [rad]."""
    model, length = robot.model, robot.leg_length
    joints = [j for leg in legs for j in leg.pitches]
    places, knees = model.jnt_qposadr[joints], [joints.index(leg.knee or 0) for leg in legs]
    attitudes = data.site_xmat[[leg.site for leg in legs]].reshape(-1, 3, 3).copy()
    hips = data.xanchor[[leg.pitches[0] for leg in legs], 0].copy()

    def errors(angles: np.ndarray) -> np.ndarray:
        data.qpos[:] = start
        data.qpos[places] = angles
        data.qpos[:] = followed(model, robot.gears, data.qpos)
        mujoco.mj_kinematics(model, data)
        mujoco.mj_comPos(model, data)
        feet, tilts = [], []
        for leg, attitude in zip(legs, attitudes, strict=True):
            points = data.site_xpos[[leg.site]] if leg.flat else low_points(model, data, leg.geom)
            feet.append(points[points[:, 2].argmin()])
            tilts += [(data.site_xmat[leg.site].reshape(3, 3) @ attitude.T)[2, 0]] if leg.flat else []
        ahead, _, height = np.transpose(feet) / length
        under_hips, balance = ahead - hips / length, ahead.mean() - data.subtree_com[robot.base_body, 0] / length
        firm = [*(height - height.mean()), *(under_hips - under_hips.mean()), *tilts, balance]
        return np.concatenate(
            [FIRM * np.array(firm), SOFT * (angles[knees] - wanted), FAINT * (angles - start[places])]
        )

    low, high = np.transpose([_room(model, j) for j in joints])
    first = start[places]
    first[knees] = wanted
    qpos = start.copy()
    qpos[places] = least_squares(errors, first.clip(low, high), bounds=(low, high), xtol=1e-10, max_nfev=100).x
    return qpos
