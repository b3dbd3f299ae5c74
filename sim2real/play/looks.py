"""What of a robot is drawn, and how much room it needs."""

import mujoco
import numpy as np

from sim2real.robot import Robot
from sim2real.robot.scene import FLOOR
from sim2real.robot.scenery import BALL

SHOWN_GROUPS = 3  # As in MuJoCo's viewer, geoms in later groups are collision shapes.
TILE = 0.1  # the side of a square on the floor [m]


def shown_geoms(model: mujoco.MjModel) -> np.ndarray:
    """The ids of the geoms to draw, the ground aside. A robot that has only collision shapes shows those."""
    names = np.array([model.geom(geom).name for geom in range(model.ngeom)])
    solid = (model.geom_type != mujoco.mjtGeom.mjGEOM_PLANE.value) & (names != FLOOR)
    visible = solid & (model.geom_group < SHOWN_GROUPS)
    return np.flatnonzero(visible if (visible & (model.geom_bodyid > 0) & (names != BALL)).any() else solid)


def home_bounds(robot: Robot) -> tuple[float, float]:
    """The height of the robot's middle at home, and the radius around it that holds the robot [m]."""
    model, data = robot.model, mujoco.MjData(robot.model)
    data.qpos = robot.home_qpos
    mujoco.mj_kinematics(model, data)
    geoms = np.flatnonzero(model.body_rootid[model.geom_bodyid] == robot.base_body)
    centres, radii = data.geom_xpos[geoms], model.geom_rbound[geoms]
    middle = np.array([*robot.home_qpos[:2], (centres[:, 2] + radii / 2).max() / 2])
    return float(middle[2]), float((np.linalg.norm(centres - middle, axis=1) + radii).max())
