"""Whether a robot's servos can carry it."""

from collections.abc import Iterator

import numpy as np

from sim2real.actuators import ActuatorConfig
from sim2real.actuators.rating import Rating
from sim2real.evaluate.gentleness import Allowance
from sim2real.physics import PhysicsConfig, Randomization, Simulation
from sim2real.robot import Robot
from sim2real.robot.findings import Finding
from sim2real.robot.mjcf import HINGE
from sim2real.robot.options import EARTH
from sim2real.robot.statics import holding_efforts, leg_servos

# Shares of the stall effort, just to stand. A walker shifts all its weight to half of its legs.
STRAINED, OVERLOADED = 0.5, 0.8
# Straight legs stand on next to no effort. In a stride, the weight acts on a joint by this share of the leg's length.
LEAST_LEVER = 0.15
# Of the RMS effort that a scorecard allows, by `tires`' estimate. Bipeds pass at 0.55 to 1.04, and not at 1.37.
TIRING = 1.2
TIPPING = 0.001  # [m]
STALL_SECONDS = 1.5  # long enough for the command to arrive and the firmware's target to slew
_STRONGER = "name a stronger servo with `sim2real import --servo` or robot.servos.params"


def stall_efforts(robot: Robot, actuator: ActuatorConfig, voltage: float) -> np.ndarray:
    """What each driven servo gives in simulation when it is held at home and told to go far [N m or N]."""
    conditions = Randomization(vin_range=(voltage, voltage), vin_min=voltage)
    sim = Simulation(robot, actuator, conditions, 1, PhysicsConfig(engine="mujoco", threads=1))
    sim.actuators.signals.command.write(slice(None), robot.home + np.pi)
    without_motion = sim.batch.program(sim.actuators.stages)
    for _ in range(round(STALL_SECONDS / robot.physics_dt)):
        without_motion()
    return np.abs(sim.actuators.signals.effort.numpy()[0], dtype=float)


def _stalls(robot: Robot, actuator: ActuatorConfig, voltage: float) -> np.ndarray:
    """Of all servos, with no kernel to compile if their kind states them. Otherwise the held ones are not judged."""
    stated = [joint.stall(voltage) for joint in actuator.declare(robot.servos) if joint.stall]
    if len(stated) == len(robot.servos):
        return np.array(stated)
    return np.append(stall_efforts(robot, actuator, voltage), np.full(len(robot.held), np.inf))


def tires(robot: Robot, actuator: ActuatorConfig) -> bool:
    """Whether it is a biped whose servos would run too hot at the usual speeds for its size.

    A servo holds twice its effort at home while one leg carries the robot. It also swings its own rotor to and fro, at
    about g / L, since a stride's time goes as the root of L / g. The two are out of phase, so their squares add.
    """
    if not robot.floating or len(robot.foot_sites) != 2:
        return False
    servos = actuator.declare(robot.servos)
    swinging = np.array([servo.armature for servo in servos]) * EARTH / robot.leg_length
    bearable = Allowance().rms_effort * Rating.of(servos, robot.config.battery.voltage).stall_effort
    shares = np.hypot(2 * holding_efforts(robot)[0], swinging) / bearable
    return any(shares[robot.servos.index(name)] > TIRING for name in leg_servos(robot))


def check_servos(robot: Robot, actuator: ActuatorConfig, conditions: Randomization) -> Iterator[Finding]:
    if len(robot.foot_sites) < 2:
        yield Finding("warning", "Not judged, because the robot does not stand on feet.")
        return
    needed, outside = holding_efforts(robot)
    voltage = conditions.on(robot.config.battery).bounds("vin")[0]
    stall = _stalls(robot, actuator, voltage)
    legs = [robot.servos.index(name) for name in leg_servos(robot) if robot.model.joint(name).type[0] == HINGE]
    stride = LEAST_LEVER * robot.mass * EARTH * robot.leg_length / (len(robot.foot_sites) / 2)
    if legs and (most := np.sort(stall[legs])[len(legs) // 2]) < stride:
        message = (
            f"The servos ({actuator.summary()}) are too weak: they stall at {most:.2f} N m on {voltage:g} V, and a "
            f"stride of {robot.mass:.3g} kg on legs of {robot.leg_length:.2g} m takes at least {stride:.2f} N m."
        )
        yield Finding("problem", f"{message} Check the masses and the battery, or {_STRONGER}.")
        return
    shares = np.abs(needed) / np.maximum(stall, 1e-12)
    for j in np.argsort(-shares)[: max(1, (shares > STRAINED).sum())]:
        message = (
            f"To stand, '{robot.servos[j]}' needs {abs(needed[j]):.2f} N m: {shares[j]:.0%} of the {stall[j]:.2f} N m "
            f"at which its servo stalls on {voltage:g} V."
        )
        if shares[j] > (OVERLOADED if j in legs else 1):
            remedy = f"The servos ({actuator.summary()}) are too weak: {_STRONGER}, or ease the load in robot.home."
            yield Finding("problem", f"{message} {remedy}")
        elif shares[j] > STRAINED:
            yield Finding("warning", f"{message} Little is left to move with: {_STRONGER}, or ease it in robot.home.")
        else:
            yield Finding("ok", f"{message} The others need less.")
    if tires(robot, actuator):
        message = "At the usual speeds for its size the servos would run too hot. They can bear `task.pace=stroll`."
        yield Finding("warning", f"{message} To walk faster, {_STRONGER}.")
    if outside > TIPPING:
        message = f"At home the centre of mass is {1000 * outside:.1f} mm outside the soles, so the robot tips."
        yield Finding("warning", f"{message} Lean it back over them in robot.home.")
