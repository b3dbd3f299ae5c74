"""Clips, and the files that they come from: a table with a header, mjlab's frames, a robot's log, or another policy."""

import csv
import math
import re
from pathlib import Path
from typing import Annotated, Any, Self

import numpy as np
import pydantic
from scipy.ndimage import gaussian_filter1d
from scipy.spatial.transform import Rotation

from sim2real.errors import InputError
from sim2real.files import read_text, user_path
from sim2real.hub import is_on_hub
from sim2real.runtime import Policy
from sim2real.runtime.recording import Recording
from sim2real.settings import Settings
from sim2real.shipped import asset

LONGEST = 60.0  # [s]
MOST_VALUES = 60_000  # that a clip keeps. A denser one is thinned.
FRAME_RATE = 30.0  # of a table without a header, unless the task says otherwise [Hz]
POSED = 0.12  # In a log, a joint counts as posed if it moved by this much [rad].
UNITS = r"\s*[(\[]\s*(.*?)\s*[)\]]$"
COMMENT = r"#(?![A-Z/0]+[!?]$|N/A$|#+$)"  # A spreadsheet's errors begin so too.
NOTES = ("note", "notes", "comment", "comments")
OUR_UNITS = ("", "s", "sec", "seconds", "rad", "radians", "m", "metres", "meters")

Row = tuple[int, list[str]]  # its line, and its cells


class Clip(Settings):
    """As it was read. Which joints there are is not known until it meets a robot.

    Attributes:
        time: Of each row [s]; for frames, its number.
        columns: By name in lower case; None is an empty cell. Frames have their joints by number.
        kind: Whether the values are `offsets` from home, or absolute: `angles` by name, or `frames`.
    """

    name: Annotated[str, pydantic.Field(pattern=r"^[A-Za-z0-9][\w.-]{0,39}$")]
    kind: Annotated[str, pydantic.Field(pattern="^(offsets|angles|frames)$")] = "offsets"
    time: Annotated[tuple[float, ...], pydantic.Field(min_length=1)]
    columns: Annotated[dict[str, tuple[float | None, ...]], pydantic.Field(min_length=1)]

    @pydantic.model_validator(mode="after")
    def _is_a_table(self) -> Self:
        if (np.diff(self.time) <= 0).any() or {len(values) for values in self.columns.values()} != {len(self.time)}:
            raise ValueError("its times do not rise, or a column has another length. Give its file again")
        return self

    def as_csv(self) -> str:
        """A table that reads as this clip, if that has offsets."""
        rows = zip(self.time, *self.columns.values(), strict=True)
        lines = [",".join("" if value is None else f"{value:g}" for value in row) for row in rows]
        return "\n".join([",".join(["time", *self.columns]), *lines]) + "\n"


def load_clip(source: Any) -> Any:
    """From a file, a policy that was trained on one, or the name of a shipped one. Anything else is left as it is."""
    if not isinstance(source, str | Path):
        return source
    path, shipped = user_path(source), {file.stem: file for file in asset("clips").glob("*.csv")}
    if is_on_hub(source) or path.is_dir() or path.suffix.lower() == ".onnx":
        settings = Policy.load(source).training.get("task_settings")
        if not (isinstance(settings, dict) and isinstance(settings.get("clip"), dict)):
            raise InputError(f"{source} was not trained on a clip. Give a trick, or a CSV file.")
        return settings["clip"]
    if not path.is_file() and (path := shipped.get(str(source).lower(), path)) not in shipped.values():
        raise InputError(
            f"There is no clip '{source}'. Give a CSV file, a log, or one of: {', '.join(sorted(shipped))}."
        )
    name = re.sub(r"[^\w.-]+", "_", path.stem, flags=re.ASCII).strip("_.-")[:40] or "trick"
    kind, time, columns = _from_log(path) if path.suffix.lower() == ".jsonl" else _from_table(path)
    if kind != "frames" and time[-1] - time[0] > LONGEST:
        raise InputError(
            f"{path} lasts {time[-1] - time[0]:g} s, and the limit is {LONGEST:g}. Cut it, or use seconds."
        )
    kept = np.unique([*range(0, len(time), math.ceil(len(time) * len(columns) / MOST_VALUES)), len(time) - 1])
    cells = {key: [None if v != v else v for v in values[kept].round(4).tolist()] for key, values in columns.items()}
    return {"name": name, "kind": kind, "time": (time - time[0])[kept].round(6).tolist(), "columns": cells}


def _from_log(path: Path) -> tuple[str, np.ndarray, dict[str, np.ndarray]]:
    """The joints that were moved, without the waits before and after, and without a hand's tremor."""
    log = Recording.load(path)
    angles = gaussian_filter1d(log.joint_pos, 0.04 / log.control_dt, axis=0, mode="nearest")
    if not (posed := np.ptp(angles, axis=0) >= POSED).any():
        raise InputError(f"No joint moves in {path}. Pose the robot while `sim2real drive --limp` records.")
    first = np.flatnonzero(np.abs(angles - angles[0])[:, posed].max(axis=1) > POSED / 6)[0]
    last = np.flatnonzero(np.abs(angles - angles[-1])[:, posed].max(axis=1) > POSED / 6)[-1]
    rows = slice(max(min(first, last) - 5, 0), max(first, last) + 6)
    time, distinct = np.unique(log.time[rows], return_index=True)
    return "angles", time, {log.joints[j].lower(): angles[rows, j][distinct] for j in np.flatnonzero(posed)}


def _from_table(path: Path) -> tuple[str, np.ndarray, dict[str, np.ndarray]]:
    lines = read_text(path).splitlines()
    tables = {delimiter: _rows(lines, delimiter, path) for delimiter in ";\t,"}
    for rows in tables.values():
        for k, (_, cells) in enumerate(rows):
            if len(names := [_name(cell) for cell in cells]) > 1 and "time" in names:
                return "offsets", *_with_header(path, rows[k], rows[k + 1 :])
    for rows in tables.values():
        numeric = [row for row in rows if re.fullmatch(r"[-+]?[\d.,]+(e[-+]?\d+)?", row[1][0], re.IGNORECASE)]
        if numeric and len(numeric[0][1]) > 7 and len(rows) == len(numeric):
            return "frames", *_frames(path, rows)
    raise InputError(
        f"{path} has no header with a `time` column. Begin it with a line such as `time,head_pitch`, or give mjlab's "
        "frames, which have no header: base position, quaternion and joints."
    )


def _rows(lines: list[str], delimiter: str, path: Path) -> list[Row]:
    try:
        rows = [[cell.strip() for cell in cells] for cells in csv.reader(lines, delimiter=delimiter)]
    except csv.Error as error:
        raise InputError(f"{path} is not a CSV file ({error}). Save it as one.") from None
    return [(number, cells) for number, cells in enumerate(rows, 1) if any(cells) and not re.match(COMMENT, cells[0])]


def _name(cell: str) -> str:
    return re.sub(r"[\s-]+", "_", re.sub(UNITS, "", cell).lower())


def _numbers(path: Path, rows: list[Row], width: int) -> np.ndarray:
    """An empty cell is NaN."""
    table = np.full((len(rows), width), np.nan)
    for values, (line, cells) in zip(table, rows, strict=True):
        if any(cells[width:]):
            raise InputError(
                f"Line {line} of {path} has more cells than its first row. With decimal commas, separate the cells "
                "by semicolons."
            )
        for k, cell in ((k, cell) for k, cell in enumerate(cells[:width]) if cell):
            try:
                values[k] = float(cell.replace(",", ".").replace("\N{MINUS SIGN}", "-"))
            except ValueError:
                values[k] = np.inf
            if not np.isfinite(values[k]):
                degrees = " Give angles in radians, not degrees." * ("°" in cell or "deg" in cell.lower())
                remedy = degrees or " Mend it. Text goes in a column named notes."
                raise InputError(f"Line {line} of {path}: '{cell:.40}' is not a number.{remedy}")
    return table


def _with_header(path: Path, header: Row, rows: list[Row]) -> tuple[np.ndarray, dict[str, np.ndarray]]:
    names = [_name(cell) for cell in header[1]]
    for cell in header[1]:
        if (unit := re.search(UNITS, cell)) and unit[1].lower() not in OUR_UNITS:
            degrees = " Divide degrees by 57.3." * (unit[1].lower().startswith("deg") or "°" in unit[1])
            raise InputError(f"{path}: '{cell:.60}' is not in seconds, radians or metres.{degrees or ' Convert it.'}")
    for name in (name for name in names if name and names.count(name) > 1):
        raise InputError(f"{path} has two columns named {name:.60}. Remove one.")
    notes = {k for k, name in enumerate(names) if name in NOTES}
    rows = [(line, [cell * (k not in notes) for k, cell in enumerate(cells)]) for line, cells in rows]
    table = _numbers(path, rows := [row for row in rows if any(row[1])], len(names))
    used = {name: values for name, values in zip(names, table.T, strict=True) if np.isfinite(values).any()}
    if "" in used:
        raise InputError(f"{path} has numbers in a column without a name. Name it, or remove them.")
    time = used.pop("time", np.full(len(rows), np.nan))
    if not used:
        raise InputError(f"{path} has no poses. Add a row for each, with its time and some joints' offsets.")
    for k, (line, _) in enumerate(rows):
        if np.isnan(time[k]):
            raise InputError(f"Line {line} of {path} has no time. Give it one, or remove it.")
        if k and time[k] <= time[k - 1]:
            way = "stands still" if time[k] == time[k - 1] else "runs backwards"
            raise InputError(f"Line {line} of {path}: time {way}, from {time[k - 1]:g} to {time[k]:g} s. Make it rise.")
    return time, used


def _frames(path: Path, rows: list[Row]) -> tuple[np.ndarray, dict[str, np.ndarray]]:
    """The base's travel is left out, and its yaw counts from the first frame."""
    table = _numbers(path, rows, len(np.trim_zeros(np.array([bool(cell) for cell in rows[0][1]]), "b")))
    if (bad := np.isnan(table).any(axis=1) | (np.abs(np.linalg.norm(table[:, 3:7], axis=1) - 1) > 0.05)).any():
        raise InputError(
            f"Line {rows[bad.argmax()][0]} of {path} is not a whole frame of base position, unit quaternion (xyzw) "
            "and joints. For key poses, add a header with a `time` column."
        )
    roll, pitch, yaw = np.unwrap(Rotation.from_quat(table[:, 3:7]).as_euler("xyz"), axis=0).T
    if abs(roll[0]) > 2:
        raise InputError(f"{path} begins upside down. Give its quaternions as xyzw, with w last.")
    trunk = {"trunk_roll": roll, "trunk_pitch": pitch, "trunk_yaw": yaw - yaw[0], "trunk_height": table[:, 2]}
    return np.arange(len(table), dtype=float), trunk | {str(j): values for j, values in enumerate(table[:, 7:].T)}
