"""The robots as reward terms see them: true values, as torch tensors with the environment first.

Most are live views of the simulation: read them, never write them. Foot values lag by one physics step.
"""

from collections.abc import Callable

import numpy as np
import torch

from sim2real.physics import Simulation
from sim2real.physics.simulation import CONTROL_DT
from sim2real.robot.terrain import height_under


class RobotState:
    def __init__(self, sim: Simulation, buffer: Callable[[str, int], torch.Tensor]) -> None:
        robot, arrays, sensors = sim.robot, sim.arrays, sim.sensors
        self.qpos, self.qvel = arrays.qpos.torch(), arrays.qvel.torch()
        self._heights = self.qpos.new_tensor(sim.terrain.heights()) if sim.terrain else None
        self.home_height = float(robot.home_qpos[2])  # [m]
        self.ang_vel_b = self.qvel[:, 3:6]  # [rad/s]
        self.gravity_b = sensors.true_gravity_b.torch()
        self.twist = sensors.true_twist.torch()  # along and left of the heading [m/s]; yaw rate [rad/s]
        self.joint_pos = sensors.true_joint_pos.torch()  # servo + play [rad]
        self.joint_vel = sensors.true_joint_vel.torch()  # [rad/s]
        self.home = self.qpos.new_tensor(robot.home)  # [rad], (num_joints,)
        self.effort = sim.actuators.signals.effort.torch()  # [N m]
        self.duty = sim.actuators.signals.duty.torch()
        self.touch = arrays.touch.torch()  # the ground's normal force on each body [N]
        self.site_pos_w = arrays.site_pos_w.torch().unflatten(1, (-1, 3))  # [m], (num_envs, num_sites, 3)
        self.site_vel_w = arrays.site_vel_w.torch().unflatten(1, (-1, 3))  # [m/s]
        self.parameters = {name: field.torch() for name, field in sim.parameters.items()}

        self._sites, self._bodies, self._head = (
            torch.as_tensor(ids, device=self.qpos.device)
            for ids in (robot.foot_sites, robot.foot_bodies, robot.head_slots)
        )
        feet = len(self._sites)
        weld, own = sim.model.body_weldid, sim.model.body_rootid == robot.base_body
        self._not_feet = self.qpos.new_tensor(own & ~np.isin(weld, weld[robot.foot_bodies]))
        self.body_force = buffer("body_force", 1)[:, 0]  # of the ground on all but the feet [N]
        self.foot_pos_w = buffer("foot_pos_w", 3 * feet).unflatten(1, (feet, 3))  # [m]
        self.foot_vel_w = buffer("foot_vel_w", 3 * feet).unflatten(1, (feet, 3))  # [m/s]
        self.foot_contact = buffer("foot_contact", feet)  # 1 or 0
        self.foot_time = buffer("foot_time", feet)  # since the foot last landed or lifted [s]

    @property
    def height(self) -> torch.Tensor:
        """Of the trunk above the ground [m]."""
        return self._above_ground(self.qpos[:, :3])

    @property
    def foot_height(self) -> torch.Tensor:
        """Above the ground [m], (num_envs, feet)."""
        return self._above_ground(self.foot_pos_w)

    @property
    def head_pos(self) -> torch.Tensor:
        """The head's joints, from home [rad]."""
        return self.joint_pos.T[self._head].T - self.home[self._head]

    def ground_under(self, points_w: torch.Tensor) -> torch.Tensor:
        """The ground's height [m] under points, (..., 2 or 3)."""
        return torch.zeros_like(points_w[..., 0]) if self._heights is None else height_under(self._heights, points_w)

    def _above_ground(self, points_w: torch.Tensor) -> torch.Tensor:
        return points_w[..., 2] if self._heights is None else points_w[..., 2] - self.ground_under(points_w)

    def update(self) -> None:
        """After each control step."""
        for out, values in ((self.foot_pos_w, self.site_pos_w), (self.foot_vel_w, self.site_vel_w)):
            out.permute(1, 2, 0).copy_(values.permute(1, 2, 0)[self._sites])
        self.body_force.copy_(self.touch @ self._not_feet)
        contact = self.touch.T[self._bodies].T.sign()
        self.foot_time.mul_(1 - (contact - self.foot_contact).abs()).add_(CONTROL_DT)
        self.foot_contact.copy_(contact)

    def reset(self, ids: np.ndarray) -> None:
        for values in (self.foot_pos_w, self.foot_vel_w, self.foot_contact, self.foot_time, self.body_force):
            values[ids] = 0.0
