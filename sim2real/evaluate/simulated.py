"""Simulated robots behind the two calls that a real one has: read the sensors, and write the targets."""

import numpy as np

from sim2real.errors import InputError
from sim2real.interface import PolicyInterface, Readings
from sim2real.interface.adapter import ForeignInterface
from sim2real.physics import Simulation
from sim2real.robot import Robot


def passive_joints(interface: PolicyInterface) -> tuple[str, ...]:
    """The joints that a policy sees although they have no servo."""
    return interface.passive if isinstance(interface, ForeignInterface) else ()


def check_interface_fits(interface: PolicyInterface, robot: Robot) -> None:
    """Refuse a robot whose servo joints are not the policy's, in whatever order, and a policy for another rate."""
    passive = passive_joints(interface)
    joints = (*robot.joints, *(name for name in passive if robot.joint_ids([name])[0] >= 0))
    sides = {"the policy": (interface.joints, joints), "the robot": (joints, interface.joints)}
    odd = {side: [name for name in own if name not in other] for side, (own, other) in sides.items()}
    if any(odd.values()):
        found = "; ".join(f"only {side} has {', '.join(names)}" for side, names in odd.items() if names)
        raise InputError(
            f"The policy's joints do not match the robot's: {found}. "
            "Give the robot that it was trained for with robot.path=FILE.xml."
        )
    if abs(interface.control_dt - robot.control_dt) > 1e-9:
        raise InputError(
            f"The policy runs at {1 / interface.control_dt:g} Hz, and the robot at {1 / robot.control_dt:g} Hz. "
            f"Set robot.control_hz={1 / interface.control_dt:g}."
        )


class SimulatedRobots:
    """Joints are matched to the policy's by name. One without a servo is read as it truly is, and takes no target."""

    def __init__(self, sim: Simulation, interface: PolicyInterface) -> None:
        check_interface_fits(interface, sim.robot)
        self.sim, passive = sim, passive_joints(interface)
        joints = (*sim.robot.joints, *passive)
        self.slots = np.array([joints.index(name) for name in interface.joints])
        self._servos = np.argsort(self.slots)[: len(sim.robot.joints)]
        ids, model = sim.robot.joint_ids(passive), sim.robot.model
        self._passive_qpos, self._passive_dofs = model.jnt_qposadr[ids], model.jnt_dofadr[ids]

    def read(self) -> Readings:
        sensors, arrays = self.sim.sensors, self.sim.arrays
        positions, speeds = sensors.joint_pos.numpy(), sensors.joint_vel.numpy()
        if len(self._passive_qpos):
            positions = np.hstack([positions, arrays.qpos.numpy()[:, self._passive_qpos]])
            speeds = np.hstack([speeds, arrays.qvel.numpy()[:, self._passive_dofs]])
        return Readings(
            sensors.gyro_b.numpy(),
            sensors.gravity_b.numpy(),
            positions[:, self.slots],
            speeds[:, self.slots],
            self.sim.actuators.signals.voltage.numpy()[:, None],
        )

    def in_the_robots_order(self, values: np.ndarray) -> np.ndarray:
        """From one value for each of the policy's joints, (num_envs, joints), those of the servos."""
        return values[:, self._servos]

    def write(self, targets: np.ndarray) -> None:
        """Send the targets [rad], and let one control tick pass."""
        self.sim.actuators.signals.command.write(slice(None), self.in_the_robots_order(targets))
        self.sim.step()
