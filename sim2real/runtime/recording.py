"""The log of one robot under a policy, as `drive` and `eval` write it.

It is JSON Lines: a header, then one row for each tick, so that a crash keeps what came before it. A row has the
readings at the start of the tick, the commands that were asked for, and the targets that were sent in answer. A row
from `drive` also says what the robot was `doing`, and has each servo's own figures.
"""

import json
import math
import re
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np
import numpy.typing as npt

from sim2real.errors import InputError
from sim2real.files import MEGABYTE, check_version, parse_json, read_text
from sim2real.interface import Readings
from sim2real.interface.record import upgraded_record
from sim2real.runtime import daemon_log
from sim2real.runtime.policy import Policy

LOG_VERSION = 2
LIMP = "limp"  # what a robot is `doing` while a person poses it
SIZE_LIMIT = 256 * MEGABYTE
LONGEST_GAP = 1000  # [ticks] between two rows
SERVO_FIGURES = ("current", "pwm", "voltage", "temperature")  # [A], a share of full duty, [V], [degrees Celsius]
LONGEST_COMMAND = 1024  # [values]


class Recorder:
    """Writes one log for each robot of a batch. It never replaces a file.

    Args:
        daemon: For each robot, whether it is on the daemon's chain.
        source: The command that records.
    """

    def __init__(self, paths: Sequence[Path], policy: Policy, daemon: npt.ArrayLike, source: str) -> None:
        for path in paths:
            if path.exists():
                raise InputError(f"{path} already exists. Record to a new name, or remove it.")
        header = {
            "format_version": LOG_VERSION,
            "source": source,
            "joints": policy.interface.joints,
            "control_dt": policy.interface.control_dt,
            "training": policy.training,
        }
        with ExitStack() as stack:
            self._files = []
            for path, on_daemon in zip(paths, np.ravel(daemon), strict=True):
                path.parent.mkdir(parents=True, exist_ok=True)
                self._files.append(stack.enter_context(path.open("x", encoding="utf-8", buffering=1)))
                self._files[-1].write(json.dumps(header | {"chain": "daemon" if on_daemon else "raw"}) + "\n")
            self._open_files = stack.pop_all()

    def add(
        self,
        tick: int,
        time: float,
        readings: Readings,
        commands: Mapping[str, npt.ArrayLike],
        targets: np.ndarray,
        notes: Mapping[str, Any] | None = None,
        servos: Mapping[str, np.ndarray | None] | None = None,
    ) -> None:
        """One tick of every robot, `time` [s] after the first. A number that is not finite is written as null.

        Args:
            notes: Plain values for the row, such as `doing`. Those that are empty or zero are left out.
            servos: Any of `SERVO_FIGURES`, for each joint.
        """

        def plain(values: npt.ArrayLike, size: int | None = None) -> list[Any]:
            numbers = np.atleast_1d(np.asarray(values, float)).round(5)
            numbers = np.broadcast_to(numbers, (len(self._files), size or numbers.shape[-1]))
            finite = np.isfinite(numbers)
            return list((numbers if finite.all() else np.where(finite, numbers, np.array(None))).tolist())

        columns = {name: plain(getattr(readings, name)) for name in ("gyro_b", "gravity_b", "joint_pos", "joint_vel")}
        columns["voltage"] = [voltage for (voltage,) in plain(readings.voltage)]
        columns |= {"twist": plain(commands.get("twist", 0.0), 3), "targets": plain(targets)}
        groups = {
            "commands": {name: plain(values) for name, values in commands.items() if name != "twist"},
            "servos": {name: plain(values) for name, values in (servos or {}).items() if values is not None},
        }
        for k, file in enumerate(self._files):
            row = {"tick": tick, "time": round(time, 5)} | {name: values[k] for name, values in columns.items()}
            row |= {key: {name: values[k] for name, values in group.items()} for key, group in groups.items() if group}
            row |= {key: value for key, value in (notes or {}).items() if value}
            file.write(json.dumps(row, separators=(",", ":")) + "\n")

    def close(self) -> None:
        self._open_files.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


@dataclass(frozen=True)
class Recording:
    """A log that was read back. Arrays are (rows, ...), with joints in the order of `joints`."""

    name: str
    joints: tuple[str, ...]
    control_dt: float  # [s]
    training: dict[str, Any]  # what the policy was trained on
    tick: np.ndarray  # A tick that was missed, or whose readings were lost, has no row.
    time: np.ndarray  # of the readings, by the clock [s]
    gyro_b: np.ndarray  # [rad/s]
    gravity_b: np.ndarray
    joint_pos: np.ndarray  # [rad]
    joint_vel: np.ndarray  # [rad/s]
    voltage: np.ndarray | None  # on the bus [V]; None in a daemon's log
    twist: np.ndarray  # asked for [m/s, m/s, rad/s]
    targets: np.ndarray  # [rad]
    doing: np.ndarray  # as `Switcher.doing`, or `lowering`; empty where the log does not say
    missed: np.ndarray  # the ticks that the loop was too late for since the row before; zero in a version 1 log
    commands: dict[str, np.ndarray]  # the other blocks that were asked for; zero in a row without them
    servos: dict[str, np.ndarray]  # those of `SERVO_FIGURES` that were recorded

    @classmethod
    def load(cls, path: Path) -> Self:
        """One of ours, or an onboard daemon's; see `daemon_log`. A last row that was cut short is left out."""
        text = read_text(path, SIZE_LIMIT)
        lines = [(number, line) for number, line in enumerate(text.splitlines(), 1) if line.strip()]
        if not lines:
            raise InputError(f"{path} is empty. Record a log with `sim2real drive --record FILE`.")
        header = parse_json(lines[0][1], f"The first line of {path}")
        if not (last := lines[-1][1].rstrip()).endswith("}") or last.count("{") > last.count("}"):
            lines.pop()
        if theirs := daemon_log.is_frame(header):
            header, rows = daemon_log.translated(lines, path)
        else:
            check_version(header.get("format_version"), LOG_VERSION, path)
            lines = lines[1:]
            rows = (parse_json(line, f"Line {number} of {path}") for number, line in lines)
        joints, dt, training = (header.get(key) for key in ("joints", "control_dt", "training"))
        if not (isinstance(joints, list) and isinstance(dt, float) and 0 < dt <= 1 and isinstance(training, dict)):
            raise InputError(f"{path} is not a log. Record one with `sim2real drive --record FILE`.")
        if len(lines) < 2:
            raise InputError(f"{path} has fewer than two ticks. Record for longer.")

        table = _Table(len(lines), len(joints), dt, with_voltage=not theirs)
        for k, ((number, _), row) in enumerate(zip(lines, rows, strict=True)):
            table.put(k, row, f"Line {number} of {path}")
        columns: dict[str, Any] = {"voltage": None, **table.columns, "doing": np.array(table.doing)}
        columns |= {"tick": (columns["tick"] - columns["tick"][0]).astype(int), "missed": columns["missed"].astype(int)}
        columns |= {"commands": table.commands, "servos": table.servos}
        return cls(str(path), tuple(map(str, joints)), dt, upgraded_record(training), **columns)


class _Table:
    """Checks the rows of a log, and gathers them into columns."""

    def __init__(self, count: int, num_joints: int, dt: float, with_voltage: bool) -> None:
        self._count, self._num_joints, self._dt = count, num_joints, dt
        shapes: dict[str, tuple[int, ...]] = dict.fromkeys(["tick", "time", "missed"] + ["voltage"] * with_voltage, ())
        shapes |= dict.fromkeys(("gyro_b", "gravity_b", "twist"), (3,))
        shapes |= dict.fromkeys(("joint_pos", "joint_vel", "targets"), (num_joints,))
        self.columns = {name: np.zeros((count, *shape)) for name, shape in shapes.items()}
        self.commands: dict[str, np.ndarray] = {}
        self.servos: dict[str, np.ndarray] = {}
        self.doing: list[str] = []

    def put(self, k: int, row: Mapping[str, Any], where: str) -> None:
        row = {"missed": 0, "doing": "", "commands": {}, "servos": {}, **row}
        for name, column in self.columns.items():
            column[k] = _numbers(row.get(name), column.shape[1:], f"{where}: '{name}'")
        if not (isinstance(row["doing"], str) and re.fullmatch(r"[\w .-]{0,64}", row["doing"])):
            raise InputError(f"{where}: 'doing' must be a short name. Remove that line, or restore a whole copy.")
        self.doing.append(row["doing"])
        if not all(isinstance(row[key], dict) for key in ("commands", "servos")):
            raise InputError(f"{where}: 'commands' and 'servos' must be objects. Restore a whole copy.")
        for name, values in row["commands"].items():
            size = len(values) if isinstance(values, list) else 1
            if name not in self.commands:
                if size + sum(1 + known.shape[1] for known in self.commands.values()) > LONGEST_COMMAND:
                    raise InputError(f"{where} has over {LONGEST_COMMAND} commands. Check that it is the right file.")
                self.commands[name] = np.zeros((self._count, size))
            self.commands[name][k] = _numbers(values, self.commands[name].shape[1:], f"{where}: '{name:.60}'")
        if not k:
            self.servos = {
                name: np.zeros((self._count, self._num_joints)) for name in SERVO_FIGURES if name in row["servos"]
            }
        for name, column in self.servos.items():
            column[k] = _numbers(row["servos"].get(name), column.shape[1:], f"{where}: the servos' '{name}'")
        ticks, seconds = (self.columns[name][k] - self.columns[name][k - 1] for name in ("tick", "time"))
        if k and (ticks not in range(1, LONGEST_GAP) or not 0 <= seconds <= LONGEST_GAP * self._dt):
            raise InputError(f"{where}: its tick does not follow the one before. Give one log, in its own order.")
        if self.columns["missed"][k] not in range(LONGEST_GAP):
            raise InputError(f"{where}: 'missed' must be a count of ticks. Remove that line, or restore a whole copy.")


def _numbers(value: Any, shape: tuple[int, ...], where: str) -> np.ndarray:
    try:
        numbers = np.array(value, float)
    except (TypeError, ValueError, OverflowError):
        numbers = np.array(math.nan)
    if numbers.shape != shape or not np.isfinite(numbers).all():
        wanted = f"{shape[0]} finite numbers" if shape else "a finite number"
        raise InputError(f"{where} must be {wanted}. Remove that line, or restore a whole copy.")
    return numbers
