"""The bus map: which servo is which joint, how it and the IMU are mounted, and the limits that `drive` keeps."""

import math
from collections.abc import Callable, Collection
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from pathlib import Path, PurePosixPath
from typing import Any, Self

import numpy as np

from sim2real.deploy.hardware.dynamixel import DYNAMIXEL
from sim2real.deploy.hardware.feetech import FEETECH
from sim2real.deploy.hardware.table import COUNTS_PER_TURN, RADIANS_PER_COUNT, Family
from sim2real.errors import InputError, unknown
from sim2real.files import check_version, read_json, write_json
from sim2real.runtime.policy import Policy
from sim2real.shipped import asset

BUS_MAP_VERSION = 2  # Version 1 lacks the keys that have a default here.
FAMILIES: dict[str, Family] = {family.name: family for family in (DYNAMIXEL, FEETECH)}
BOARD = "microduck"  # the IMU that answers on the servo bus
BOARD_ID = 200
TRIM = math.radians(10)  # by which two measurements of a zero by hand may differ


@dataclass(frozen=True)
class Joint:
    id: int
    zero: int  # the servo's position at the model's zero angle [counts]
    direction: int  # 1 if the counts rise with the model's angle, else -1
    positive: str  # what a rising angle looks like, for `calibrate` to ask for
    eeprom: dict[str, int] = field(default_factory=dict)  # stored settings of this servo alone
    measured: list[int] | None = None  # the id, zero and direction that `calibrate` found

    def departure(self) -> str | None:
        """How the entry differs from what was measured, by more than a trim of its zero; to follow the joint's name."""
        device, zero, direction = self.measured or (self.id, self.zero, self.direction)
        if device != self.id:
            return f"was measured on the servo with id {device}, and the bus map says {self.id}"
        if direction != self.direction:
            return f"was measured with the direction {direction:+}, and the bus map says {self.direction:+}"
        if (gap := abs(int(wrapped(np.array(zero - self.zero)))) * RADIANS_PER_COUNT) > TRIM:
            return f"has a zero in the bus map that is {math.degrees(gap):.0f} degrees from the measured one"
        return None


@dataclass(frozen=True)
class BusMap:
    """docs/hardware.md gives each key's meaning."""

    baud_rate: int
    timeout: float  # for all answers to one request [s]
    servo: str
    model_numbers: list[int]
    position_gain: int
    eeprom: dict[str, int]
    min_voltage: float  # [V]
    max_voltage: float  # [V]
    max_temperature: float  # [degrees Celsius]
    max_twist: list[float]  # [m/s, m/s, rad/s]
    imu_id: int | None
    imu_mounting: list[list[float]]  # turns the sensor's vectors into the trunk's frame
    joints: dict[str, Joint]
    family: str = DYNAMIXEL.name
    imu: str = BOARD
    imu_settings: dict[str, Any] = field(default_factory=dict)
    stall_duty: float | None = None
    calibrated: bool = True

    @classmethod
    def load(cls, path: Path) -> Self:
        return cls.parse(read_json(path), path)

    @classmethod
    def named(cls, name: str | Path, shipped: bool = False) -> Self:
        """A file, or if there is none of that name, a shipped map."""
        if str(name) in (maps := _shipped_maps()) and (shipped or not Path(name).is_file()):
            return cls.parse(maps[str(name)], f"The shipped bus map {name}")
        return cls.load(Path(name))

    @classmethod
    def parse(cls, values: dict[str, Any], path: object) -> Self:
        """From a map's contents. `path` says where they are from."""
        values = dict(values)
        check_version(values.pop("format_version", None), BUS_MAP_VERSION, path)
        try:
            if not isinstance(name := values.get("family", cls.family), str) or name not in FAMILIES:
                raise unknown("family", str(name), FAMILIES)
            rules, joint_rules = _rules(family := FAMILIES[name])
            _check(values, rules, _OPTIONAL)
            _check_settings(values["eeprom"], family, "eeprom")
            for name, joint in values["joints"].items():
                _check(joint, joint_rules, _JOINT_OPTIONAL, f"joints.{name}.")
                _check_settings(joint.get("eeprom", {}), family, f"joints.{name}.eeprom")
            _check_together(values, family)
        except InputError as error:
            raise InputError(f"{path}: {error}") from None
        values["joints"] = {name: Joint(**joint) for name, joint in values["joints"].items()}
        return cls(**values)

    @classmethod
    def for_policy(cls, policy: Policy, path: Path | None = None) -> Self:
        """The map in `path`, or else that of the policy's robot, cut down to its joints and in their order.

        The joints that it holds follow those that it drives. `path` may be the name of a shipped map.
        Without any map it raises `NoBusMap`.
        """
        robot = policy.training.get("robot")
        if path is None and isinstance(robot, dict) and isinstance(robot.get("bus"), dict):
            whole = cls.parse(robot["bus"], source := f"The bus map in {policy.name}")
        else:
            whole = cls.named(source := str(path or _shipped_name(policy)), shipped=path is None)
        names = [*policy.interface.joints, *held_targets(policy)]
        if missing := [name for name in names if name not in whole.joints]:
            raise InputError(f"{source} has no servo for {', '.join(missing)}. Give --bus a map of the policy's robot.")
        return replace(whole, joints={name: whole.joints[name] for name in names})

    def with_imu(self, name: str, device: str | None = None) -> Self:
        """The same map with another IMU, on `device` if that is given."""
        settings = (self.imu_settings if name == self.imu else {}) | ({"device": device} if device else {})
        changes = {
            "imu": name,
            "imu_id": (self.imu_id or BOARD_ID) if name == BOARD else None,
            "imu_settings": settings,
        }
        return self.parse({"format_version": BUS_MAP_VERSION} | asdict(self) | changes, f"With the IMU {name}")

    def save(self, path: Path) -> None:
        write_json(path, {"format_version": BUS_MAP_VERSION} | asdict(self))

    @property
    def table(self) -> Family:
        return FAMILIES[self.family]

    @cached_property
    def ids(self) -> list[int]:
        return [joint.id for joint in self.joints.values()]

    @cached_property
    def directions(self) -> np.ndarray:
        return np.array([joint.direction for joint in self.joints.values()])

    @cached_property
    def zeros(self) -> np.ndarray:
        return np.array([joint.zero for joint in self.joints.values()])

    def angles(self, counts: np.ndarray) -> np.ndarray:
        """The joints' angles, within +-pi [rad]. A servo whose torque is off counts whole turns, which are dropped."""
        return self.directions * wrapped(counts - self.zeros) * RADIANS_PER_COUNT

    def counts(self, angles: np.ndarray) -> np.ndarray:
        return self.zeros + self.directions * np.rint(angles / RADIANS_PER_COUNT).astype(int)

    def describe(self, *ids: int | None) -> str:
        """The devices as messages name them."""
        names = {joint.id: name for name, joint in self.joints.items()}
        if len(ids) > 1 and set(ids) == set(self.ids):
            return "every servo"
        return ", ".join("the IMU" if i is None else f"{names.get(i, 'the IMU')} (id {i})" for i in ids)

    def where(self, mask: np.ndarray) -> str:
        """The servos that a mask over the joints picks, as messages name them; empty if none."""
        return self.describe(*np.array(self.ids)[mask].tolist())


def held_targets(policy: Policy) -> dict[str, float]:
    """The joints that their servos held still in training, with their angles [rad]."""
    held = policy.training.get("held") or {}
    if not isinstance(held, dict) or not all(_number(angle, -math.pi, math.pi) for angle in held.values()):
        raise InputError(f"The held joints of {policy.name} are not angles within a turn. Export it again.")
    return {name: angle for name, angle in held.items() if name not in policy.interface.joints}


def wrapped(counts: np.ndarray) -> np.ndarray:
    """A difference of positions, taken the short way round."""
    return (counts + COUNTS_PER_TURN // 2) % COUNTS_PER_TURN - COUNTS_PER_TURN // 2


class NoBusMap(InputError):
    """Nothing says how the policy's robot is wired."""


def _shipped_maps() -> dict[str, dict[str, Any]]:
    """A robot's bus.json has the robot's name. Its bus_VARIANT.json holds the keys in which ROBOT_VARIANT differs."""
    maps = {}
    for path in sorted(asset("robots").glob("*/bus*.json")):
        maps[path.parent.name + path.stem.removeprefix("bus")] = read_json(path.with_stem("bus")) | read_json(path)
    return maps


def _shipped_name(policy: Policy) -> str:
    """By the folder of the robot that the policy was trained on, or by its joints if it does not say."""
    robot = policy.training.get("robot")
    for name, values in _shipped_maps().items():
        if isinstance(robot, dict):
            if PurePosixPath(str(robot.get("path"))).parent.name == name:
                return name
        elif set(policy.interface.joints) <= values["joints"].keys():
            return name
    raise NoBusMap(
        f"No bus map is shipped for the robot of {policy.name}. Make one with `sim2real calibrate`, and give it with "
        "--bus."
    )


def _whole(value: Any, allowed: Collection[int]) -> bool:
    return type(value) is int and value in allowed


def _number(value: Any, low: float, high: float) -> bool:
    return type(value) in (int, float) and low <= value <= high


def _list(value: Any, test: Callable[[Any], bool], size: int | None = None) -> bool:
    return isinstance(value, list) and len(value) == (size or len(value) or 1) and all(map(test, value))


def _rotation(value: Any) -> bool:
    if not _list(value, lambda row: _list(row, lambda entry: _number(entry, -1, 1), 3), 3):
        return False
    matrix = np.array(value, float)
    return bool(np.allclose(matrix @ matrix.T, np.eye(3), atol=0.01) and np.linalg.det(matrix) > 0)


Rules = dict[str, tuple[Callable[[Any], bool], str]]  # key -> its test, and what passes it
_TEXT = (lambda value: isinstance(value, str) and value.isprintable(), "one line of text")
_VOLTS = (lambda value: _number(value, 1, 60), "from 1 to 60 V")
_SETTINGS = (lambda value: isinstance(value, dict), "an object of registers and their values")
_OPTIONAL, _JOINT_OPTIONAL = {"family", "imu", "imu_settings", "stall_duty", "calibrated"}, {"eeprom", "measured"}


def _between(low: int, high: int) -> tuple[Callable[[Any], bool], str]:
    return lambda value: _whole(value, range(low, high + 1)), f"a whole number from {low} to {high}"


def _or_null(test: Callable[[Any], bool], wanted: str) -> tuple[Callable[[Any], bool], str]:
    return lambda value: value is None or test(value), f"{wanted}, or null"


def _rules(family: Family) -> tuple[Rules, Rules]:
    """For the map, and for each of its joints."""
    rates = sorted(family.baud_rates)
    whole: Rules = {
        "family": _TEXT,
        "baud_rate": (lambda value: _whole(value, rates), f"one of {', '.join(map(str, rates))}"),
        "timeout": (lambda value: _number(value, 0.001, 10), "from 0.001 to 10 s"),
        "servo": _TEXT,
        "model_numbers": (lambda value: _list(value, lambda n: _whole(n, range(1 << 16))), "a list of model numbers"),
        "position_gain": _between(1, family.max_gain),
        "eeprom": _SETTINGS,
        "min_voltage": _VOLTS,
        "max_voltage": _VOLTS,
        "max_temperature": (lambda value: _number(value, 1, 100), "from 1 to 100 degrees Celsius"),
        "stall_duty": _or_null(lambda value: _number(value, 0.05, 1), "from 0.05 to 1"),
        "max_twist": (lambda v: _list(v, lambda x: _number(x, 0, 2 * math.pi), 3), "three speeds from 0 to 6.28"),
        "imu": _TEXT,
        "imu_id": _or_null(*_between(0, family.max_id)),
        "imu_settings": (lambda value: isinstance(value, dict), "an object"),
        "imu_mounting": (_rotation, "a rotation matrix, as three rows of three"),
        "calibrated": (lambda value: isinstance(value, bool), "true or false"),
        "joints": (lambda value: isinstance(value, dict) and bool(value), "an object with an entry for each joint"),
    }
    joint: Rules = {
        "id": _between(0, family.max_id),
        "zero": _between(0, COUNTS_PER_TURN - 1),
        "direction": (lambda value: _whole(value, (1, -1)), "1 or -1"),
        "positive": _TEXT,
        "eeprom": _SETTINGS,
        "measured": _or_null(lambda v: _list(v, lambda n: _whole(n, range(-1, 1 << 16)), 3), "[id, zero, direction]"),
    }
    return whole, joint


def _check(values: Any, rules: Rules, optional: Collection[str], prefix: str = "") -> None:
    if not isinstance(values, dict):
        raise InputError(f"{prefix[:-1]} must be an object with {', '.join(rules)}.")
    for key in values.keys() - rules.keys():
        raise unknown("key", prefix + key, [prefix + known for known in rules])
    for key, (test, wanted) in rules.items():
        if key not in values and key not in optional:
            raise InputError(f"{prefix}{key} is missing. Add it: {wanted}.")
        if key in values and not test(values[key]):
            raise InputError(f"{prefix}{key} must be {wanted}, not {values[key]!r:.60}.")


def _check_settings(settings: dict[str, Any], family: Family, key: str) -> None:
    for name in settings.keys() - family.stored.keys():
        raise unknown(f"register in {key}", name, family.stored)
    _check(settings, {name: _between(*family.stored[name]) for name in settings}, (), f"{key}.")


def _check_together(values: dict[str, Any], family: Family) -> None:
    ids = [values["imu_id"], *(joint["id"] for joint in values["joints"].values())]
    for shared in {device for device in ids if ids.count(device) > 1}:
        raise InputError(f"the id {shared} is used twice. Give each device its own.")
    if values["min_voltage"] >= values["max_voltage"]:
        raise InputError("min_voltage must be under max_voltage.")
    if values.get("imu", BOARD) != BOARD:
        if values["imu_id"] is not None:
            raise InputError(f"only the {BOARD} IMU has an id on the bus. Set imu_id to null.")
    elif family is not DYNAMIXEL:
        raise InputError(f"the {BOARD} IMU works only on a Dynamixel bus. Name another under imu, such as bno055.")
    elif values["imu_id"] is None or values.get("imu_settings"):
        raise InputError(f"the {BOARD} IMU needs an imu_id, and has no imu_settings.")
