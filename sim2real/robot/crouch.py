"""How low a robot can crouch over its feet, by inverse kinematics."""

import mujoco
import numpy as np

from sim2real.robot.feet import Soles
from sim2real.robot.geometry import ancestors, floor_geoms, low_points, posed
from sim2real.robot.model import Robot
from sim2real.robot.scene import FLOOR

# Lengths are in leg lengths.
STEP = 0.05  # down
TOLERANCE = 0.02  # of the feet's places, and of parts that overlap
FLAT_SOLE = 0.1  # A sole that is longer than this stays flat. A shorter one may roll.
MARGIN = 0.03  # that is left to each stop [rad]
ITERATIONS, DAMPING = 5, 0.01  # of Gauss-Newton
FIRM, SOFT = 10.0, 1.0  # weights: of the feet, the balance, roll and yaw; of the pitch and the height


def crouched(robot: Robot) -> np.ndarray:
    """Angles of `robot.joints`. The robot must be floating and have feet.

    It sinks with its centre of mass over the middle of its feet, until it would touch the floor or itself, or its legs
    fold no further.
    """
    legs, qpos = _Legs(robot), robot.home_qpos
    for height in np.arange(qpos[2] - STEP * robot.leg_length, 0.0, -STEP * robot.leg_length):
        lower = legs.solve(qpos, height)
        if lower is None or lower[2] > height + STEP * robot.leg_length / 2:
            break
        qpos = lower
    return np.array(qpos[robot.qpos_index])


def ankles(robot: Robot) -> np.ndarray:
    """For each of `robot.joints`, how it turns to lean the robot back by 1 rad on flat soles; zero on point feet."""
    model, data, turns = robot.model, posed(robot.model, robot.home_qpos), np.zeros(len(robot.joints))
    joints = robot.joint_ids(robot.joints)
    for foot, flat in zip(robot.foot_bodies, _Legs(robot).flat, strict=True):
        pitching = np.isin(model.jnt_bodyid[joints], ancestors(model, foot)) & (np.abs(data.xaxis[joints, 1]) > 0.7)
        if flat and pitching.any():
            lowest = np.argmax(np.where(pitching, joints, -1))
            turns[lowest] = np.sign(data.xaxis[joints[lowest], 1])
    return turns


class _Legs:
    """Inverse kinematics of a robot whose feet stay where they are at home."""

    def __init__(self, robot: Robot) -> None:
        self._robot, model = robot, robot.model
        self._data = data = posed(model, robot.home_qpos)
        self._floor = model.geom(FLOOR).id
        self._geoms = floor_geoms(model, self._floor, robot.base_body)
        soles = Soles(model, data, self._geoms)
        patches = [soles.patch(link) for link in model.body_weldid[robot.foot_bodies]]
        self.flat = [bool(np.ptp(patch[:, 0]) > FLAT_SOLE * robot.leg_length) for patch in patches]
        self._planted = data.site_xpos[robot.foot_sites], data.xquat[robot.foot_bodies]
        self._middle = np.mean([(patch.min(axis=0) + patch.max(axis=0)) / 2 for patch in patches], axis=0)
        joints, legs = robot.joint_ids(robot.joints), {b for foot in robot.foot_bodies for b in ancestors(model, foot)}
        self._moving = np.isin(model.jnt_bodyid[joints], list(legs))
        low, high = np.where(model.jnt_limited[joints], model.jnt_range[joints].T, [[-np.pi], [np.pi]])
        self._bounds = np.minimum(low + MARGIN, robot.home), np.maximum(high - MARGIN, robot.home)

    def solve(self, start: np.ndarray, height: float) -> np.ndarray | None:
        """The `qpos` nearest to this height [m]; None if the feet cannot stay, or something collides."""
        robot, model, data, (low, high) = self._robot, self._robot.model, self._data, self._bounds
        data.qpos[:] = start
        for _ in range(ITERATIONS):
            error, jacobian = self._errors(height)
            angles, free = data.qpos[robot.qpos_index], self._moving
            for _ in range(2):  # The second time, without the joints that would pass their stops.
                columns, change = np.r_[:6, robot.dof_index[free]], np.zeros(model.nv)
                used = jacobian[:, columns]
                change[columns] = np.linalg.solve(used.T @ used + DAMPING * np.eye(len(columns)), used.T @ error)
                turn = change[robot.dof_index]
                free = free & ~((turn < 0) & (angles <= low) | (turn > 0) & (angles >= high))
            mujoco.mj_integratePos(model, data.qpos, change, 1.0)
            data.qpos[robot.qpos_index] = data.qpos[robot.qpos_index].clip(low, high)
        planted = np.abs(self._errors(height)[0][:-2]).max() < FIRM * TOLERANCE
        mujoco.mj_collision(model, data)
        depths = [-low_points(model, data, geom)[:, 2].min() for geom in self._geoms]
        depths += list(-data.contact.dist[(data.contact.geom != self._floor).all(axis=1)])
        return data.qpos.copy() if planted and max(depths) < TOLERANCE * robot.leg_length else None

    def _errors(self, height: float) -> tuple[np.ndarray, np.ndarray]:
        """Weighted, with their Jacobian. The last two rows are the pitch's and the height's."""
        robot, model, data, length = self._robot, self._robot.model, self._data, self._robot.leg_length
        mujoco.mj_kinematics(model, data)
        mujoco.mj_comPos(model, data)
        rows, linear, angular, centre = [], np.zeros((3, model.nv)), np.zeros((3, model.nv)), np.zeros((3, model.nv))
        feet = zip(robot.foot_sites, robot.foot_bodies, self.flat, *self._planted, strict=True)
        for site, body, flat, place, attitude in feet:
            mujoco.mj_jacSite(model, data, linear, angular, site)
            held = [0, 2] if flat else [0, 1, 2]  # Few legs can fold on a flat sole that does not slide sideways.
            rows.append((FIRM / length, (place - data.site_xpos[site])[held], linear[held]))
            rows += [(FIRM, _turn_w(data.xquat[body], attitude), angular.copy())] * flat
        mujoco.mj_jacSubtreeCom(model, data, centre, robot.base_body)
        mujoco.mj_jacBody(model, data, linear, angular, robot.base_body)
        off_centre = self._middle - data.subtree_com[robot.base_body]
        lean = _turn_w(data.qpos[3:7], robot.home_qpos[3:7])
        rows += [(FIRM, lean[::2], angular[::2]), (FIRM / length, off_centre[:2], centre[:2])]
        rows += [(SOFT, lean[1:2], angular[1:2]), (SOFT / length, height - data.qpos[2:3], linear[2:])]
        return np.concatenate([w * error for w, error, _ in rows]), np.vstack([w * rate for w, _, rate in rows])


def _turn_w(start: np.ndarray, end: np.ndarray) -> np.ndarray:
    """The rotation vector from one attitude to another, in the world's axes [rad]."""
    local, world = np.zeros(3), np.zeros(3)
    mujoco.mju_subQuat(local, end, start)
    mujoco.mju_rotVecQuat(world, local, start)
    return world
