"""What each servo can do at most. The limits of gentleness, and the rewards for it, are shares of these."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, Self

import numpy as np

from sim2real.actuators.clamps import DcMotorClamp
from sim2real.actuators.drives import CurrentDrive, VoltageDrive
from sim2real.actuators.kinds import JointActuator

# The limits on speed and acceleration rest on reports of broken XL330s. Other servos are held to what their motors can
# do by themselves: the free speed, and twice the stall effort's acceleration, which reversing at that speed gives.
STURDY = 1 / 0.6, 2 / 0.75

Load = Literal["rms_effort", "copper_loss", "target_rate", "speed", "acceleration", "stall_s", "stop_force", "impact"]


def free_speed(joint: JointActuator, voltage: float) -> float:
    """The most that the motor's back-EMF, its firmware and its clamps allow [rad/s]."""
    drive = joint.drive.built()
    limits = [clamp.velocity_limit for clamp in joint.clamps if isinstance(clamp, DcMotorClamp)]
    if isinstance(drive, VoltageDrive):
        limits += [voltage * drive.max_pwm / drive.kt, drive.max_slew]
    elif isinstance(drive, CurrentDrive):
        limits.append(voltage / drive.kt)
    return min(limits, default=math.inf)


@dataclass(frozen=True)
class Rating:
    """Each (num_joints,), in a hinge's units. What a drive does not state is infinite, and sets no limit.

    A motor is rated on its usual supply, whatever the robot's battery and the firmware's current limit.
    """

    stall_effort: np.ndarray  # [N m]
    free_speed: np.ndarray  # of the motor without a load [rad/s]
    speed: np.ndarray  # the same, times `STURDY` unless its gears are delicate
    acceleration: np.ndarray  # of its own armature at the stall effort, and likewise [rad/s^2]
    kt: np.ndarray  # [N m/A]; NaN for a drive that has no motor
    resistance: np.ndarray  # [ohm]; likewise

    @classmethod
    def of(cls, joints: Sequence[JointActuator], voltage: float) -> Self:
        """`voltage` is for the drives that have no usual supply [V]."""
        return cls(*np.array([_rated(joint, joint.usual_voltage or voltage) for joint in joints]).T)


def _rated(joint: JointActuator, voltage: float) -> tuple[float, ...]:
    drive = joint.drive.built()
    if isinstance(drive, VoltageDrive | CurrentDrive):
        amps = min(voltage / drive.resistance, drive.max_current if isinstance(drive, CurrentDrive) else math.inf)
        stall, free, motor = drive.kt * amps, voltage / drive.kt, (drive.kt, drive.resistance)
    else:
        stall = (joint.stall(voltage) if joint.stall else None) or math.inf
        free, motor = free_speed(joint, voltage), (math.nan, math.nan)
    speed, acceleration = (1.0, 1.0) if joint.delicate else STURDY
    return stall, free, free * speed, stall / joint.armature * acceleration, *motor
