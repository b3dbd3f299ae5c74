"""Simulated robots behind the two calls that a real one has: read the sensors, and write the targets."""

import numpy as np

from sim2real.errors import InputError
from sim2real.interface import PolicyInterface, Readings
from sim2real.physics import Simulation
from sim2real.robot import Robot


def check_interface_fits(interface: PolicyInterface, robot: Robot) -> None:
    """Refuse a robot whose servo joints are not the policy's, in whatever order, and a policy for another rate."""
    joints = robot.joints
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
    """Joints are matched to the policy's by name."""

    def __init__(self, sim: Simulation, interface: PolicyInterface) -> None:
        joints = sim.robot.joints
        check_interface_fits(interface, sim.robot)
        self.sim = sim
        self.slots = np.array([joints.index(name) for name in interface.joints])

    def read(self) -> Readings:
        sensors = self.sim.sensors
        return Readings(
            sensors.gyro_b.numpy(),
            sensors.gravity_b.numpy(),
            sensors.joint_pos.numpy()[:, self.slots],
            sensors.joint_vel.numpy()[:, self.slots],
            self.sim.actuators.signals.voltage.numpy()[:, None],
        )

    def write(self, targets: np.ndarray) -> None:
        """Send the targets [rad], and let one control tick pass."""
        self.sim.actuators.signals.command.write(slice(None), targets[:, np.argsort(self.slots)])
        self.sim.step()
