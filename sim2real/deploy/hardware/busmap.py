"""The bus map: which servo is which joint, how it and the IMU are mounted, and the limits that `drive` keeps."""

import math
from collections.abc import Callable, Collection
from dataclasses import asdict, dataclass, replace
from pathlib import Path, PurePosixPath
from typing import Any, Self

import numpy as np

from sim2real.deploy.hardware.table import COUNTS_PER_TURN, FIRST_RAM_ADDRESS, RADIANS_PER_COUNT, REGISTERS
from sim2real.errors import InputError, unknown
from sim2real.files import check_version, read_json, write_json
from sim2real.runtime.policy import Policy
from sim2real.shipped import asset

BUS_MAP_VERSION = 1
BAUD_RATES = (9600, 57_600, 115_200, 1_000_000, 2_000_000, 3_000_000, 4_000_000)  # by the value of `baud_rate`
MAX_ID = 252


@dataclass(frozen=True)
class Joint:
    id: int
    zero: int  # the servo's position at the model's zero angle [counts]
    direction: int  # 1 if the counts rise with the model's angle, else -1
    positive: str  # what a rising angle looks like, for `calibrate` to ask for


@dataclass(frozen=True)
class BusMap:
    """docs/deployment.md gives each key's meaning."""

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
    imu_id: int
    imu_mounting: list[list[float]]  # turns the sensor's vectors into the trunk's frame
    joints: dict[str, Joint]

    @classmethod
    def load(cls, path: Path) -> Self:
        return cls.parse(read_json(path), path)

    @classmethod
    def parse(cls, values: dict[str, Any], path: object) -> Self:
        """From a map's contents. `path` says where they are from."""
        values = dict(values)
        check_version(values.pop("format_version", None), BUS_MAP_VERSION, path)
        try:
            _check(values, _RULES)
            for name, joint in values["joints"].items():
                _check(joint, _JOINT_RULES, f"joints.{name}.")
            _check_together(values)
        except InputError as error:
            raise InputError(f"{path}: {error}") from None
        values["joints"] = {name: Joint(**joint) for name, joint in values["joints"].items()}
        return cls(**values)

    @classmethod
    def for_policy(cls, policy: Policy, path: Path | None = None) -> Self:
        """The map in `path`, or else that of the policy's robot, cut down to its joints and in their order."""
        robot = policy.training.get("robot")
        if path is None and isinstance(robot, dict) and isinstance(robot.get("bus"), dict):
            whole = cls.parse(robot["bus"], source := f"The bus map in {policy.name}")
        else:
            whole = cls.load(Path(source := str(path or _shipped(policy))))
        if missing := [name for name in policy.interface.joints if name not in whole.joints]:
            raise InputError(f"{source} has no servo for {', '.join(missing)}. Give --bus a map of the policy's robot.")
        return replace(whole, joints={name: whole.joints[name] for name in policy.interface.joints})

    def save(self, path: Path) -> None:
        write_json(path, {"format_version": BUS_MAP_VERSION} | asdict(self))

    @property
    def ids(self) -> list[int]:
        return [joint.id for joint in self.joints.values()]

    @property
    def directions(self) -> np.ndarray:
        return np.array([joint.direction for joint in self.joints.values()])

    @property
    def zeros(self) -> np.ndarray:
        return np.array([joint.zero for joint in self.joints.values()])

    def angles(self, counts: np.ndarray) -> np.ndarray:
        """The joints' angles, within +-pi [rad]. A servo whose torque is off counts whole turns, which are dropped."""
        return self.directions * wrapped(counts - self.zeros) * RADIANS_PER_COUNT

    def counts(self, angles: np.ndarray) -> np.ndarray:
        return self.zeros + self.directions * np.rint(angles / RADIANS_PER_COUNT).astype(int)

    def describe(self, *ids: int) -> str:
        """The devices as messages name them."""
        names = {joint.id: name for name, joint in self.joints.items()} | {self.imu_id: "the IMU"}
        if len(ids) > 1 and set(ids) == set(self.ids):
            return "every servo"
        return ", ".join(f"{names[device]} (id {device})" for device in ids)


def wrapped(counts: np.ndarray) -> np.ndarray:
    """A difference of positions, taken the short way round."""
    return (counts + COUNTS_PER_TURN // 2) % COUNTS_PER_TURN - COUNTS_PER_TURN // 2


def _shipped(policy: Policy) -> Path:
    """By the folder of the robot that the policy was trained on, or by its joints if it does not say."""
    maps = sorted(asset("robots").glob("*/bus.json"))
    robot = policy.training.get("robot")
    for path in maps:
        if isinstance(robot, dict):
            if PurePosixPath(str(robot.get("path"))).parent.name == path.parent.name:
                return path
        elif set(policy.interface.joints) <= BusMap.load(path).joints.keys():
            return path
    raise InputError(f"No bus map is shipped for the robot of {policy.name}. Adapt {maps[0]}, and give it with --bus.")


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
_ID = (lambda value: _whole(value, range(MAX_ID + 1)), f"a whole number from 0 to {MAX_ID}")
_TEXT = (lambda value: isinstance(value, str) and value.isprintable(), "one line of text")
_VOLTS = (lambda value: _number(value, 1, 60), "from 1 to 60 V")
_RULES: Rules = {
    "baud_rate": (lambda value: _whole(value, BAUD_RATES), f"one of {', '.join(map(str, BAUD_RATES))}"),
    "timeout": (lambda value: _number(value, 0.001, 10), "from 0.001 to 10 s"),
    "servo": _TEXT,
    "model_numbers": (lambda value: _list(value, lambda n: _whole(n, range(1 << 16))), "a list of model numbers"),
    "position_gain": (lambda value: _whole(value, range(1, 1 << 14)), "a whole number from 1 to 16383"),
    "eeprom": (lambda value: isinstance(value, dict), "an object of registers and their values"),
    "min_voltage": _VOLTS,
    "max_voltage": _VOLTS,
    "max_temperature": (lambda value: _number(value, 1, 100), "from 1 to 100 degrees Celsius"),
    "max_twist": (lambda value: _list(value, lambda v: _number(v, 0, 2 * math.pi), 3), "three speeds from 0 to 6.28"),
    "imu_id": _ID,
    "imu_mounting": (_rotation, "a rotation matrix, as three rows of three"),
    "joints": (lambda value: isinstance(value, dict) and bool(value), "an object with an entry for each joint"),
}
_JOINT_RULES: Rules = {
    "id": _ID,
    "zero": (lambda value: _whole(value, range(COUNTS_PER_TURN)), f"a whole number from 0 to {COUNTS_PER_TURN - 1}"),
    "direction": (lambda value: _whole(value, (1, -1)), "1 or -1"),
    "positive": _TEXT,
}


def _check(values: Any, rules: Rules, prefix: str = "") -> None:
    if not isinstance(values, dict):
        raise InputError(f"{prefix[:-1]} must be an object with {', '.join(rules)}.")
    for key in values.keys() - rules.keys():
        raise unknown("key", prefix + key, [prefix + known for known in rules])
    for key, (test, wanted) in rules.items():
        if key not in values:
            raise InputError(f"{prefix}{key} is missing. Add it: {wanted}.")
        if not test(values[key]):
            raise InputError(f"{prefix}{key} must be {wanted}, not {values[key]!r:.60}.")


def _check_together(values: dict[str, Any]) -> None:
    ids = [values["imu_id"], *(joint["id"] for joint in values["joints"].values())]
    for shared in {device for device in ids if ids.count(device) > 1}:
        raise InputError(f"the id {shared} is used twice. Give each device its own.")
    if values["min_voltage"] >= values["max_voltage"]:
        raise InputError("min_voltage must be under max_voltage.")
    settable = {name: r.limits for name, r in REGISTERS.items() if r.limits and r.address < FIRST_RAM_ADDRESS}
    for name, value in values["eeprom"].items():
        if name not in settable:
            raise unknown("register in eeprom", name, settable)
        low, high = settable[name]
        if not _whole(value, range(low, high + 1)):
            raise InputError(f"eeprom.{name} must be a whole number from {low} to {high}, not {value!r:.60}.")
