"""Logs on the grid of a robot's physics steps, and the states from which stretches of them can be replayed."""

from collections.abc import Sequence

import mujoco
import numpy as np
from scipy.spatial.transform import Rotation

from sim2real.errors import InputError
from sim2real.robot import Robot
from sim2real.robot.gears import followed
from sim2real.robot.geometry import floor_geoms, low_points
from sim2real.robot.scene import FLOOR
from sim2real.runtime.recording import LIMP, Recording
from sim2real.runtime.routine import ROUTINE

LEAD = 0.5  # before each log, in which its first targets stand: the longest delay [s]
ALOFT = 3.0  # The height of a robot that is held in the air, in leg lengths.


def check_log(log: Recording, robot: Robot) -> None:
    """Refuse a log that cannot be replayed on `robot`."""
    if sorted(log.joints) != sorted(robot.joints):
        raise InputError(f"The joints of {log.name} are not the robot's. Give its model with robot.path=FILE.xml.")
    if (log.doing == LIMP).any():
        raise InputError(f"{log.name} is of a limp robot, so it says nothing of the servos. Use it as a task.clip.")
    if abs(log.control_dt - robot.control_dt) > 1e-9:
        rate = f"{1 / log.control_dt:g}"
        raise InputError(
            f"{log.name} is at {rate} Hz, and the robot at {1 / robot.control_dt:g} Hz. Set robot.control_hz={rate}."
        )
    if (log.voltage is not None and log.voltage.min() <= 0) or not np.linalg.norm(log.gravity_b, axis=1).all():
        raise InputError(f"{log.name} has a tick with no voltage or no gravity. Remove it, or restore a whole copy.")


class Timeline:
    """Logs end to end, with the joints in the robot's order.

    Attributes:
        log: For each row, the index of its log. `time`, `joint_pos`, `gyro_b`, `gravity_b` and `voltage` go by row.
        aloft: Whether the robot was held in the air.
        step, late: The physics step that is nearest to each row, and how much later than that the row is [s].
        row: For each step, its row, or -1.
        targets: For each step, the mean over it of the targets that had been sent [rad].
        supply: For each step, the newest voltage [V]. A log that has none gets the battery's nominal one.
    """

    def __init__(self, logs: Sequence[Recording], robot: Robot) -> None:
        for log in logs:
            check_log(log, robot)
        self.robot, dt = robot, robot.physics_dt
        self.order = [np.array([log.joints.index(name) for name in robot.joints]) for log in logs]
        self.log = np.repeat(np.arange(len(logs)), [len(log.time) for log in logs])
        self.time = np.concatenate([log.time - log.time[0] for log in logs])
        self.joint_pos = np.vstack([log.joint_pos[:, order] for log, order in zip(logs, self.order, strict=True)])
        self.gyro_b, gravity_b = (np.vstack([getattr(log, name) for log in logs]) for name in ("gyro_b", "gravity_b"))
        self.gravity_b = gravity_b / np.linalg.norm(gravity_b, axis=1, keepdims=True)
        nominal = robot.config.battery.voltage
        self.voltage = np.concatenate(
            [log.time * 0 + (nominal if log.voltage is None else log.voltage) for log in logs]
        )
        self.aloft = np.concatenate([log.doing == ROUTINE for log in logs])

        steps, late, targets = [], [], list[np.ndarray]()
        for log, order in zip(logs, self.order, strict=True):
            time, count = log.time - log.time[0] + round(LEAD / dt) * dt, np.arange(len(log.time))
            own = np.maximum.accumulate(np.rint(time / dt).astype(int) - count) + count  # no two rows in one step
            steps.append(own + sum(map(len, targets)))
            late.append(time - own * dt)
            targets.append(_step_means(time, log.targets[:, order], np.arange(own[-1] + 3) * dt))
        self.step, self.late, self.targets = np.concatenate(steps), np.concatenate(late), np.vstack(targets)
        self.row = np.full(len(self.targets), -1)
        self.row[self.step] = np.arange(len(self.step))
        self.supply = self.voltage[np.maximum.accumulate(self.row).clip(min=0)]

    def starts(self, rows: np.ndarray, imu_tilt: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """MuJoCo's `qpos` and `qvel` at these rows. Unless the robot is aloft, its lowest part rests on the floor."""
        robot, model = self.robot, self.robot.model
        data, level = mujoco.MjData(model), Rotation.from_rotvec(imu_tilt).inv()
        geoms = floor_geoms(model, model.geom(FLOOR).id, robot.base_body)
        qpos, qvel = np.tile(robot.home_qpos, (len(rows), 1)), np.zeros((len(rows), model.nv))
        for pose, velocity, row in zip(qpos, qvel, rows.tolist(), strict=True):
            near = [k for k in (row - 1, row, row + 1) if 0 <= k < len(self.log) and self.log[k] == self.log[row]]
            seconds = (self.step[near[-1]] - self.step[near[0]]) * robot.physics_dt
            velocity[robot.dof_index] = (self.joint_pos[near[-1]] - self.joint_pos[near[0]]) / seconds
            velocity[3:6] = level.apply(self.gyro_b[row])
            pose[robot.qpos_index] = self.joint_pos[row]
            mujoco.mju_quatZ2Vec(pose[3:7], -level.apply(self.gravity_b[row]))
            pose[4:7] *= -1
            data.qpos = pose[:] = followed(model, robot.gears, pose)
            if self.aloft[row]:
                pose[2] = ALOFT * robot.leg_length
                continue
            mujoco.mj_kinematics(model, data)
            mujoco.mj_comPos(model, data)
            points = [(point, geom) for geom in geoms for point in low_points(model, data, geom)]
            (lowest, geom), jacobian = min(points, key=lambda pair: pair[0][2]), np.zeros((3, model.nv))
            mujoco.mj_jac(model, data, jacobian, None, lowest, model.geom_bodyid[geom])
            pose[2] -= lowest[2]
            velocity[:3] = -jacobian @ velocity
        return qpos, qvel


def _step_means(time: np.ndarray, values: np.ndarray, edges: np.ndarray) -> np.ndarray:
    """Between `edges`, the means of a signal that takes each of `values` at its time, and the first from the start."""
    knots = np.concatenate([edges[:1], time[1:], edges[-1:].clip(min=time[-1])])
    integral = np.vstack([values[:1] * 0, np.cumsum(values * np.diff(knots)[:, None], axis=0)])
    means = [np.diff(np.interp(edges, knots, column)) / np.diff(edges) for column in integral.T]
    return np.array(means, np.float32).T
