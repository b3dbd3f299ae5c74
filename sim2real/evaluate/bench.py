"""Runs a policy through trials and records what happened. A trial is never reset, whatever happens in it."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Annotated, Any

import numpy as np
import pydantic

from sim2real.actuators.kinds import AnyActuator
from sim2real.physics import PhysicsConfig, Randomization, Simulation
from sim2real.physics.simulation import CONTROL_DT, check_setup
from sim2real.robot import Robot, RobotConfig
from sim2real.runtime import ControlLoop, Policy
from sim2real.runtime.simulated import SimulatedRobots
from sim2real.settings import Settings

CHAINS = ("raw", "daemon")
Schedule = Callable[[float], Mapping[str, np.ndarray]]  # time [s] -> the command blocks, each (trials, size)


class EvalConfig(Settings):
    """The robot and the conditions that a policy is judged on."""

    robot: RobotConfig
    actuator: AnyActuator
    randomization: Randomization
    physics: PhysicsConfig
    seed: Annotated[int, pydantic.Field(ge=0)]

    def checked_robot(self) -> Robot:
        robot = Robot(self.robot, self.actuator.backlash)
        check_setup(robot, self.actuator, self.randomization)
        self.physics.choose(robot.model)
        return robot


@dataclass(frozen=True)
class Trace:
    """True values after every tick, each (ticks, trials, ...). Joints are in the robot's order."""

    twist: np.ndarray  # along and left of the heading [m/s]; yaw rate [rad/s]
    gravity_b: np.ndarray
    height: np.ndarray  # of the trunk [m]
    joint_pos: np.ndarray  # [rad]
    action: np.ndarray  # in the policy's order
    foot_pos_w: np.ndarray  # [m], (ticks, trials, feet, 3)
    foot_vel_w: np.ndarray  # [m/s]
    foot_contact: np.ndarray  # bool
    self_contacts: np.ndarray
    duty: np.ndarray
    current: np.ndarray  # [A]
    voltage: np.ndarray  # on the bus [V]

    def __getitem__(self, index: Any) -> "Trace":
        """Some of the ticks and trials."""
        return Trace(**{name: values[index] for name, values in vars(self).items()})


class Bench:
    """The simulated robots of one `EvalConfig`. The same trials give the same draws, whichever policy runs."""

    def __init__(self, config: EvalConfig) -> None:
        self.config = config
        self.robot = config.checked_robot()
        self.unsolved_steps = 0
        self._simulations: dict[int, Simulation] = {}

    def run(self, policy: Policy, schedule: Schedule, daemon: np.ndarray, seconds: float) -> Trace:
        """One trial for each entry of `daemon`, which says whether it is on the daemon's chain."""
        sim = self._fresh_simulation(len(daemon))
        robots, loop = SimulatedRobots(sim, policy.interface), ControlLoop(policy, daemon)
        samples = []
        for tick in range(round(seconds / CONTROL_DT)):
            robots.write(loop.tick(robots.read(), schedule(tick * CONTROL_DT)))
            samples.append({name: values.copy() for name, values in self._sample(sim, loop).items()})
        self.unsolved_steps += int(np.nansum(sim.arrays.unsolved.numpy()))
        return Trace(**{name: np.stack([sample[name] for sample in samples]) for name in samples[0]})

    def _fresh_simulation(self, count: int) -> Simulation:
        c = self.config
        if count not in self._simulations:
            self._simulations[count] = Simulation(self.robot, c.actuator, c.randomization, count, c.physics)
        sim = self._simulations[count]
        sim.rng = np.random.default_rng([c.seed, count])
        sim.arrays.unsolved.write(slice(None), 0.0)
        sim.reset(np.arange(count))
        return sim

    def _sample(self, sim: Simulation, loop: ControlLoop) -> dict[str, np.ndarray]:
        arrays, sensors, signals = sim.arrays, sim.sensors, sim.actuators.signals
        shape = (sim.num_envs, -1, 3)
        return {
            "twist": sensors.true_twist.numpy(),
            "gravity_b": sensors.true_gravity_b.numpy(),
            "height": arrays.qpos.numpy()[:, 2],
            "joint_pos": sensors.true_joint_pos.numpy(),
            "action": loop.chain.last_action,
            "foot_pos_w": arrays.site_pos_w.numpy().reshape(shape)[:, self.robot.foot_sites],
            "foot_vel_w": arrays.site_vel_w.numpy().reshape(shape)[:, self.robot.foot_sites],
            "foot_contact": arrays.touch.numpy()[:, self.robot.foot_bodies] > 0,
            "self_contacts": arrays.self_contacts.numpy(),
            "duty": signals.duty.numpy(),
            "current": signals.current.numpy(),
            "voltage": signals.voltage.numpy(),
        }
