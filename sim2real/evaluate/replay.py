"""Replays a log's targets in simulation, to see where the simulated joints part from the recorded ones.

The replay has a bare floor and nothing in the beak, and a trunk that is guided against the floor pushes on it. So the
figures are those of walking, standing and the recording routine, and whatever else the robot did is given apart.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from sim2real.errors import InputError
from sim2real.evaluate.bench import EvalConfig
from sim2real.evaluate.follower import Follower
from sim2real.evaluate.timeline import Timeline
from sim2real.evaluate.trained import trial_scenery
from sim2real.robot.measured import Measured
from sim2real.runtime.falls import FALLEN_GRAVITY_Z
from sim2real.runtime.recording import Recording
from sim2real.runtime.repertoire import GAITS, STOPPING
from sim2real.runtime.routine import ROUTINE

COMPARISON_VERSION = 1
SETTLING = 0.5  # [s] left out of the figures: a log does not say what came before it, or whose hand was on the robot


@dataclass(frozen=True)
class Comparison:
    log: Recording
    simulated: np.ndarray  # the joints at each of the log's rows [rad]

    @property
    def gap(self) -> np.ndarray:
        """Recorded minus simulated [rad]."""
        return self.log.joint_pos - self.simulated

    def plain(self) -> dict[str, Any]:
        gap, log = self.gap[counted(self.log)], self.log
        moves = {str(name): self.gap[log.doing == name] for name in dict.fromkeys(log.doing[~_on_gait(log)])}
        figures = {"rms": np.sqrt(np.mean(gap**2, axis=0)), "mean": gap.mean(axis=0), "max": np.abs(gap).max(axis=0)}
        return {
            "format_version": COMPARISON_VERSION,
            "ticks": len(gap),
            "missed_ticks": int(log.missed.sum()),
            "rms": float(np.sqrt(np.mean(gap**2))),
            "joints": {name: {key: float(v[j]) for key, v in figures.items()} for j, name in enumerate(log.joints)},
            "left_out": {name: {"ticks": len(v), "rms": float(np.sqrt(np.mean(v**2)))} for name, v in moves.items()},
            "warnings": _warnings(log),
        }


def _warnings(log: Recording) -> list[str]:
    """Where the replay may differ from the log for other reasons than the model."""
    warnings = []
    if log.voltage is None:
        warnings.append("The log has no voltage, so the replay's is nominal. Give robot.battery.voltage=VOLTS.")
    if trial_scenery(log):
        warnings.append(f"The replay has a bare, level floor, and not the scenery of the {log.training['task']} task.")
    if (log.gravity_b[counted(log), 2] > FALLEN_GRAVITY_Z).any():
        warnings.append("The figures include ticks in which the robot had fallen, which replay poorly.")
    return warnings


def _on_gait(log: Recording) -> np.ndarray:
    return np.isin(log.doing, ("", STOPPING, ROUTINE, *GAITS))


def counted(log: Recording) -> np.ndarray:
    """The rows that come `SETTLING` or more after the start and after any move."""
    last_move = np.maximum.accumulate(np.where(_on_gait(log), 0, log.tick))
    return np.asarray((log.tick - last_move) * log.control_dt >= SETTLING)


def replay(log: Recording, config: EvalConfig) -> Comparison:
    robot = config.checked_robot()
    timeline = Timeline([log], robot)
    if log.tick[-1] * log.control_dt < SETTLING:
        raise InputError(f"{log.name} is shorter than {SETTLING:g} s. Record for longer.")
    if not counted(log).any():
        raise InputError(f"{log.name} never walks or stands for {SETTLING:g} s. Record some of that too.")
    sizes = 1, int(np.ptp(timeline.step)) + 1, len(log.time)
    follower = Follower(timeline, config.actuator, config.randomization, config.physics, sizes, config.seed)
    measured, first = robot.config.measured or Measured(), np.arange(1)
    delay = sum(config.randomization.bounds("delay")) / 2
    if config.randomization.delay_range is None and measured.delay is not None:
        delay = measured.delay
    tilt = np.array([measured.imu_tilt])
    follower.begin(first, timeline.starts(first, tilt[0]), np.array([delay]), np.array([measured.imu_lag]), tilt)
    simulated = follower.run().joint_pos[0][:, np.argsort(timeline.order[0])].astype(float)
    if not np.isfinite(simulated).all():
        raise InputError(f"The replay of {log.name} diverged. Check that its numbers are in radians and volts.")
    return Comparison(log, simulated)
