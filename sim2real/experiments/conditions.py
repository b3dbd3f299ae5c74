"""The conditions that a command runs a policy under: the scorecard's, with a user's overrides."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from sim2real.errors import InputError
from sim2real.evaluate import EvalConfig
from sim2real.evaluate.scorecard import standard_conditions
from sim2real.experiments.compose import assign, check_key, compose_training, parse_overrides, search_path
from sim2real.interface import PolicyInterface
from sim2real.registry import ACTUATORS
from sim2real.robot import RobotConfig
from sim2real.robot.mjcf import read_mjcf
from sim2real.runs.folder import RunFolder
from sim2real.runtime import Policy
from sim2real.runtime.recording import Recording

GROUPS = ("robot", "actuator", "randomization", "physics", "harness")


def conditions_for(policy: Policy | Recording, overrides: Sequence[str], config_dir: Path | None = None) -> EvalConfig:
    """Stored values stay plain data: only the overrides pass through Hydra."""
    parsed = parse_overrides(overrides)
    chosen = {override.key_or_group: str(override.input_line) for override in parsed if override.key_or_group in GROUPS}
    ours = "robot" in policy.training  # Another trainer's policy gets the robot and servos that training defaults to.
    composed = compose_training([*chosen.values(), *search_path(config_dir)]) if chosen or not ours else {}
    actuator = composed["actuator"] if "actuator" in chosen else None
    values = standard_conditions(policy.training if ours else composed, actuator)

    values["robot"] = _located(RobotConfig.parse(values["robot"], "robot"), Path(policy.name).parent).plain()
    values |= {group: composed[group] for group in chosen.keys() - {"actuator"}}
    if "randomization" in chosen:
        inert = ACTUATORS[values["actuator"]["kind"]].parse(values["actuator"], "actuator").inert
        values["randomization"] |= {"daemon_share": 0.0} | {f"{name}_range": None for name in inert}
    for override in parsed:
        if override.is_sweep_override() or override.is_delete():
            raise InputError(
                f"'{override.input_line}' must set one value. Write a range as [low,high], and none as null."
            )
        if override.key_or_group not in GROUPS:
            if not override.is_add():
                check_key(override.key_or_group, values)
            assign(values, override.key_or_group, override.value())
    config = EvalConfig.parse(values)
    if ours or isinstance(policy, Recording):
        return config
    return config.model_copy(update={"robot": _with_home(config.robot, policy.interface)})


def _with_home(robot: RobotConfig, interface: PolicyInterface) -> RobotConfig:
    """mjlab keeps the home pose outside the MJCF, so a file without a keyframe takes the policy's."""
    if robot.home is not None:
        return robot
    spec, model = read_mjcf(robot.file())
    if model.nkey or not all(map(spec.joint, interface.joints)):
        return robot
    return robot.model_copy(update={"home": dict(zip(interface.joints, interface.home, strict=True))})


def _located(robot: RobotConfig, folder: Path) -> RobotConfig:
    """A policy has only the name of its robot's file. The config beside it has the path, if it is its run's."""
    with suppress(InputError):
        stored = RobotConfig.parse(RunFolder(folder).read_config().get("robot"))
        if stored.portable_path() == robot.path:
            return robot.model_copy(update={"path": stored.path})
    return robot
