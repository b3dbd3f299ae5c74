"""What it takes to stand still in the home pose."""

import mujoco
import numpy as np
from scipy.optimize import nnls

from sim2real.robot.feet import Soles
from sim2real.robot.gears import leaders
from sim2real.robot.geometry import ancestors, floor_geoms, low_points, posed
from sim2real.robot.mirror import in_trunk
from sim2real.robot.model import Robot
from sim2real.robot.scene import FLOOR

RIM = np.array([(np.cos(angle), np.sin(angle), 0.0) for angle in np.arange(16) * np.pi / 8 + 0.1])
BALANCE_WEIGHT = 1e3  # on the trunk's equilibrium, against 1 on the joints' efforts


def sole_points(robot: Robot, spacing: float) -> np.ndarray:
    """Points at most `spacing` [m] apart under the whole of each foot at home, in the trunk's frame, (n, 3) [m]."""
    model, data = robot.model, posed(robot.model, robot.home_qpos)
    geoms = floor_geoms(model, model.geom(FLOOR).id, robot.base_body)
    grids = [np.zeros((0, 3))]
    for link in model.body_weldid[robot.foot_bodies]:
        for geom in (geom for geom in geoms if model.body_weldid[model.geom_bodyid[geom]] == link):
            axes, (centre, half) = data.geom_xmat[geom].reshape(3, 3), model.geom_aabb[geom].reshape(2, 3)
            middle, reach = data.geom_xpos[geom] + axes @ centre, np.abs(axes) @ half
            if model.geom_type[geom] == mujoco.mjtGeom.mjGEOM_SPHERE.value:
                reach = half
            bottom = low_points(model, data, geom)[:, 2].min()
            sides = [np.linspace(-r, r, int(np.ceil(2 * r / spacing)) + 1) for r in reach[:2]]
            grids.append(np.stack(np.meshgrid(middle[0] + sides[0], middle[1] + sides[1], bottom), -1).reshape(-1, 3))
    return in_trunk(data, robot.base_body, np.concatenate(grids))


def leg_servos(robot: Robot) -> list[str]:
    """The servos between the trunk and the feet, or that lead a joint there."""
    model = robot.model
    legs = {body for foot in robot.foot_bodies for body in ancestors(model, foot)}
    own = [model.joint(j).name for j, body in enumerate(model.jnt_bodyid) if body in legs]
    moving = {*own, *(leader for name in own for leader in leaders(robot.gears, name))}
    return [name for name in robot.servos if name in moving]


def holding_efforts(robot: Robot) -> tuple[np.ndarray, float]:
    """The servos' least efforts that carry the robot at home, and how far its centre of mass is outside its soles [m].

    The floor pushes straight up, on the outline of each sole.
    The efforts are in the order of `robot.servos`. The robot must be floating and have feet.
    """
    model, data = robot.model, posed(robot.model, robot.home_qpos)
    mujoco.mj_forward(model, data)
    soles = Soles(model, data, floor_geoms(model, model.geom(FLOOR).id, robot.base_body))
    points, columns, jacobian = [], [], np.empty((3, model.nv))
    for link in model.body_weldid[robot.foot_bodies]:
        patch = soles.patch(link)
        for point in patch[np.unique(np.argmax(patch @ RIM.T, axis=0))]:
            mujoco.mj_jac(model, data, jacobian, None, point, link)
            points.append(point)
            columns.append(jacobian[2].copy())
    lift, load = np.transpose(columns), data.qfrc_bias - data.qfrc_passive

    for name, gear in reversed(robot.gears.items()):  # A leader's servo bears its follower's load too.
        own, leader = model.joint(name), model.joint(gear.leader)
        ratio = gear.law.deriv()(robot.home_qpos[leader.qposadr[0]] - leader.qpos0[0])
        for rows in (lift, load):
            rows[leader.dofadr[0]] += ratio * rows[own.dofadr[0]]

    weights, dofs = np.zeros(model.nv), model.jnt_dofadr[robot.joint_ids(robot.servos)]
    weights[dofs], weights[:6] = 1.0, BALANCE_WEIGHT
    forces, _ = nnls(weights[:, None] * lift, weights * load, maxiter=100 * len(points))
    pressure_centre = forces @ np.array(points) / max(forces.sum(), 1e-12)
    outside = np.linalg.norm((pressure_centre - data.subtree_com[robot.base_body])[:2]) if forces.any() else 0.0
    return (load - lift @ forces)[dofs], float(outside)
