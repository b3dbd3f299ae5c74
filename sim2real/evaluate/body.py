"""Takes from a robot's model what its computer needs of it; see `interface.body`."""

import itertools
from statistics import median

import mujoco
import numpy as np

from sim2real.actuators import ActuatorConfig
from sim2real.actuators.kinds import stiffness
from sim2real.interface.body import Body, Hinge, Point
from sim2real.robot import Robot
from sim2real.robot.crouch import ankles, crouched
from sim2real.robot.feet import Soles
from sim2real.robot.geometry import ancestors, floor_geoms, low_points, posed
from sim2real.robot.mirror import in_trunk
from sim2real.robot.reach import free_reach
from sim2real.robot.scene import FLOOR
from sim2real.robot.statics import leg_servos
from sim2real.runtime.bodies import shipped_bodies

DIRECTIONS = np.array([*itertools.product((-1.0, 1.0), repeat=3), *np.eye(3), *-np.eye(3)])
ALOFT = 0.3  # A link that hangs lower than this at home, in leg lengths, may brush the floor without a fall.
STABILITY = 3.375  # While it is lowered, the ankles resist a tilt this many times as hard as gravity drives it.
MOST_BALANCE = 3.1  # From about 4.5 the reference robot oscillates at long delays.


def body_of(robot: Robot, actuator: ActuatorConfig) -> Body:
    """It has no hinges and no rest unless the robot floats on legs whose joints are all hinges with servos."""
    model, time_scale = robot.model, robot.scaled(1.0, "s")
    legs = {body for foot in robot.foot_bodies for body in ancestors(model, foot)}
    known = {*robot.joint_ids(robot.servos), *model.dof_jntid[robot.play_dof_index[robot.play_dof_index >= 0]]}
    hinged = model.jnt_type == mujoco.mjtJoint.mjJNT_HINGE.value
    in_legs = [j for j in range(1, model.njnt) if model.jnt_bodyid[j] in legs]
    servos = actuator.declare(robot.servos)[: len(robot.joints)]
    stiffnesses = [stiffness(servo, robot.config.battery.floor) or np.inf for servo in servos]
    ends = free_reach(robot, stiffnesses).T.round(3).tolist() if robot.floating else []
    reach = {name: (low, high) for name, (low, high) in zip(robot.joints, ends, strict=False)}
    if not (robot.floating and in_legs and all(j in known and hinged[j] for j in in_legs)):
        return Body(time_scale, 0.0, {}, reach=reach)
    # The poses in a shipped robot's own file also lay its head down, which was tuned in simulation.
    tuned = shipped_bodies().get(robot.config.daemon or "")
    rest = tuned.body.rest if tuned else (_by_joint(robot, crouched(robot), robot.home),)
    balance = _by_joint(robot, ankles(robot) * _balance_gain(robot, actuator), 0.0)
    topples = not tuned and len(robot.foot_bodies) <= 2  # A crouch alone leaves a biped balanced on its ankles.
    return Body(time_scale, round(float(robot.home_qpos[2]), 5), _hinges(robot, legs), rest, balance, topples, reach)


def _by_joint(robot: Robot, values: np.ndarray, usual: np.ndarray | float) -> dict[str, float]:
    """Those that differ from `usual`."""
    return {robot.joints[j]: round(float(values[j]), 3) for j in np.flatnonzero(np.abs(values - usual) > 1e-3)}


def _balance_gain(robot: Robot, actuator: ActuatorConfig) -> float:
    servos, voltage = dict(zip(robot.servos, actuator.declare(robot.servos), strict=True)), robot.config.battery.voltage
    known = [value for name in leg_servos(robot) if (value := stiffness(servos[name], voltage))]
    data = posed(robot.model, robot.home_qpos)
    mujoco.mj_comPos(robot.model, data)
    toppling = robot.mass * -robot.model.opt.gravity[2] * data.subtree_com[robot.base_body, 2]  # [N m/rad]
    return min(MOST_BALANCE, STABILITY * toppling / (median(known) * len(robot.foot_bodies))) if known else 0.0


def _hinges(robot: Robot, legs: set[int]) -> dict[str, Hinge]:
    model, data = robot.model, posed(robot.model, robot.home_qpos)
    joints = sorted(j for j in robot.joint_ids(robot.joints) if model.jnt_type[j] == mujoco.mjtJoint.mjJNT_HINGE.value)
    geoms = floor_geoms(model, model.geom(FLOOR).id, robot.base_body)

    def carrier(body: int, before: int = model.njnt) -> int | None:
        return max((j for j in joints if j < before and model.jnt_bodyid[j] in ancestors(model, body)), default=None)

    def local(points_w: np.ndarray) -> tuple[Point, ...]:
        points = in_trunk(data, robot.base_body, np.reshape(points_w, (-1, 3))).round(5) + 0.0
        return tuple(map(tuple, np.unique(points, axis=0).tolist()))

    patches = {carrier(link): Soles(model, data, geoms).patch(link) for link in model.body_weldid[robot.foot_bodies]}
    aloft = [g for g in geoms if low_points(model, data, g)[:, 2].min() > ALOFT * robot.leg_length]
    hinges = {}
    for j in joints:
        own = [g for g in aloft if carrier(model.geom_bodyid[g]) == j and model.jnt_bodyid[j] not in legs]
        parent = carrier(model.jnt_bodyid[j], j)
        hinges[model.joint(j).name] = Hinge(
            None if parent is None else model.joint(parent).name,
            round(float(robot.home_qpos[model.jnt_qposadr[j]]), 5),
            local(data.xanchor[j])[0],
            local(data.xaxis[j] + data.xpos[robot.base_body])[0],
            local(patches[j][np.argmax(patches[j] @ DIRECTIONS[:8:2].T, axis=0)]) if j in patches else (),
            local(_extremes(model, data, own)) if own else (),
        )
    return hinges


def _extremes(model: mujoco.MjModel, data: mujoco.MjData, geoms: list[int]) -> np.ndarray:
    """The point of these geoms that lies furthest in each of `DIRECTIONS`, in the world [m]."""
    turned, extremes = mujoco.MjData(model), []
    for direction in DIRECTIONS:
        quaternion, axes = np.zeros(4), np.zeros(9)
        mujoco.mju_quatZ2Vec(quaternion, -direction)
        mujoco.mju_quat2Mat(axes, quaternion)
        turn = axes.reshape(3, 3).T  # It takes `direction` straight down.
        turned.geom_xpos[:] = data.geom_xpos @ turn.T
        turned.geom_xmat[:] = (turn @ data.geom_xmat.reshape(-1, 3, 3)).reshape(-1, 9)
        points = np.vstack([low_points(model, turned, geom) for geom in geoms])
        extremes.append(points[points[:, 2].argmin()] @ turn)
    return np.array(extremes)
