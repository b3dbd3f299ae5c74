"""What is true of simulated robots, as rewards and scorecards both measure it."""

from collections.abc import Callable
from typing import Any

import numpy as np

from sim2real.compute.batch import Field
from sim2real.physics.simulation import Simulation


class Measures:
    """True values with the environment first, as NumPy arrays or as torch tensors.

    The attributes are live views of the simulation: read them, never write them. Sites and contacts lag by one physics
    step.

    Args:
        view: `Field.numpy` or `Field.torch`.
        constant: Brings a NumPy array into the same library, and onto the same device.
    """

    def __init__(self, sim: Simulation, view: Callable[[Field], Any], constant: Callable[[np.ndarray], Any]) -> None:
        robot, arrays, sensors, signals, loads = sim.robot, sim.arrays, sim.sensors, sim.actuators.signals, sim.loads
        self.qpos, self.qvel = view(arrays.qpos), view(arrays.qvel)
        self.home = constant(robot.home.astype(np.float32))  # [rad], (num_joints,)
        self.home_height = float(robot.home_qpos[2])  # [m]
        self.ang_vel_b = self.qvel[:, 3:6]  # [rad/s]
        self.gravity_b = view(sensors.true_gravity_b)
        self.twist = view(sensors.true_twist)  # along and left of the heading [m/s]; yaw rate [rad/s]
        self.joint_pos = view(sensors.true_joint_pos)  # servo + backlash [rad]
        self.joint_vel = view(sensors.true_joint_vel)  # [rad/s]
        self.effort = view(signals.effort)  # [N m]
        self.duty = view(signals.duty)
        self.current = view(signals.current)  # [A]
        self.voltage = view(signals.voltage)  # on the bus [V]
        self.touch = view(arrays.touch)  # the ground's normal force on each body [N]
        self.effort_squared, self.stalled = view(loads.effort_squared), view(loads.stalled)  # see `LoadMeter`
        self.peak_speed, self.peak_acceleration = view(loads.peak_speed), view(loads.peak_acceleration)
        self.peak_stop_force, self.peak_touch = view(loads.peak_stop_force), view(loads.peak_touch)
        self.self_contacts = view(arrays.self_contacts)
        self.site_pos_w = view(arrays.site_pos_w).reshape(sim.num_envs, sim.model.nsite, 3)  # [m]
        self.site_vel_w = view(arrays.site_vel_w).reshape(sim.num_envs, sim.model.nsite, 3)  # [m/s]
        self.parameters = {name: view(field) for name, field in sim.parameters.items()}

        self._terrain = sim.terrain
        self._heights = constant(sim.terrain.heights()) if sim.terrain else None
        self._sites, self._bodies, self._head = map(constant, (robot.foot_sites, robot.foot_bodies, robot.head_slots))
        weld, own = sim.model.body_weldid, sim.model.body_rootid == robot.base_body
        self.not_feet = constant((own & ~np.isin(weld, weld[robot.foot_bodies])).astype(np.float32))  # by body

    @property
    def height(self) -> Any:
        """Of the trunk above the ground [m]."""
        return self.above_ground(self.qpos[:, :3])

    @property
    def head_pos(self) -> Any:
        """The head's joints, from home [rad]."""
        return self.joint_pos.T[self._head].T - self.home[self._head]

    def ground_under(self, points_w: Any) -> Any:
        """The ground's height [m] under points, (..., 2 or 3)."""
        return self._terrain.height_under(points_w, self._heights) if self._terrain else 0 * points_w[..., 0]

    def above_ground(self, points_w: Any) -> Any:
        """The height of points, (..., 3), above the ground [m]."""
        return points_w[..., 2] - self.ground_under(points_w) if self._terrain else points_w[..., 2]

    def at_feet(self, at_sites: Any) -> Any:
        """The feet's rows of `site_pos_w` or `site_vel_w`."""
        return at_sites.swapaxes(0, 1).swapaxes(1, 2)[self._sites].swapaxes(1, 2).swapaxes(0, 1)

    def force_on_feet(self) -> Any:
        """Of the ground on each foot [N]."""
        return self.touch.T[self._bodies].T

    def force_off_feet(self) -> Any:
        """Of the ground on all but the feet [N]."""
        return self.touch @ self.not_feet
