"""Completing a robot's profile: what is inferred from its model, and the files that it names."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from sim2real.actuators import BacklashEncoderBamActuator
from sim2real.deploy.hardware.busmap import BusMap
from sim2real.errors import InputError
from sim2real.experiments.servos import default_servos
from sim2real.files import read_json, user_path
from sim2real.robot import Robot, RobotConfig
from sim2real.robot.config import AUTO, OWN_SERVOS

if TYPE_CHECKING:
    from sim2real.learn.config import TrainConfig


def completed(values: Mapping[str, Any], named_servos: Any = None) -> RobotConfig:
    """The profile with its `scale`, `daemon` and servos settled, which the other groups' figures depend on.

    `named_servos` is a fit that was named elsewhere, for a robot that the default servos do not suit.
    """
    profile = RobotConfig.parse(values, "robot")
    servos = {"params": AUTO} | profile.servos
    if profile.scale and profile.daemon != "auto" and servos["params"] != AUTO:
        return profile
    robot = Robot(profile)
    if servos["params"] == AUTO:
        servos["params"] = default_servos(robot, named_servos)
    return profile.model_copy(update={"scale": robot.config.scale, "daemon": robot.config.daemon, "servos": servos})


def self_contained(profile: RobotConfig) -> RobotConfig:
    """With the servo fits and the bus map that it names as their contents, so that a run needs none of those files."""
    servos = profile.servos
    if servos.get("params") not in (AUTO, OWN_SERVOS):
        servos = BacklashEncoderBamActuator.parse(servos, "robot.servos").plain()
        del servos["kind"]
    bus = profile.bus
    try:
        bus = read_json(user_path(bus)) if isinstance(bus, str) else bus
        if bus is not None:
            BusMap.parse(bus, "the map")
    except InputError as error:
        raise InputError(f"robot.bus: {error}") from None
    return profile.anchored().model_copy(update={"servos": servos, "bus": bus})


def typed(values: Mapping[str, Any]) -> "TrainConfig":
    """A composed config, checked, with a profile that names no file but its model."""
    from sim2real.learn.config import TrainConfig

    config = TrainConfig.parse({key: value for key, value in values.items() if key not in ("run_dir", "resume")})
    return config.model_copy(update={"robot": self_contained(config.robot)})
