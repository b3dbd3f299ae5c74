"""The imitate scorecard and stress trials: is it the clip, in size and in time, and does it end in a stance?

Figures are the reference robot's, and scale with the robot that is judged.
"""

from typing import Any, NamedTuple

import numpy as np
from scipy.spatial.transform import Rotation

from sim2real.evaluate import Bench, Trace, task_settings
from sim2real.evaluate.gentleness import BRIEF, Allowance
from sim2real.evaluate.probe import Trials
from sim2real.evaluate.scorecard import Check
from sim2real.robot import Robot
from sim2real.runtime import Policy

from ..common.handover import between_walks, move_seconds
from ..common.trials import halves, mean, tilt
from .motion import Motion

TRIALS = 40  # on each chain
MAX_FALLS = 1
MAX_ERROR, MAX_HEIGHT_ERROR = 0.08, 0.005  # RMS, of each channel that the clip gives [rad, m]
MIN_SIZE = 0.8  # of each channel's motion, and of its speed
MOVES = 0.5  # A channel's size and timing count if it varies by this share of the error that it may have.
MAX_LAG, LAGS = 0.08, 0.3  # [s]
MIN_LIFT = 0.5  # of a step's height
MIN_RETURNED = 0.95
LONGEST_BRIEF = 10.0  # A longer trick is held to a gait's limits on heat [s].
TOPPLED = 1.0  # [rad]


class _Trials(NamedTuple):
    settings: Any
    motion: Motion
    trace: Trace
    fell: np.ndarray
    returned: np.ndarray
    done: np.ndarray  # (ticks, trials, channels)
    wanted: np.ndarray  # (ticks, channels)
    limits: np.ndarray  # on each channel's RMS error
    shares: np.ndarray  # of those, (trials, channels)


def _channels(trace: Trace, robot: Robot) -> np.ndarray:
    """As offsets from home, (ticks, trials, channels). Yaw counts from the start."""
    quaternions = np.where(np.isfinite(trace.qpos[..., 3:7]), trace.qpos[..., 3:7], 0.5)
    home = Rotation.from_quat(robot.home_qpos[3:7], scalar_first=True)
    attitudes = Rotation.from_quat(quaternions.reshape(-1, 4), scalar_first=True) * home.inv()
    angles = np.unwrap(attitudes.as_euler("xyz").reshape(*trace.height.shape, 3), axis=0)
    angles[..., 2] -= angles[0, :, 2]
    return np.concatenate([angles, trace.height[..., None] - robot.home_qpos[2], trace.joint_pos - robot.home], axis=2)


def _perform(bench: Bench, policy: Policy, daemon: np.ndarray, **options: Any) -> _Trials:
    robot, settings = bench.robot, task_settings(policy)
    motion, (trace, returned) = settings.motion(robot), between_walks(bench, policy, daemon, **options)
    fell = (~(tilt(trace) < TOPPLED) | trace.body_contact).any(axis=0)
    # The first moments are for leaving the walker's stance.
    rows = np.arange(robot.ticks(settings.lead_s / 2), min(len(trace.height), len(motion.given) - 1))
    done, wanted = _channels(trace, robot)[rows], motion.given[rows + 1]
    limits = np.where(np.array(motion.names) == "trunk_height", robot.scaled(MAX_HEIGHT_ERROR, "m"), MAX_ERROR)
    shares = np.sqrt(np.square(done - wanted[:, None]).mean(axis=0)) / limits
    return _Trials(settings, motion, trace, fell, returned, done, wanted, limits, shares)


def _under_stress(bench: Bench, policy: Policy, daemon: np.ndarray, **options: Any) -> tuple[np.ndarray, np.ndarray]:
    trials = _perform(bench, policy, daemon, **options)
    return trials.fell, ~(trials.returned & (np.nanmax(trials.shares, axis=1) <= 2))


IMITATING = Trials(_under_stress, move_seconds)


def _size_and_lag(done: np.ndarray, wanted: np.ndarray, robot: Robot) -> tuple[float, float]:
    """The lesser share of the clip's motion and of its speed, at the lag [s] at which `done` is most like it."""
    most, inner = robot.ticks(robot.scaled(LAGS, "s")), np.arange(len(wanted))
    lags = sorted(range(-most, most + 1), key=abs)
    shifted = [wanted.take(inner - lag, mode="clip") for lag in lags]
    best = int(np.argmin([np.var(done - each) for each in shifted]))
    pairs = (done - done.mean(), shifted[best] - shifted[best].mean()), (np.diff(done), np.diff(shifted[best]))
    return min(float(own @ clip / (clip @ clip)) for own, clip in pairs), lags[best] * robot.control_dt


def _least_lift(trace: Trace, motion: Motion) -> float | None:
    """Of the feet that step: their mean height as a share of the planned one, while that is over half of its peak."""
    lifts = motion.lifts[1 : len(trace.height) + 1]
    heights = (trace.foot_pos_w[: len(lifts), ..., 2] - motion.feet_w[0, :, 2]).mean(axis=1)
    high = (lifts > lifts.max(axis=0) / 2).T
    return min((heights[up, k].mean() / lifts[up, k].mean() for k, up in enumerate(high) if up.any()), default=None)


def imitate_scorecard(bench: Bench, policy: Policy, brief: bool) -> dict[str, Any]:
    robot, daemon = bench.robot, halves(bench.chains(policy), TRIALS)
    t = _perform(bench, policy, daemon)
    motion, fell, limits = t.motion, t.fell, t.limits
    up, rows = ~fell if (~fell).any() else fell, list[dict[str, Any]]()
    for k in np.flatnonzero(motion.named).tolist():
        row = {"channel": motion.names[k], "error": mean(t.shares[up, k]) * limits[k], "limit": limits[k]}
        moves = t.wanted[:, k].std() > MOVES * limits[k]
        figures = _size_and_lag(t.done[:, up, k].mean(axis=1), t.wanted[:, k], robot) if moves else (None, None)
        rows.append(row | dict(zip(("size", "lag_s"), figures, strict=True)))

    worst = max(rows, key=lambda row: np.nan_to_num(row["error"] / row["limit"], nan=np.inf))
    moving = [row for row in rows if row["size"] is not None]
    size, lag = min((row["size"] for row in moving), default=1.0), max((abs(r["lag_s"]) for r in moving), default=0.0)
    checks = {
        "falling": Check("falls", int(fell.sum()), MAX_FALLS, f"in {len(fell)} trials"),
        "straying": Check("tracking error", worst["error"], worst["limit"], f"RMS, in {worst['channel']}"),
        "too small": Check("least share of a motion's size", size, MIN_SIZE, at_least=True),
        "late": Check("timing", lag, robot.scaled(MAX_LAG, "s"), "s"),
        "not returning": Check("returns to its stance", mean(t.returned), MIN_RETURNED, at_least=True),
    }
    if (lift := _least_lift(t.trace[:, up], motion)) is not None:
        checks["not stepping"] = Check("least share of a step's height", lift, MIN_LIFT, at_least=True)
    missed = [verdict for verdict, check in checks.items() if not check.plain()["passed"]]
    share = worst["error"] / worst["limit"]
    return {
        "checks": list(checks.values()),
        "verdict": missed[0] if missed else "imitating",
        "cost": share + abs(1 - size) / (1 - MIN_SIZE) / 2 + 20 * mean(~t.returned) + len(missed) / 4,
        "channels": rows,
        "loads": {"": (bench.loads[-1], BRIEF if t.settings.seconds <= LONGEST_BRIEF else Allowance())},
        "summary": {
            "falls": int(fell.sum()),
            "error_share": share,
            "least_size": size,
            "lag_s": lag,
            "least_lift": lift,
        }
        | {"returned_share": mean(t.returned)},
    }
