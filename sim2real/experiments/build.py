"""What the recipe depends on besides a robot's size: how stiff and how quick its legs are, and what parts it has."""

from dataclasses import dataclass
from itertools import compress
from statistics import median
from typing import Any, Self

from sim2real.actuators import BacklashEncoderBamActuator, FrictionDRBamActuator
from sim2real.actuators.kinds import AnyActuator, stiffness
from sim2real.actuators.rating import free_speed
from sim2real.evaluate.strength import tires
from sim2real.robot import Robot, RobotConfig
from sim2real.robot.geometry import ancestors, posed
from sim2real.robot.scale import Scale
from sim2real.settings import Settings
from sim2real.shipped import REFERENCE

ALIKE = 0.8  # From this share of the reference robot's figure on, a robot counts as the same.


class _Servos(Settings):
    actuator: AnyActuator


@dataclass(frozen=True)
class Build:
    """A robot as the recipe sees it. Dynamically similar robots have the same build.

    Attributes:
        compliance: How far a leg's median joint gives way under its share of the weight. It is 0 for rigid servos.
        quickness: That joint's speed without a load. Both are shares of the reference robot's at this size, up to 1.
        feet: Their number.
        has_head: Whether head commands address any joint.
        ankle_roll: Whether it is a biped whose legs have a second sideways joint, below the hip's.
        tires: Whether it is a biped whose servos would run too hot at the usual speeds.
    """

    compliance: float
    quickness: float
    feet: int
    has_head: bool
    ankle_roll: bool
    tires: bool

    @classmethod
    def of(cls, profile: RobotConfig, actuator: Any) -> Self:
        """For a complete profile, and the `actuator` group of a config as plain data."""
        robot, servos = Robot(profile), _Servos.parse({"actuator": actuator}).actuator
        # Other servos and laws are tried on the reference robot to be compared with its own, so at the same pace,
        # and other laws under the whole of the same recipe.
        is_reference = profile.scale == Scale(length=1, mass=1) and profile.servos == REFERENCE["servos"]
        if is_reference and not isinstance(servos, FrictionDRBamActuator):
            servos = BacklashEncoderBamActuator.parse(profile.servos)
        legs = list(compress(servos.declare(robot.servos), _is_on_a_leg(robot)))
        voltage, feet = profile.battery.voltage, len(robot.foot_sites)
        [usual] = BacklashEncoderBamActuator.parse(REFERENCE["servos"]).declare(["any"])
        usual_stiffness = robot.scaled(stiffness(usual, REFERENCE["voltage"]), "Nm/rad") * 2 / max(feet, 2)
        usual_speed = robot.scaled(free_speed(usual, REFERENCE["voltage"]), "rad/s")
        known = [value for joint in legs if (value := stiffness(joint, voltage))]
        compliance = usual_stiffness / median(known) if known else 1.0
        quickness = median(free_speed(joint, voltage) for joint in legs) / usual_speed if legs else 1.0
        axes = posed(robot.model, robot.home_qpos).xaxis[robot.joint_ids(robot.servos)][_is_on_a_leg(robot)]
        ankle_roll = feet == 2 and sum(abs(axes).argmax(axis=1) == 0) >= 4
        has_head, too_hot = len(robot.head_slots) > 0, not is_reference and tires(robot, servos)
        return cls(_share(compliance), _share(quickness), feet, has_head, bool(ankle_roll), too_hot)


def _share(ratio: float) -> float:
    return 1.0 if ratio >= ALIKE else round(ratio, 2)


def _is_on_a_leg(robot: Robot) -> list[bool]:
    """For each servo."""
    legs = {body for foot in robot.foot_bodies for body in ancestors(robot.model, foot)}
    return [body in legs for body in robot.model.jnt_bodyid[robot.joint_ids(robot.servos)]]
