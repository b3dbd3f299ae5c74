"""What it takes to stand still in the home pose."""

import mujoco
import numpy as np
from scipy.optimize import nnls

from sim2real.robot.feet import Soles
from sim2real.robot.geometry import floor_geoms, posed
from sim2real.robot.model import Robot
from sim2real.robot.scene import FLOOR

RIM = np.array([(np.cos(angle), np.sin(angle), 0.0) for angle in np.arange(16) * np.pi / 8 + 0.1])
BALANCE_WEIGHT = 1e3  # on the trunk's equilibrium, against 1 on the joints' efforts


def holding_efforts(robot: Robot) -> tuple[np.ndarray, float]:
    """The servos' least efforts that carry the robot at home, and how far its centre of mass is outside its soles [m].

    The floor pushes straight up, on the outline of each sole. The robot must be floating and have feet.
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

    weights = np.zeros(model.nv)
    weights[robot.dof_index], weights[:6] = 1.0, BALANCE_WEIGHT
    forces, _ = nnls(weights[:, None] * lift, weights * load, maxiter=100 * len(points))
    pressure_centre = forces @ np.array(points) / max(forces.sum(), 1e-12)
    outside = np.linalg.norm((pressure_centre - data.subtree_com[robot.base_body])[:2]) if forces.any() else 0.0
    return (load - lift @ forces)[robot.dof_index], float(outside)
