"""BAM's bench logs, raw or processed: one JSON file for each run of a servo that swings a pendulum."""

import math
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np

from sim2real.errors import InputError
from sim2real.files import parse_json_value, read_text

DT = 0.005  # BAM's step, and the trainer's [s]
GRAVITY = 9.80665  # [m/s^2]
MAX_LOGS = 1000
DURATIONS = (0.5, 120.0)  # [s]
MAX_GAP = 0.25  # between two entries [s]
MAX_ANGLE = 4 * math.pi  # [rad]
MAX_JUMP = {"position": math.pi, "goal_position": 1.75 * math.pi}  # A goal may step, but not a turn [rad].
MAX_SPEED = 100.0  # [rad/s]
VOLTAGE_TOLERANCE = 0.2  # between `vin` and what the servo measured, as a share
HEADER = {  # the most that is plausible, and the unit
    "mass": (100.0, "kg"),
    "arm_mass": (100.0, "kg"),
    "length": (3.0, "m"),
    "kp": (1e5, "the firmware's units"),
    "vin": (100.0, "V"),
    "damping": (1e3, "the firmware's units"),
    "dt": (MAX_GAP, "s"),
}


@dataclass(frozen=True, eq=False)
class Log:
    """One run, sampled every `DT` from its first entry. The pendulum hangs at zero."""

    name: str
    motor: str  # or empty
    trajectory: str  # likewise
    mass: float  # at the tip [kg]
    arm_mass: float  # spread along the arm [kg]
    length: float  # [m]
    kp: float
    vin: float  # [V]
    damping: float | None  # the firmware's, if the log gives it
    start_speed: float  # [rad/s]
    position: np.ndarray  # [rad]
    goal: np.ndarray  # [rad]
    enabled: np.ndarray  # whether the torque is on

    @property
    def inertia(self) -> float:
        """Of the pendulum, without the servo's armature [kg m^2]."""
        return (self.mass + self.arm_mass / 3) * self.length**2

    @property
    def level_torque(self) -> float:
        """Of gravity on the level arm [N m]."""
        return (self.mass + self.arm_mass / 2) * GRAVITY * self.length

    @property
    def motion(self) -> float:
        """The mean distance from where it starts, which is the error of a servo that never moves [rad]."""
        return float(np.abs(self.position - self.position[0]).mean())

    @classmethod
    def parse(cls, values: dict[str, Any], name: str, vin: float | None = None) -> Self:
        """`vin` stands in where the log gives no voltage."""
        entries = values.get("entries")
        if not isinstance(entries, list) or len(entries) < 2 or not all(isinstance(e, dict) for e in entries):
            raise InputError("'entries' must be a list of two or more objects. Record it again.")
        if "arm-mass" in values:
            if values.get("arm_mass", values["arm-mass"]) != values["arm-mass"]:
                raise InputError("'arm_mass' and 'arm-mass' differ. Remove one.")
            values = values | {"arm_mass": values["arm-mass"]}

        time = _time(values, entries)
        grid = np.arange(int(time[-1] / DT + 1e-3) + 1) * DT
        position, goal = (np.interp(grid, time, _angles(entries, key)) for key in ("position", "goal_position"))
        enabled = _column(entries, "torque_enable")
        if not np.isin(enabled, (0, 1)).all():
            raise InputError("'torque_enable' must be true or false in every entry.")
        return cls(
            name=name,
            motor=str(values.get("motor") or "").strip().lower(),
            trajectory=str(values.get("trajectory") or ""),
            mass=header_number(values, "mass", zero=True),
            arm_mass=header_number(values, "arm_mass", zero=True) if values.get("arm_mass") is not None else 0.0,
            length=header_number(values, "length"),
            kp=header_number(values, "kp"),
            vin=_voltage(values, entries, vin),
            damping=header_number(values, "damping", zero=True) if "damping" in values else None,
            start_speed=_start_speed(entries[0], position),
            position=position,
            goal=goal,
            enabled=enabled[np.searchsorted(time, grid + DT / 2) - 1] > 0,  # It changes at the entry that shows it.
        )


def read_logs(folder: Path, vin: float | None = None) -> tuple[list[Log], list[str]]:
    """The logs in a folder, by name, and a note on each file that was passed over. A damaged log is an error."""
    if not folder.is_dir():
        raise InputError(f"There is no folder {folder}. Give the folder that holds the logs.")
    logs: list[Log] = []
    notes = []
    for path in sorted(path for path in folder.iterdir() if not path.name.startswith(".")):
        values = _read(path) if path.is_file() and path.suffix.lower() == ".json" else {}
        if not values.keys() & {"entries", "mass", "length", "trajectory"}:
            notes.append(f"Skipped {path.name}: it is not a bench log.")
            continue
        try:
            log = Log.parse(values, path.name, vin)
        except InputError as error:
            raise InputError(f"{path}: {error}") from None
        if twin := next((other for other in logs if _same(log, other)), None):
            notes.append(f"Skipped {path.name}: it is a copy of {twin.name}.")
        elif len(logs) == MAX_LOGS:
            raise InputError(f"{folder} has over {MAX_LOGS} logs. Move some out.")
        else:
            logs.append(log)
    if not logs:
        raise InputError(f"{folder} has no bench logs. `sim2real record` writes them; subfolders are not searched.")
    return logs, notes


def _read(path: Path) -> dict[str, Any]:
    """Empty for JSON that is whole, but no object."""
    values = parse_json_value(read_text(path), str(path))
    return values if isinstance(values, dict) else {}


def _same(a: Log, b: Log) -> bool:
    """A copy of a log that is left out of a fit would leak into it."""
    setups = [(log.kp, log.vin, log.inertia) for log in (a, b)]
    return setups[0] == setups[1] and np.array_equal(a.position, b.position) and np.array_equal(a.goal, b.goal)


def _is_number(value: Any) -> bool:
    return isinstance(value, int | float) and abs(value) < 1e30


def header_number(values: dict[str, Any], key: str, zero: bool = False) -> float:
    most, unit = HEADER[key]
    if key not in values:
        raise InputError(f"'{key}' is missing. Add it, in {unit}.")
    value = values[key]
    if isinstance(value, bool) or not _is_number(value) or not 0 <= value <= most or not (value or zero):
        least = "from 0" if zero else "above 0 and"
        raise InputError(f"'{key}' must be a number {least} up to {most:g}, in {unit}, not {value!r:.40}.")
    return float(value)


def _column(entries: list[dict[str, Any]], key: str) -> np.ndarray:
    for number, entry in enumerate(entries, 1):
        if not _is_number(entry.get(key)):
            found = f"{entry[key]!r:.40} for" if key in entry else "no"
            raise InputError(f"entry {number} has {found} '{key}'. Give it a finite number, or remove the entry.")
    return np.array([entry[key] for entry in entries], float)


def _time(values: dict[str, Any], entries: list[dict[str, Any]]) -> np.ndarray:
    """From the first entry [s]. A coarse clock may repeat a time."""
    if "timestamp" not in entries[0] and "dt" in values:
        time = np.arange(len(entries)) * header_number(values, "dt")
    else:
        time = _column(entries, "timestamp")
    gaps = np.diff(time)
    if gaps.min() < 0:
        at = int(np.argmax(gaps < 0)) + 1
        raise InputError(
            f"time runs backwards at entry {at + 1}, from {time[at - 1]:.10g} to {time[at]:.10g} s. "
            "Cut the log there, or record it again."
        )
    if np.median(gaps) > MAX_GAP:
        raise InputError(f"its entries are {np.median(gaps):g} apart. Give 'timestamp' in seconds.")
    if gaps.max() > MAX_GAP:
        raise InputError(
            f"nothing was recorded for {gaps.max():.3g} s after entry {gaps.argmax() + 1}. "
            "Cut the log there, or record it again."
        )
    if not DURATIONS[0] <= gaps.sum() <= DURATIONS[1]:
        raise InputError(f"it lasts {gaps.sum():.3g} s. Use logs of {DURATIONS[0]:g} to {DURATIONS[1]:g} s.")
    return time - time[0]


def _angles(entries: list[dict[str, Any]], key: str) -> np.ndarray:
    angles = _column(entries, key)
    if (most := np.abs(angles).max()) > MAX_ANGLE:
        raise InputError(f"'{key}' reaches {most:.4g}, which looks like degrees or encoder counts. Give it in radians.")
    jumps = np.abs(np.diff(angles))
    if jumps.max() > MAX_JUMP[key]:
        raise InputError(
            f"'{key}' jumps by {jumps.max():.3g} after entry {jumps.argmax() + 1}. "
            "Give it in radians from hanging, without wrapping, and remove entries that were misread."
        )
    return angles


def _start_speed(first: dict[str, Any], position: np.ndarray) -> float:
    """The only speed that a replay uses [rad/s]. The positions that follow must bear it out."""
    speed = float(_column([first], "speed")[0]) if "speed" in first else 0.0
    fastest = np.abs(np.diff(position[:11])).max() / DT
    if abs(speed) > 3 * fastest + 1.0:
        raise InputError(
            f"'speed' starts at {speed:.4g}, and 'position' moves at {fastest:.2g} rad/s at most. "
            "Give 'speed' in rad/s, not in rpm or the servo's units, or leave it out."
        )
    return speed


def _voltage(values: dict[str, Any], entries: list[dict[str, Any]], fallback: float | None) -> float:
    """BAM's recorder writes 15 V unless it is told otherwise, so the servo's own reading is the check."""
    readings = [volts for entry in entries if _is_number(volts := entry.get("input_volts", 0)) and volts > 0]
    measured = float(np.median(readings)) if readings else None
    if values.get("vin") is None:
        if (stand_in := fallback or measured) is None:
            raise InputError("it gives no voltage. Add 'vin' to it, or give --vin.")
        values = {"vin": stand_in}
    vin = header_number(values, "vin")
    if measured and abs(vin - measured) > VOLTAGE_TOLERANCE * measured:
        raise InputError(f"'vin' is {vin:g} V, and the servo measured {measured:g} V ('input_volts'). Correct one.")
    return vin
