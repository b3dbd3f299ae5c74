"""From a robot's logs to a folder with its fitted profile and the report."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryFile
from typing import Any

import yaml

from sim2real.actuators import BacklashEncoderBamActuator, FrictionDRBamActuator
from sim2real.errors import InputError
from sim2real.evaluate import EvalConfig
from sim2real.experiments.compose import literal, parse_overrides
from sim2real.experiments.conditions import conditions_for, say_conditions
from sim2real.experiments.importer import new_profile
from sim2real.files import write_atomically, write_json
from sim2real.fit.fitting import Fit, fit_robot
from sim2real.fit.profile import profile_keys
from sim2real.fit.report import write_report
from sim2real.robot import Robot, RobotConfig
from sim2real.robot.copy import ModelFiles
from sim2real.runtime.recording import Recording
from sim2real.shipped import asset

MOST_LOGS = 200


@dataclass(frozen=True)
class Fitted:
    """`profile` is None if the fitted robot is further than the nominal one from the stretches that were left out."""

    fit: Fit
    profile: Path | None
    report: Path


def fit_logs(
    files: Sequence[Path],
    name: str,
    out: Path,
    overrides: Sequence[str] = (),
    config_dir: Path | None = None,
    force: bool = False,
) -> Fitted:
    """Write `out`/robot/`name`.yaml, and the report and its figures into `out`/fits/`name`."""
    profile = new_profile(name, out, force)
    logs = _loaded(files)
    config = _conditions(logs, overrides, config_dir)
    nominal = config.robot.model_copy(update={"measured": None})
    actuator = BacklashEncoderBamActuator.parse(config.actuator.plain() | {"kind": BacklashEncoderBamActuator.__name__})
    with TemporaryFile(dir=next(above for above in profile.parents if above.exists())):
        say_conditions(config, logs[0])  # A folder that cannot be written has shown by now.
    fit = fit_robot(logs, Robot(nominal, backlash=True), actuator, config.physics)

    folder = profile.parents[1] / "fits" / name
    folder.mkdir(parents=True, exist_ok=True)
    write_json(folder / "fit.json", fit.plain())
    write_report(fit, name, folder / "report.html")
    if fit.improved:
        _write_profile(profile, fit.robot.config, profile_keys(fit), folder)
    return Fitted(fit, profile if fit.improved else None, folder / "report.html")


def _loaded(files: Sequence[Path]) -> list[Recording]:
    if not files or len(files) > MOST_LOGS:
        raise InputError(f"Give from 1 to {MOST_LOGS} logs, not {len(files)}.")
    logs = [Recording.load(file) for file in files]
    seen: dict[bytes, Recording] = {}
    for log in logs:
        if (first := seen.setdefault(log.joint_pos[:500].tobytes(), log)) is not log:
            raise InputError(f"{log.name} repeats {first.name}, so the fit would be checked on what it saw. Give one.")
    return logs


def _conditions(logs: Sequence[Recording], overrides: Sequence[str], config_dir: Path | None) -> EvalConfig:
    """The nominal robot and servos, on which all the logs must agree."""
    for override in parse_overrides(overrides):
        if override.key_or_group.partition(".")[0] not in ("robot", "actuator", "physics"):
            raise InputError(f"'{override.input_line}' would do nothing: a fit takes robot, actuator and physics keys.")
    engine = [] if any(each.key_or_group == "physics" for each in parse_overrides(overrides)) else ["physics=auto"]
    configs = {str(log.training): log for log in reversed(logs)}.values()
    *others, (first, config) = ((log, conditions_for(log, [*engine, *overrides], config_dir)) for log in configs)
    if not isinstance(config.actuator, FrictionDRBamActuator):
        raise InputError(
            f"A fit needs servos with a motor, and the robot has {config.actuator.summary()}. Name its servos with "
            "robot.servos.params=NAME."
        )
    for log, own in others:
        if own.robot.portable_path() != config.robot.portable_path():
            raise InputError(
                f"{log.name} is of {own.robot.portable_path()}, and {first.name} of {config.robot.portable_path()}. "
                "Give the logs of one robot."
            )
        if _gains(own) != _gains(config):
            raise InputError(f"{log.name} and {first.name} ran at different servo gains. Fit logs of one gain.")
    return config


def _gains(config: EvalConfig) -> dict[str, float | None]:
    joints = config.checked_robot().servos
    return {name: servo.firmware_kp for name, servo in zip(joints, config.actuator.declare(joints), strict=True)}


def _write_profile(file: Path, robot: RobotConfig, keys: dict[str, Any], folder: Path) -> None:
    """A model that does not ship is copied, so that the folder works wherever it lies."""
    values = robot.model_dump(mode="json", exclude={"digest", "kept_at"}, exclude_defaults=True) | {
        "daemon": robot.daemon
    }
    if not robot.file().is_relative_to(asset()):
        (model := ModelFiles(robot.file())).write(folder / "model")
        values["path"] = f"../fits/{folder.name}/model/{model.name}"
    values = {key: value for key, value in values.items() if key != "servos"} | keys
    values["servos"] = values.pop("servos")  # The longest comes last.
    header = f"# {folder.name}: written by `sim2real fit`, and yours to edit. Its report is in ../fits/{folder.name}.\n"
    file.parent.mkdir(exist_ok=True)
    write_atomically(
        file, header + yaml.safe_dump(literal(values), sort_keys=False, default_flow_style=None, width=118)
    )
