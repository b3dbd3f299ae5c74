"""The log of one robot under a policy, as `drive` and `eval` write it.

It is JSON Lines: a header, then one row for each tick, so that a crash keeps what came before it. A row has the
readings at the start of the tick, the twist that was asked for, and the targets that the policy answered with.
A row from `drive` also says what the robot was `doing`, since that may switch between policies.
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
from sim2real.runtime.policy import Policy

LOG_VERSION = 1
SIZE_LIMIT = 256 * MEGABYTE
LONGEST_GAP = 1000  # [ticks] between two rows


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
        doing: str = "",
    ) -> None:
        """One tick of every robot, `time` [s] after the first. A number that is not finite is written as null."""
        twist = np.broadcast_to(commands.get("twist", 0.0), (len(self._files), 3))
        columns = {name: getattr(readings, name) for name in ("gyro_b", "gravity_b", "joint_pos", "joint_vel")}
        columns |= {"voltage": readings.voltage[:, 0], "twist": twist, "targets": targets}
        rounded = {name: np.asarray(values, float).round(5) for name, values in columns.items()}
        plain = {name: np.where(np.isfinite(v), v, np.array(None)).tolist() for name, v in rounded.items()}
        for k, file in enumerate(self._files):
            row = {"tick": tick, "time": round(time, 5)} | {name: values[k] for name, values in plain.items()}
            row |= {"doing": doing} if doing else {}
            file.write(json.dumps(row, separators=(",", ":")) + "\n")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._open_files.close()


@dataclass(frozen=True)
class Recording:
    """A log that was read back. Arrays are (rows, ...), with joints in the order of `joints`."""

    name: str
    joints: tuple[str, ...]
    control_dt: float  # [s]
    training: dict[str, Any]  # what the policy was trained on
    tick: np.ndarray  # A tick whose readings were lost has no row.
    time: np.ndarray  # [s]
    gyro_b: np.ndarray  # [rad/s]
    gravity_b: np.ndarray
    joint_pos: np.ndarray  # [rad]
    joint_vel: np.ndarray  # [rad/s]
    voltage: np.ndarray  # on the bus [V]
    twist: np.ndarray  # asked for [m/s, m/s, rad/s]
    targets: np.ndarray  # [rad]
    doing: np.ndarray  # as `Switcher.doing`; empty where the log does not say

    @classmethod
    def load(cls, path: Path) -> Self:
        """A last row that was cut short is left out."""
        text = read_text(path, SIZE_LIMIT)
        lines = [(number, line) for number, line in enumerate(text.splitlines(), 1) if line.strip()]
        if not lines:
            raise InputError(f"{path} is empty. Record a log with `sim2real drive --record FILE`.")
        header = parse_json(lines[0][1], f"The first line of {path}")
        check_version(header.get("format_version"), LOG_VERSION, path)
        joints, dt, training = (header.get(key) for key in ("joints", "control_dt", "training"))
        if not (isinstance(joints, list) and isinstance(dt, float) and 0 < dt <= 1 and isinstance(training, dict)):
            raise InputError(f"{path} is not a log. Record one with `sim2real drive --record FILE`.")
        if not lines[-1][1].rstrip().endswith("}"):
            lines.pop()
        if len(lines) < 3:
            raise InputError(f"{path} has fewer than two ticks. Record for longer.")

        shapes: dict[str, tuple[int, ...]] = dict.fromkeys(("tick", "time", "voltage"), ())
        shapes |= dict.fromkeys(("gyro_b", "gravity_b", "twist"), (3,))
        shapes |= dict.fromkeys(("joint_pos", "joint_vel", "targets"), (len(joints),))
        columns = {name: np.zeros((len(lines) - 1, *shape)) for name, shape in shapes.items()}
        doing = []
        for k, (number, line) in enumerate(lines[1:]):
            where = f"Line {number} of {path}"
            row = parse_json(line, where)
            for name, shape in shapes.items():
                columns[name][k] = _numbers(row.get(name), shape, f"{where}: '{name}'")
            doing.append(row.get("doing", ""))
            if not (isinstance(doing[-1], str) and re.fullmatch(r"[\w .-]{0,64}", doing[-1])):
                raise InputError(f"{where}: 'doing' must be a short name. Remove that line, or restore a whole copy.")
            if k and columns["tick"][k] - columns["tick"][k - 1] not in range(1, LONGEST_GAP):
                raise InputError(f"{where}: its tick does not follow the one before. Give one log, in its own order.")
        tick = (columns["tick"] - columns.pop("tick")[0]).astype(int)
        return cls(
            str(path), tuple(map(str, joints)), dt, upgraded_record(training), tick, doing=np.array(doing), **columns
        )


def _numbers(value: Any, shape: tuple[int, ...], where: str) -> np.ndarray:
    try:
        numbers = np.array(value, float)
    except (TypeError, ValueError, OverflowError):
        numbers = np.array(math.nan)
    if numbers.shape != shape or not np.isfinite(numbers).all():
        wanted = f"{shape[0]} finite numbers" if shape else "a finite number"
        raise InputError(f"{where} must be {wanted}. Remove that line, or restore a whole copy.")
    return numbers
