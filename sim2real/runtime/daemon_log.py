"""Reads what `robotctl monitor --json --hz 50` prints on a Microduck: the onboard daemon's state, one line a tick.

The fields are those of `RobotState` in duck-ipc-proto, in pollen-robotics/microduck. They do not include the battery's
voltage, the PWM, the temperatures, or which policy was loaded; and a current has no sign.
"""

import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from sim2real.errors import InputError
from sim2real.files import parse_json
from sim2real.interface.daemon import default_daemon

SLOWEST = 1.5  # The usual time between two lines may be this many ticks.


def is_frame(values: Mapping[str, Any]) -> bool:
    return {"t", "joints", "targets", "safety"} <= values.keys()


def translated(lines: Sequence[tuple[int, str]], path: Path) -> tuple[dict[str, Any], Iterator[dict[str, Any]]]:
    """The header and the rows of one of our logs, from numbered lines."""
    daemon = default_daemon()
    header = {"joints": list(daemon.home), "control_dt": 1 / daemon.control_hz, "training": {}}
    return header, _rows(lines, path)


def _rows(lines: Sequence[tuple[int, str]], path: Path) -> Iterator[dict[str, Any]]:
    daemon = default_daemon()
    slots = [daemon.bus_joints.index(name) for name in daemon.home]

    def by_joint(values: Any) -> np.ndarray:
        return np.array(values, float).reshape(len(daemon.bus_joints))[slots]

    tick, slow, before = 0, 0, None
    for number, line in lines:
        frame = parse_json(line, where := f"Line {number} of {path}")
        try:
            time, angles, missed = float(frame["t"]), by_joint(frame["joints"]), frame["loop"]["missed"]
            start, then, angles_then, missed_then = before or (time, time, angles, missed)
            tick += max(1, round((time - then) * daemon.control_hz))
            slow += (time - then) * daemon.control_hz > SLOWEST
            differenced = (angles - angles_then) / max(time - then, 1e-3)
            row = {
                "tick": tick,
                "time": time - start,
                "gyro_b": frame["imu"]["gyro"],
                "gravity_b": frame["safety"]["gravity"],
                "joint_pos": angles,
                "joint_vel": by_joint(frame["velocities"]) if frame.get("velocities") else differenced,
                "twist": frame["move"]["requested"],
                "commands": {"head_command": frame["head"]},
                "targets": by_joint(frame["targets"]),
                "servos": {"current": by_joint(frame["currents_ma"]) / 1000} if frame.get("currents_ma") else {},
                "doing": re.sub(r"[^\w .-]", " ", frame["policy"])[:64],
                "missed": missed - missed_then,
            }
        except KeyError as error:
            raise InputError(f"{where} has no {error}. Update the robot's daemon, and record again.") from None
        except (TypeError, ValueError, OverflowError):
            raise InputError(f"{where} is not a state of the daemon's. Remove that line, or record again.") from None
        if slow > len(lines) / 2:
            raise InputError(
                f"{path} leaves out ticks. Record with `robotctl monitor --json --hz {daemon.control_hz:g}`."
            )
        before = start, time, angles, missed
        yield row
