"""The config that a run goes on with: its own, with those overrides that leave its training as it was."""

from collections.abc import Sequence
from contextlib import suppress

from sim2real.errors import InputError
from sim2real.evaluate.trained import changed, check_model, in_run, model_note
from sim2real.experiments.compose import assign, composed, lookup, parse_overrides, plain, resolved
from sim2real.experiments.profile import typed
from sim2real.learn.config import TrainConfig
from sim2real.messages import say
from sim2real.robot import RobotConfig
from sim2real.robot.config import AUTO
from sim2real.robot.copy import ModelFiles
from sim2real.runs.folder import RunFolder

PHYSICS = ("threads", "lanes", "max_contacts", "self_collision")
MAY_CHANGE = ("max_steps", "selection", "logger", *(f"physics.{key}" for key in PHYSICS))


def resumed(run: RunFolder, overrides: Sequence[str]) -> TrainConfig:
    """Refuse an override that would change the training. One that repeats what the run has is no change."""
    stored = TrainConfig.parse(run.read_config(), str(run.config))
    robot, keys = in_run(stored.robot, run), [override.key_or_group for override in parse_overrides(overrides)]
    config = composed(overrides)
    profile = robot.plain()
    if any(key.partition(".")[0] in ("robot", "experiment") for key in keys):
        named, values = {"robot": resolved(config.robot)}, {"robot": profile}
        if "robot" in keys or ("experiment" in keys and named["robot"]["path"] == robot.path):
            kept = {key: profile[key] for key in ("scale", "daemon") if named["robot"][key] in (None, "auto")}
            if named["robot"]["servos"]["params"] == AUTO:
                kept["servos"] = named["robot"]["servos"] | {"params": robot.servos["params"]}
            values["robot"] = named["robot"] | kept | {"loader": robot.loader}
        for key in (key for key in keys if key.startswith("robot.")):
            assign(values, key, lookup(named, key))
        profile = values["robot"] | ({"kept_at": None} if "robot.path" in keys else {})
    asked = typed(plain(config, profile))
    if asked.robot.kept_at is None:
        robot = _same_model(robot, asked.robot, run)
    check_model(robot)
    if robot.digest is None and (note := model_note(robot, robot)):
        say(f"Warning: {note}")

    values, wanted = stored.model_copy(update={"robot": robot}).plain(), asked.plain()
    for key in keys:
        if key.startswith(MAY_CHANGE):
            assign(values, key, lookup(wanted, key))
    going_on = TrainConfig.parse(values)
    have, wanted = going_on.comparable(), asked.comparable()
    for key in keys:
        compared = "actuator" if key.startswith("robot.servos") else key
        if lookup(have, compared) != lookup(wanted, compared) or (key == "experiment" and have != wanted):
            raise InputError(
                f"'{key}' differs from the run in {run.path} and cannot change. Leave it out, or start a new run."
            )
    return going_on


def _same_model(own: RobotConfig, named: RobotConfig, run: RunFolder) -> RobotConfig:
    """The run's robot, which is now also to be found where `named` is, if that is the same model."""
    digest = own.digest
    with suppress(InputError):  # A version 1 run has no digest, and its model may have moved.
        digest = digest or ModelFiles(own.file()).digest
    if digest not in (None, ModelFiles(named.file()).digest):
        raise InputError(
            f"{named.path} is not the model that the run in {run.path} trained on{changed(own, named.file())}. "
            "Leave the robot out to go on with the run's own, or start a new run."
        )
    return own if own.kept_at else own.model_copy(update={"path": named.path})
