"""From a model as an exporter wrote it to a short profile that says what was inferred."""

import json
import os
import re
import textwrap
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from sim2real.actuators import ActuatorConfig, BacklashEncoderBamActuator, ServoFit
from sim2real.actuators.kinds import ModelActuator
from sim2real.errors import InputError
from sim2real.evaluate.checks import describe_networks
from sim2real.evaluate.strength import tires
from sim2real.experiments.compose import assign, check_key, parse_overrides
from sim2real.experiments.servos import default_servos, has_own_servos, own_actuator
from sim2real.files import user_path, write_atomically
from sim2real.physics import Randomization
from sim2real.physics.simulation import check_setup
from sim2real.robot import Robot, RobotConfig
from sim2real.robot.config import AUTO, OWN_SERVOS
from sim2real.robot.home import bent_home, straighter_home
from sim2real.robot.joints import AS_BUILT, BENT
from sim2real.robot.sides import asymmetry
from sim2real.robot.statics import leg_servos

WIDTH = 118


def import_robot(
    model: Path,
    name: str,
    out: Path,
    servo: str | None = None,
    voltage: float | None = None,
    kp: float | None = None,
    overrides: Sequence[str] = (),
    force: bool = False,
) -> Path:
    """Write the profile `out`/robot/`name`.yaml, and return its path. `overrides` set keys of the profile."""
    file = new_profile(name, out, force)
    if not (model := user_path(model)).is_file():
        raise InputError(f"There is no file '{model}'. Give the path of an MJCF or a URDF.")

    given = _given(overrides)
    for key, value in {"servos.params": servo, "servos.kp": kp, "battery.voltage": voltage}.items():
        if value is not None:
            assign(given, key, value)
    values: dict[str, Any] = {"path": str(model.resolve())} | given
    comments = dict.fromkeys(given, "as given")
    robot = _infer_parts(values, comments)
    actuator = _infer_servos(robot, values, comments)
    if given.get("home") is None and tires(robot, actuator) and (home := straighter_home(robot)):
        values["home"] = home
        comments["home"] = "with straighter knees than the model's, on which these servos would run too hot [rad]"
        robot = Robot(RobotConfig.parse(values, "robot"))

    folder = file.parent.resolve()
    values["path"] = os.path.relpath(values["path"], folder)
    for holder, key in ((values["servos"], "params"), (values, "bus")):
        if isinstance(holder.get(key), str) and user_path(holder[key]).is_file():
            holder[key] = os.path.relpath(user_path(holder[key]).resolve(), folder)
    comments["path"] = "from this file's folder"
    text = "\n".join(_lines(name, robot, values, comments)) + "\n"
    folder.mkdir(parents=True, exist_ok=True)
    write_atomically(file, text)
    return file


def new_profile(name: str, out: Path, force: bool) -> Path:
    """Where the profile of that name goes. Unless `force` holds, there must be none yet."""
    if not re.fullmatch(r"[A-Za-z][\w-]{0,63}", name, re.ASCII) or name.lower() in (
        "null",
        "true",
        "false",
        "inf",
        "nan",
    ):
        raise InputError(
            f"--name '{name:.80}' cannot follow robot=. Begin with a letter; use letters, digits, _ and -."
        )
    if parse_overrides([f"robot={name}"])[0].value() != name:
        raise InputError(f"robot={name} means the shipped {name.lower()}. Choose another --name.")
    file = user_path(out) / "robot" / f"{name}.yaml"
    if file.exists() and not force:
        raise InputError(f"{file} exists, and may have your changes. Choose another --name, or add --force.")
    return file


def _given(overrides: Sequence[str]) -> dict[str, Any]:
    given: dict[str, Any] = {}
    keys = {"robot": RobotConfig(path="").model_dump(exclude={"path", "digest"})}
    for override in parse_overrides(overrides):
        if override.is_sweep_override() or override.is_delete() or not override.key_or_group.startswith("robot."):
            raise InputError(
                f"import takes single values for the profile, as robot.KEY=VALUE, not '{override.input_line}'."
            )
        check_key(override.key_or_group, keys)
        assign(given, override.key_or_group.removeprefix("robot."), override.value())
    return given


def _infer_parts(values: dict[str, Any], comments: dict[str, str]) -> Robot:
    """Add the held joints and the home pose to `values`, and return the robot that they then describe."""

    def load(**changes: Any) -> Robot:
        return Robot(RobotConfig.parse(values | changes, "robot"))

    robot = load()
    if "held" not in values and "joints" not in values and len(robot.foot_sites) > 1:
        driven = {*leg_servos(robot), *robot.config.head_joints}
        closes_loops = robot.model.neq > len(robot.gears)  # A servo off the legs may then work them through a linkage.
        if not closes_loops and (arms := [joint for joint in robot.joints if joint not in driven]):
            values["held"] = arms
            comments["held"] = "neither legs nor head, so their servos hold them at home; [] gives them to the policy"
    if values.get("home") is None:
        if robot.home_source in (AS_BUILT, BENT):
            values["home"] = bent_home(load(home={}))
            comments["home"] = (
                "inferred, for want of a keyframe: knees bent, weight over the feet; the rest are at 0 [rad]"
            )
        elif keyframe := re.fullmatch("keyframe '(.+)'", robot.home_source):
            values["home"], comments["home"] = keyframe[1], "the model's keyframe"
    return load()


def _infer_servos(robot: Robot, values: dict[str, Any], comments: dict[str, str]) -> ActuatorConfig:
    """Add the servos and the battery to `values`, and return the actuator that they describe."""
    servos = values["servos"] = {"params": AUTO} | values.get("servos", {})
    if servos["params"] == AUTO:
        # A Microduck variant has its servos, whatever gains its exporter wrote.
        servos["params"] = OWN_SERVOS if has_own_servos(robot) and not robot.daemon else default_servos(robot)
        comments["servos"] = "NOT KNOWN: the default, which suits this size. If yours differ, import again with --servo"
    if servos["params"] == OWN_SERVOS:
        actuator: ActuatorConfig = ModelActuator.parse(
            own_actuator(robot, servos | {"kind": BacklashEncoderBamActuator.__name__})
        )
        comments["servos"] = "the MJCF's own position actuators. A fit from --servo or `sim2real identify` is more real"
    else:
        fit = ServoFit.load(servos["params"])
        if servos.get("kp") is None:
            servos["kp"] = fit.usual_kp
            comments["servos"] += "; kp is the firmware's usual gain, and must be the real robot's"
        if "battery" not in values:
            values["battery"], comments["battery"] = {"voltage": fit.usual_voltage}, "the servo's usual voltage [V]"
        actuator = BacklashEncoderBamActuator.parse(servos, "robot.servos")
    check_setup(robot, actuator, Randomization())
    return actuator


def _quoted(value: Any) -> str:
    """JSON is YAML, and leaves no name to be read as a number. Nor is `${` in a name an interpolation."""
    return json.dumps(value, ensure_ascii=False).replace("${", "\\\\${")


def _commented(text: str) -> list[str]:
    printable = "".join(character if character.isprintable() else "?" for character in text)
    return textwrap.wrap(printable, WIDTH, initial_indent="# ", subsequent_indent="#   ", break_on_hyphens=False)


def _lines(name: str, robot: Robot, values: Mapping[str, Any], comments: Mapping[str, str]) -> Iterator[str]:
    size = f"{robot.mass:.3g} kg, legs of {robot.leg_length:.3g} m, {len(robot.servos)} servos"
    yield f"# {name}: {size}. Written by `sim2real import`, and yours to edit."
    for key, value in values.items():
        comment = f" # {comments[key]}" if key in comments else ""
        if value and isinstance(value, dict):
            yield f"{key}:{comment}"
            yield from (f"  {_key(inner)}: {_quoted(item)}" for inner, item in value.items())
        elif value and isinstance(value, list):
            yield f"{key}:{comment}"
            yield from (f"  - {_quoted(item)}" for item in value)
        else:
            yield f"{key}: {_quoted(value)}{comment}"

    yield ""
    yield "# Found in the model at each load. To change one, write it as a key."
    mirror, profile = robot.mirror, robot.config
    found = {"feet": profile.feet, "head_joints": profile.head_joints, "imu": robot.imu_site}
    for key, value in found.items():
        if key not in values:
            yield from _commented(f"{key}: {json.dumps(value, ensure_ascii=False)}")
    if mirror and "mirror" not in values:
        pairs = [(j, image) for j, image in enumerate(mirror.source) if j <= image]
        images = {robot.joints[j]: "-" * (mirror.sign[j] < 0) + robot.joints[image] for j, image in pairs}
        yield from _commented(f"mirror: {json.dumps(images, ensure_ascii=False)}")
    yield ""
    if "home" not in values:
        yield from _commented(f"The home pose is {robot.home_source}.")
    yield from _commented(f"Its networks will be {describe_networks(robot, asymmetry(robot) is None)}.")
    if followers := [*robot.gears, *robot.welded]:
        yield from _commented(f"These follow other joints, and have no servo: {', '.join(followers)}.")
    for note in robot.notes:
        yield from _commented(note.message)


def _key(name: str) -> str:
    """Bare if YAML cannot take it for anything but text."""
    is_bare = re.fullmatch(r"[A-Za-z]\w+", name, re.ASCII) and not re.fullmatch(
        "on|off|yes|no|true|false|null", name, re.I
    )
    return name if is_bare else json.dumps(name, ensure_ascii=False)
