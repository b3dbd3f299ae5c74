"""The conditions that a command runs a policy under: the scorecard's, with a user's overrides."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from hydra.core.override_parser.types import Override
from omegaconf import OmegaConf

from sim2real.errors import InputError
from sim2real.evaluate import EvalConfig
from sim2real.evaluate.body import body_of
from sim2real.evaluate.checks import say_servos
from sim2real.evaluate.foreign import on_robot
from sim2real.evaluate.scorecard import standard_conditions
from sim2real.evaluate.trained import check_model, model_note, trained_robot
from sim2real.experiments.compose import (
    assign,
    check_key,
    composed,
    parse_overrides,
    plain,
    resolved,
    search_path,
    unresolved,
)
from sim2real.experiments.profile import completed, self_contained
from sim2real.experiments.servos import named_servos
from sim2real.messages import say
from sim2real.registry import ACTUATORS
from sim2real.robot import Robot, RobotConfig
from sim2real.robot.mjcf import read_mjcf
from sim2real.runtime import Policy
from sim2real.runtime.recording import Recording

GROUPS = ("robot", "actuator", "randomization", "physics", "harness")


def conditions_for(
    policy: Policy | Recording, overrides: Sequence[str], config_dir: str | Path | None = None
) -> EvalConfig:
    """What `policy` was trained on, under the scorecard's ranges, and over that the overrides.

    Stored values stay plain data: only the overrides pass through Hydra.
    """
    parsed = parse_overrides(overrides)
    for override in parsed:
        if override.is_sweep_override() or override.is_delete():
            raise InputError(
                f"'{override.input_line}' must set one value. Write a range as [low,high], and none as null."
            )
    chosen = {override.key_or_group: str(override.input_line) for override in parsed if override.key_or_group in GROUPS}
    of_robot = [override for override in parsed if override.key_or_group.startswith("robot.")]
    ours = "robot" in policy.training  # Another trainer's policy gets the robot and servos that training defaults to.
    new_servos = not ours or "actuator" in chosen or any(o.key_or_group.startswith("robot.servos") for o in of_robot)
    config = composed([*chosen.values(), *search_path(config_dir)]) if chosen or new_servos else None

    named = RobotConfig.parse(resolved(config.robot), "robot") if config and ("robot" in chosen or not ours) else None
    new_servos |= bool(named and named.servos != RobotConfig(path="").servos)
    if named and ours and config and "${reference:" in str(unresolved(config.robot.battery)["voltage"]):
        named = named.model_copy(update={"battery": trained_robot(policy).battery})  # That profile gives none.
    fits: list[Any] = [override.value() for override in parsed if override.key_or_group == "actuator.params"]
    fits += [trained_robot(policy).servos["params"] if ours else config and named_servos(unresolved(config))]
    robot = _robot(policy, named, of_robot, fits[0])
    groups = plain(OmegaConf.masked_copy(config, [*GROUPS, "real_actuator"]), robot.plain()) if config else {}
    values = standard_conditions(robot, policy.training, groups["actuator"] if new_servos else None)
    values |= {group: groups[group] for group in chosen.keys() - {"actuator", "robot"}}
    if "randomization" in chosen:
        inert = ACTUATORS[values["actuator"]["kind"]].parse(values["actuator"], "actuator").inert
        values["randomization"] |= {"daemon_share": 0.0} | {f"{name}_range": None for name in inert}
    _apply([o for o in parsed if o.key_or_group not in GROUPS and o not in of_robot], values)
    return EvalConfig.parse(values)


def say_conditions(config: EvalConfig, *policies: Policy | Recording) -> None:
    """Name the servos, and say what a scorecard would warn of. Call it once the input is known to be good."""
    if "robot" in policies[0].training and (note := model_note(trained_robot(policies[0]), config.robot)):
        say(f"Warning: {note}")
    for policy in policies:
        for note in policy.notes if isinstance(policy, Policy) else ():
            say(f"{policy.name}: {note}")
    say_servos(config.robot, config.actuator)


def as_run(policy: Policy, config: EvalConfig) -> Policy:
    """For commands without a scorecard: the policy as it runs under `config`, with its robot's limits and body."""
    if policy.foreign or not (policy.interface.limits and policy.body):
        robot = config.checked_robot()
        return on_robot(policy, robot).within(robot.ranges, body_of(robot, config.actuator))
    return policy


def _apply(overrides: Sequence[Override], values: dict[str, Any]) -> None:
    for override in overrides:
        if not override.is_add():
            check_key(override.key_or_group, values)
        assign(values, override.key_or_group, override.value())


def _robot(
    policy: Policy | Recording, named: RobotConfig | None, overrides: Sequence[Override], fit: Any
) -> RobotConfig:
    """The policy's own profile, or one that was `named`."""
    trained = trained_robot(policy) if "robot" in policy.training else None
    robot = named or trained
    assert robot
    values = {"robot": robot.plain()}
    if trained is None and (rate := _own_rate(policy)) and rate != robot.control_hz:
        values["robot"] |= {"control_hz": rate, "physics_hz": None, "daemon": robot.daemon and "auto"}
    _apply(overrides, values)
    if any(override.key_or_group == "robot.path" for override in overrides):
        values["robot"] |= {"kept_at": None, "digest": None}
        if Path(str(values["robot"]["path"])).name != Path(robot.path).name:
            values["robot"].pop("loader", None)  # Old rules are only for the model that was trained on.
    robot = RobotConfig.parse(values["robot"], "robot")
    check_model(robot)
    if isinstance(policy, Policy) and policy.foreign:
        robot = _with_own_joints(_with_home(robot, policy.foreign.home), policy)
    return self_contained(completed(robot.plain(), fit))


def _own_rate(policy: Policy | Recording) -> float | None:
    """The rate [Hz] that another trainer's policy declares, or that its log was recorded at."""
    if isinstance(policy, Recording):
        return round(1 / policy.control_dt, 9)
    return policy.foreign.control_hz if policy.foreign else 1 / policy.interface.control_dt


def _with_own_joints(profile: RobotConfig, policy: Policy) -> RobotConfig:
    """Another trainer's policy gets the held joints that it lists: it may see or drive them, and has its own home.

    They stay held if only that tells which joints it drives.
    """
    if not (profile.held and policy.foreign):
        return profile
    robot, listed = Robot(profile), policy.foreign.home
    joints = (*robot.joints, *(name for name in robot.held if name in listed))
    held = tuple(name for name in robot.held if name not in listed)
    released = profile.model_copy(update={"joints": joints, "held": held})
    try:
        on_robot(policy, Robot(released))
    except InputError:
        return profile
    return released


def _with_home(robot: RobotConfig, home: Mapping[str, float]) -> RobotConfig:
    """mjlab keeps the home pose outside the MJCF, so a file without a keyframe takes the policy's."""
    if robot.home is not None:
        return robot
    spec, model = read_mjcf(robot.file())
    known = {name: angle for name, angle in home.items() if spec.joint(name)}
    return robot.model_copy(update={"home": known}) if known and not model.nkey else robot
