"""Hydra's composition and override grammar, with its errors turned into one clear line."""

import copy
import difflib
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cache, partial
from importlib import resources
from pathlib import Path
from typing import Any

import yaml
from hydra import compose, initialize_config_module
from hydra.core.global_hydra import GlobalHydra
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import Override
from hydra.errors import HydraException, MissingConfigException
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import MissingMandatoryValue, OmegaConfBaseException

from sim2real.errors import InputError, unknown
from sim2real.experiments.resolvers import register_resolvers, settle_build
from sim2real.experiments.user_configs import coming_first
from sim2real.experiments.user_configs import search_path as search_path

CONFIG_MODULE = "sim2real.configs"
GROUPS = ("task", "robot", "actuator", "randomization", "physics", "harness", "algorithm", "logger", "experiment")
PATH_KEYS = ("run_dir", "resume", "init_from", "path", "params", "network", "usd", "bus", "clip")

# Names that other trainers use, and what is meant by them here.
HINTS = {
    "frictionloss": "BAM sets each joint's friction at every step: use randomization.friction_scale_range.",
    "hydra.run": "Choose the folder with run_dir=DIR.",
    "randomize_bam_friction": "Here it is randomization.friction_scale_range.",
}


def parse_overrides(overrides: Sequence[str]) -> list[Override]:
    parsed = []
    for text in overrides:
        try:
            parsed.append(OverridesParser.create().parse_override(_quoted(text)))
        except HydraException:
            raise InputError(
                f"Cannot read the override '{text}'. Write key=value, and a range as key=[low,high]."
            ) from None
    return parsed


def _quoted(text: str) -> str:
    """Outside quotes, Hydra refuses accents, brackets and the like in a path, and reads `2026.10` as a number."""
    key, equals, value = text.partition("=")
    name = key.lstrip("+")
    if name.rsplit(".", 1)[-1] in PATH_KEYS:
        is_number = re.fullmatch(r"-?[\d_.]+(e-?\d+)?|-?inf|nan", value, re.IGNORECASE)
        if is_number or not re.fullmatch(r"""[\w./,-]*|["'{$].*""", value, re.ASCII):
            return f"{key}={_in_quotes(value)}"
    if name in GROUPS and equals:  # Every group has a default, so `+experiment=NAME` can only mean to choose.
        return f"{name}={value if _is_file_name(name, value) else value.lower()}"
    return text


def path_override(key: str, path: Path | str) -> str:
    """An override that names a file. In quotes, a comma in its name does not ask for a sweep."""
    return f"{key}={_in_quotes(str(path))}" if "," in str(path) else f"{key}={path}"


def _in_quotes(value: str) -> str:
    return "'" + re.sub(r"(\\*)('|$)", lambda found: 2 * found[1] + (found[2] and "\\'"), value) + "'"


def _is_file_name(group: str, name: str) -> bool:
    """Whether `name` may be a user's own config: only the shipped choices are matched in any letter case."""
    return not all(is_shipped(group, choice.lower()) for choice in name.split(","))


def is_shipped(group: str, name: str) -> bool:
    """Whether this package has a config of that name in that group."""
    return group in GROUPS and (Path(str(resources.files(CONFIG_MODULE))) / group / f"{name}.yaml").is_file()


def lines(overrides: Sequence[Override]) -> list[str]:
    return [str(override.input_line) for override in overrides]


@contextmanager
def explained() -> Iterator[None]:
    """Raise Hydra's errors as `InputError`."""
    try:
        yield
    except MissingConfigException as error:
        group, _, name = str(error.missing_cfg_file).rpartition("/")
        raise unknown(group or "config", name, error.options or ()) from None
    except MissingMandatoryValue as error:
        raise InputError(f"{error.full_key} has no default. Add {error.full_key}=VALUE.") from None
    except InputError:
        raise
    except (HydraException, OmegaConfBaseException, yaml.YAMLError, ValueError, RecursionError) as error:
        raise InputError(f"Cannot compose the config: {' '.join(str(error).split())}") from None


@contextmanager
def started(overrides: Sequence[str]) -> Iterator[Any]:
    """Hydra, ready to compose `overrides`."""
    register_resolvers()
    paths: list[Any] = [o.value() for o in parse_overrides(overrides) if o.key_or_group == "hydra.searchpath"]
    folders = [str(location) for path in paths if isinstance(path, list) for location in path]
    outer = GlobalHydra.instance().hydra  # of a program that uses Hydra itself
    GlobalHydra.instance().clear()
    try:
        with coming_first(folders), initialize_config_module(CONFIG_MODULE, job_name="sim2real", version_base="1.3"):
            yield GlobalHydra.instance().hydra
    finally:
        GlobalHydra.instance().hydra = outer


def resolved(node: Any) -> Any:
    with explained():
        return OmegaConf.to_container(node, resolve=True, throw_on_missing=True) if OmegaConf.is_config(node) else node


def plain(config: DictConfig, robot: Mapping[str, Any] | None = None) -> dict[str, Any]:
    """As plain data, with every figure brought to the size of its robot, or of `robot` in its place."""
    from sim2real.experiments.build import Build
    from sim2real.experiments.profile import completed
    from sim2real.experiments.servos import named_servos
    from sim2real.physics import Randomization
    from sim2real.robot.battery import Battery

    config = copy.deepcopy(config)
    OmegaConf.set_readonly(config, False)
    OmegaConf.set_struct(config, False)
    asked = robot or resolved(config.robot)
    named = named_servos(unresolved(config))
    config.robot = literal((profile := completed(asked, named)).plain())
    with explained():
        voltages = Randomization.parse({"vin_range": resolved(config.randomization.get("vin_range"))}, "randomization")
    if (battery := profile.battery.trained_at(voltages.vin_range)) != profile.battery:
        if profile.battery != Battery():
            raise InputError(
                "randomization.vin_range is {:g} to {:g} V, and the robot's battery gives {:g} to {:g} V. Leave the "
                "range out, or change robot.battery.".format(*battery.at_rest, *profile.battery.at_rest)
            )
        config.robot = literal((profile := completed({**asked, "battery": battery.plain()}, named)).plain())
    _follow_the_model(config, profile)
    actuator = _over_own_servos(resolved(config.actuator), profile.servos)
    settle_build(config, build := cache(partial(Build.of, profile, actuator)))
    if "task" in config:
        build()  # Here its errors read as they are, and not as an interpolation's.
    values: dict[str, Any] = resolved(config)
    if isinstance(rewards := lookup(values, "task.rewards"), dict):
        for name in [
            name for name, term in rewards.items() if isinstance(term, dict) and term.get("weight", 0) is None
        ]:
            del rewards[name]
    return values | {key: _over_own_servos(values[key], profile.servos) for key in ("actuator", "real_actuator")}


def _over_own_servos(servos: Any, own: Mapping[str, Any]) -> Any:
    """An actuator config, with the profile's entries for single joints beneath its own."""
    if isinstance(servos, dict) and "params" in servos and isinstance(joints := servos.get("joints"), dict):
        return servos | {"joints": {**(own.get("joints") or {}), **joints}}
    return servos


def _follow_the_model(config: DictConfig, profile: Any) -> None:
    """Settle what the groups leave to the robot's model: its own actuators, and whether networks are symmetric."""
    from sim2real.experiments.servos import idle_ranges, own_actuator
    from sim2real.robot import Robot
    from sim2real.robot.config import AUTO, OWN_SERVOS
    from sim2real.robot.sides import asymmetry

    if profile.measured:
        _use_measured_ranges(config.randomization, profile.measured.ranges)
    for key, asked in [(key, resolved(config.get(key))) for key in ("actuator", "real_actuator")]:
        if isinstance(asked, dict) and asked.get("params") == OWN_SERVOS:
            config[key] = literal(own_actuator(Robot(profile), asked))
            for name in idle_ranges(unresolved(config.randomization)) if key == "actuator" else ():
                config.randomization[name] = None
    if "algorithm" in config and str(config.algorithm.get("symmetric")).lower() == AUTO:
        config.algorithm.symmetric = asymmetry(Robot(profile)) is None


def _use_measured_ranges(randomization: DictConfig, ranges: Mapping[str, Any]) -> None:
    """In place of those that are as in `randomization=default`. A range that the user or a recipe chose stays."""
    usual = yaml.safe_load((resources.files(CONFIG_MODULE) / "randomization" / "default.yaml").read_text())
    choices, written = [key for key in usual if key.endswith("_range")], unresolved(randomization)
    for key, bounds in ranges.items():
        if key not in choices:
            raise unknown("key in robot.measured.ranges", key, choices)
        if written.get(key) == usual[key]:
            randomization[key] = list(bounds)


def unresolved(node: DictConfig) -> Any:
    """As plain data, with its interpolations as they were written."""
    return OmegaConf.to_container(node)


def literal(value: Any) -> Any:
    """Plain data that OmegaConf will not interpolate: a stored profile is a stranger's text."""
    if isinstance(value, dict):
        return {key: literal(item) for key, item in value.items()}
    if isinstance(value, list):
        return [literal(item) for item in value]
    return re.sub(r"(\\*)\$\{", r"\1\1\\${", value) if isinstance(value, str) else value


def composed(overrides: Sequence[str]) -> DictConfig:
    """The training config with `overrides`, whose keys are checked. Nothing is resolved yet."""
    parsed = parse_overrides(overrides)
    for override in parsed:
        if override.is_sweep_override():
            raise InputError(
                f"'{override.input_line}' lists several values. Add -m to sweep them, or write a range as [low,high]."
            )
        if override.is_delete() and override.key_or_group in GROUPS:
            raise InputError(
                f"'{override.input_line}' removes a whole group. Choose from it: {override.key_or_group}=NAME."
            )
    choices = [o for o in parsed if o.key_or_group in (*GROUPS, "hydra.searchpath") or o.is_add() or o.is_force_add()]
    with explained(), started(overrides):
        base: Any = OmegaConf.to_container(compose("train", lines(choices)))
        if "experiment" in base:
            raise InputError("An experiment sets keys at the top level. Make its first line `# @package _global_`.")
        for override in parsed:
            if override not in choices and not re.match(r"hydra[./](?!run\b)", override.key_or_group):
                check_key(override.key_or_group, base)
        return compose("train", lines(parsed))


def compose_training(overrides: Sequence[str], robot: Mapping[str, Any] | None = None) -> dict[str, Any]:
    """The training config with `overrides`, as plain data. See `plain`."""
    return plain(composed(overrides), robot)


def dotted_keys(values: Mapping[str, Any]) -> Iterator[str]:
    for key, value in values.items():
        yield key
        if isinstance(value, dict):
            yield from (f"{key}.{inner}" for inner in dotted_keys(value))


def check_key(key: str, values: Mapping[str, Any]) -> None:
    """Refuse a key that `values` does not have, naming the one that was probably meant."""
    known = list(dotted_keys(values))
    if key in known or lookup(values, key) is not None:
        return
    leaf = key.rsplit(".", 1)[-1]
    hint = next((hint for word, hint in HINTS.items() if word in key), None)
    closest = [k for k in known if k.endswith((f".{leaf}", f".{leaf}_range"))] or difflib.get_close_matches(
        key, known, n=1
    )
    remedy = hint or (f"Closest: '{closest[0]}'." if closest else "`sim2real train --cfg` lists the keys.")
    raise InputError(f"Unknown key '{key}'. {remedy}")


def lookup(values: Mapping[str, Any], key: str) -> Any:
    """The value at a dotted key, or None. A number is a place in a list: `vin_range.0`."""
    value: Any = values
    for part in key.split("."):
        if isinstance(value, list):
            value = {str(place): item for place, item in enumerate(value)}
        value = value.get(part) if isinstance(value, dict) else None
    return value


def assign(values: dict[str, Any], key: str, value: Any) -> None:
    name, _, rest = key.partition(".")
    inner = values.get(name)
    if rest and isinstance(inner, list):
        places = {str(place): item for place, item in enumerate(inner)}
        assign(places, rest, value)
        value = list(places.values())
    elif rest:
        assign(inner := inner if isinstance(inner, dict) else {}, rest, value)
        value = inner
    values[name] = value
