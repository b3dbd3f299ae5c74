"""Which servos a robot is simulated with. They are named, or the model leaves no doubt, or the user is asked."""

from collections.abc import Mapping
from importlib import resources
from statistics import median
from typing import Any

import yaml

from sim2real.actuators import ServoFit
from sim2real.actuators.firmware import SERVOS
from sim2real.actuators.kinds import ModelActuator
from sim2real.errors import InputError
from sim2real.robot import Robot
from sim2real.robot.config import OWN_SERVOS
from sim2real.shipped import REFERENCE

LOAD = 2.0  # The reference servo suits a robot of up to this many times the reference's mass times its leg length,
LIGHTEST = 0.018  # if it weighs at least as much as that servo for each joint [kg],
STRONGEST = 2.5  # and its file does not state servos that are this many times as strong.


class NoServos(InputError):
    """Nothing says which servos the robot has."""


def _unlike_the_reference(robot: Robot) -> str | None:
    """Why the reference robot's servos cannot be this one's, in words."""
    if robot.mass * robot.leg_length > LOAD * REFERENCE["mass"] * REFERENCE["leg_length"]:
        return f"At {robot.mass:.3g} kg on legs of {robot.leg_length:.2g} m it is too heavy for"
    if robot.mass < LIGHTEST * len(robot.servos):
        return f"At {robot.mass:.3g} kg it is too light to have {len(robot.servos)} of"
    limits = [limit for own in robot.own_actuators.values() if (limit := own["max_effort"])]
    usual = ServoFit.load(REFERENCE["servos"]["params"]).stall_torque(REFERENCE["voltage"])
    return (
        f"Its actuators, of {median(limits):g} N m, are not" if limits and median(limits) > STRONGEST * usual else None
    )


def has_own_servos(robot: Robot) -> bool:
    """Whether the model has a position actuator on every servo joint."""
    return len(robot.own_actuators) == len(robot.servos)


def default_servos(robot: Robot, named: Any = None) -> Any:
    """What `robot.servos.params: auto` means: the reference's if they suit it, else those `named`, else its own."""
    if (reason := _unlike_the_reference(robot)) is None:
        return REFERENCE["servos"]["params"]
    if named or has_own_servos(robot):
        return named or OWN_SERVOS
    gains = "a URDF states no gains" if robot.urdf else "not every joint has a <position> actuator"
    raise NoServos(
        f"Which servos does {robot.config.portable_path()} have? {reason} the default XL330s, and {gains}. Name them "
        f"with `sim2real import --servo NAME`, or robot.servos.params=NAME: {', '.join(SERVOS)}, or a BAM JSON file."
    )


def named_servos(raw: Mapping[str, Any]) -> Any:
    """The fit that an unresolved config names outside its profile. Any will do if it asks the profile for none."""
    groups = [group for key in ("actuator", "real_actuator") if isinstance(group := raw.get(key), dict)]
    fits = [fit for group in groups if (fit := group.get("params")) and "${" not in str(fit)]
    unused = raw.get("resume") or "robot.servos.params" not in str(groups)
    return fits[0] if fits else REFERENCE["servos"]["params"] if unused else None


def own_actuator(robot: Robot, asked: Mapping[str, Any]) -> dict[str, Any]:
    """The config of the model's own actuators, in place of that of a BAM actuator whose `params` ask for them."""
    settings = [key for key in ("max_current", "max_supply_current", "impact_guard", "joints") if asked.get(key)]
    settings += ["joints"] if robot.config.servos.get("joints") else []
    if settings or asked["kind"] != "BacklashEncoderBamActuator":
        raise InputError(
            f"{f'actuator.{settings[0]}' if settings else asked['kind']} is for a BAM servo, and the robot has its "
            "model's own actuators. Leave it out, or name a servo with robot.servos.params."
        )
    values = {"figures": robot.own_actuators, "dt": robot.physics_dt, "kp": asked.get("kp")}
    actuator = ModelActuator.parse(values, "The model's actuators")
    actuator.declare(robot.servos)
    return actuator.plain()


def idle_ranges(randomization: Mapping[str, Any]) -> list[str]:
    """The keys of an unresolved `randomization` that the model's own actuators do not feel, and that are as shipped.

    A range that the user set stays, and is then refused by name.
    """
    folder = resources.files("sim2real.configs") / "randomization"
    shipped = [yaml.safe_load(file.read_text()) for file in folder.iterdir() if file.name.endswith(".yaml")]
    keys = [f"{name}_range" for name in ModelActuator.inert]
    return [key for key in keys if any(randomization.get(key) == config.get(key) for config in shipped)]
