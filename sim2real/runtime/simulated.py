"""Simulated robots behind the two calls that a real one has: read the sensors, and write the targets."""

import numpy as np

from sim2real.errors import InputError
from sim2real.interface import PolicyInterface, Readings
from sim2real.physics import Simulation
from sim2real.physics.simulation import CONTROL_DT


class SimulatedRobots:
    """Joints are matched to the policy's by name."""

    def __init__(self, sim: Simulation, interface: PolicyInterface) -> None:
        joints = sim.robot.joints
        if odd := sorted(set(joints) ^ set(interface.joints)):
            raise InputError(
                f"The policy and the robot do not have the same joints: only one has {', '.join(odd)}. "
                "Give the robot that it was trained for with robot.path=FILE.xml."
            )
        if abs(interface.control_dt - CONTROL_DT) > 1e-9:
            raise InputError(
                f"The policy runs at {1 / interface.control_dt:g} Hz; the simulation needs {1 / CONTROL_DT:g} Hz."
            )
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
