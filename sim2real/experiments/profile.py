"""Completing a robot's profile: what is inferred from its model, and the files that it names."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from sim2real.actuators import BacklashEncoderBamActuator
from sim2real.deploy.hardware.busmap import BusMap
from sim2real.errors import InputError
from sim2real.files import read_json, user_path
from sim2real.robot import Robot, RobotConfig

if TYPE_CHECKING:
    from sim2real.learn.config import TrainConfig


def completed(values: Mapping[str, Any]) -> RobotConfig:
    """The profile with its `scale` and its `daemon` settled, which the other groups' figures depend on."""
    profile = RobotConfig.parse(values, "robot")
    if profile.scale and profile.daemon != "auto":
        return profile
    inferred = Robot(profile).config
    return profile.model_copy(update={"scale": inferred.scale, "daemon": inferred.daemon})


def self_contained(profile: RobotConfig) -> RobotConfig:
    """With the servo fits and the bus map that it names as their contents, so that a run needs none of those files."""
    servos = BacklashEncoderBamActuator.parse(profile.servos, "robot.servos").plain()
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
