"""The walking scorecard: does the exported policy follow its commands, with real steps, and stay up?

Figures are the reference robot's, and scale with the robot that is judged.
"""

from collections.abc import Callable
from dataclasses import fields, replace
from typing import Any

import numpy as np

from sim2real.evaluate import Bench, Trace, task_settings
from sim2real.evaluate.bench import CHAINS
from sim2real.evaluate.gentleness import Allowance, Loads
from sim2real.evaluate.scorecard import Check
from sim2real.evaluate.trained import knows_settings
from sim2real.robot import Robot
from sim2real.runtime import Policy

from ..common.stance import has_fallen
from ..common.trials import POSTURE, fell, halves, mean
from . import gait
from .commands import Commands
from .falls import lies_still

TWIST_UNITS = ("m/s", "m/s", "rad/s")  # of vx, vy and the yaw rate
COMMANDS = (
    (0.0, 0.0, 0.0),
    *((vx, 0.0, 0.0) for vx in (0.1, 0.2, 0.3, 0.4, -0.15)),
    (0.0, 0.1, 0.0),
    (0.0, -0.1, 0.0),
    (0.0, 0.0, 1.0),
    (0.0, 0.0, -1.0),
    (0.2, 0.0, 0.5),
)
TRIALS = 5  # of each command on each chain
SECONDS = 10.0
SETTLING = 2.0  # Means leave out the time before this [s].

MAX_FALLS = 1
MAX_PLANAR_ERROR = 0.03  # [m/s]
MAX_YAW_RATE_ERROR = 0.1  # [rad/s]
MIN_REACH = 0.7
MAX_DRIFT = 0.05  # [rad/s]
MIN_STANCE = 0.99  # share of the time with every foot down, when standing
MIN_SWING = 0.008  # [m]
MIN_HEADWAY = 0.1  # With less of the distance asked for, a robot has not begun to walk. Toppling over covers less.

# A stick at its rim, in eight directions, and full turns. These may ask more of a servo, but never to hit its stop.
FULL_STICK = (
    *((round(0.3 * np.cos(a), 4), round(0.3 * np.sin(a), 4), 0.0) for a in np.arange(8) * np.pi / 4),
    *((0.0, 0.0, 1.5), (0.0, 0.0, -1.5)),
)
FULL_STICK_TRIALS, FULL_STICK_SECONDS = 2, 5.0  # of each command on each chain
STOPS_ALONE = replace(Allowance(), **{each.name: np.inf for each in fields(Allowance) if each.name != "stop_force"})

# What a gamepad can send: a twist, and an angle [rad] for every head joint. Both change sign every 2 s if `reversing`.
EXTREMES = {
    "full left": ((0.0, 0.3, 0.0), 0.0, False),
    "full right turn": ((0.0, 0.0, -1.5), 0.0, False),
    "everything full": ((0.3, 0.3, 1.5), 0.0, False),
    "head full, walking": ((0.2, 0.0, 0.0), 1.2, False),
    "head reversing": ((0.0, 0.0, 0.0), 1.2, True),
    "forward reversing": ((0.4, 0.0, 0.0), 0.0, True),
    "sideways reversing": ((0.0, 0.3, 0.0), 0.0, True),
    "turn reversing": ((0.0, 0.0, 1.5), 0.0, True),
}
HEAD_PROBE = 0.2  # [rad]


def walking_scorecard(bench: Bench, policy: Policy, brief: bool) -> dict[str, Any]:
    robot = bench.robot
    usual = np.array(COMMANDS) * twist_factors(robot)
    commands = _within_training(usual, policy)
    twist = np.tile(np.repeat(commands, TRIALS, axis=0), (2, 1))
    daemon = halves(bench.chains(policy), len(twist) // 2)
    trace = bench.run(policy, lambda _: {"twist": twist}, daemon, robot.scaled(SECONDS, "s"), counts=steady(robot))
    card = judge_walk(trace, twist, daemon, robot)
    loads = bench.loads[-1][twist.any(axis=1) & ~fell(trace, robot)] if twist.any() else bench.loads[-1]
    current = dict(zip(robot.joints, np.nan_to_num(loads.mean("current_squared")) ** 0.5, strict=True))
    for k, row in enumerate(card["commands"]):
        row["highest_rms_a"] = bench.loads[-1][k * TRIALS : (k + 1) * TRIALS].mean("current_squared").max() ** 0.5
    motions = {"": (loads, Allowance()), "at full stick": (_at_full_stick(bench, policy), STOPS_ALONE)}
    card |= {"loads": motions, "rms_current_a": current}
    card["summary"]["highest_rms_current_a"] = max(current.values())
    if not policy.interface.role.gets_up:
        card["checks"].append(lies_still(bench, policy))
    if not np.array_equal(commands, usual):
        card["warnings"] = [
            "The policy was trained on a narrower range of commands than usual, and is judged within it."
        ]
    if not brief:
        card["extremes"], card["summary"]["head_error_rad"] = _extremes(bench, policy)
    return card


def steady(robot: Robot) -> Callable[[Trace, float], bool]:
    """For `Bench.run`'s `counts`: once a gait has settled."""
    return lambda _, time: time >= robot.scaled(SETTLING, "s")


def twist_factors(robot: Robot) -> np.ndarray:
    """What a twist for the reference robot is multiplied by on `robot`."""
    return np.array([robot.scaled(1.0, unit) for unit in TWIST_UNITS])


def trained_twists(policy: Policy) -> tuple[np.ndarray, np.ndarray] | None:
    """The lowest and the highest twist that the policy was trained on, standing included; None if it does not say."""
    trained = getattr(task_settings(policy), "commands", None) if knows_settings(policy) else None
    if not isinstance(trained, Commands):
        return None
    low, high = trained.twist_limits()
    return np.minimum(low, 0), np.maximum(high, 0)


def _within_training(commands: np.ndarray, policy: Policy) -> np.ndarray:
    """The exported network clips its commands to those that it was trained on, and so do the trials."""
    if (limits := trained_twists(policy)) is None:
        return commands
    return np.array(list(dict.fromkeys(map(tuple, commands.clip(*limits) + 0.0))))


def judge_walk(trace: Trace, twist: np.ndarray, daemon: np.ndarray, robot: Robot) -> dict[str, Any]:
    """Judge trials at constant twists, in which each run of `TRIALS` has one command and chain.

    The errors count every trial. The gait is measured on those that stayed up.
    """
    scaled, dt = robot.scaled, robot.control_dt
    max_planar_error, min_swing = scaled(MAX_PLANAR_ERROR, "m/s"), scaled(MIN_SWING, "m")
    max_yaw_rate_error, max_drift = scaled(MAX_YAW_RATE_ERROR, "rad/s"), scaled(MAX_DRIFT, "rad/s")
    down, steady = fell(trace, robot), trace[robot.ticks(scaled(SETTLING, "s")) :]
    achieved = np.nan_to_num(steady.twist.mean(axis=0, dtype=float))
    planar_error = mean(np.linalg.norm((achieved - twist)[:, :2], axis=1))
    yaw_rate_error = mean(np.abs(achieved - twist)[:, 2])

    rows, reaches, drifts, stances, heights = [], [], [], [], []
    for trials in np.arange(len(twist)).reshape(-1, TRIALS):
        command, result, up = twist[trials[0]], achieved[trials].mean(axis=0), trials[~down[trials]]
        height, stride_rate = gait.swings(steady[:, up], dt)
        rows.append(
            {
                "chain": CHAINS[int(daemon[trials[0]])],
                "command": command.tolist(),
                "achieved": result.tolist(),
                "falls": int(down[trials].sum()),
                "swing_mm": height * 1000,
                "strides_per_s": stride_rate,
            }
        )
        if command.any():
            reaches.append((result[command != 0] / command[command != 0]).min())
            heights.append(height)
        else:
            stances.append(mean(steady.foot_contact[:, up].all(axis=2)))
        if command[0] and not command[1:].any():
            drifts.append(mean(np.abs(achieved[up, 2])))

    falls, reach, swing = int(down.sum()), np.min(reaches or np.nan), np.min(heights or np.nan)
    drift = np.max(drifts or 0.0)
    checks = [
        Check("falls", falls, MAX_FALLS, f"in {len(twist)} trials"),
        Check("planar error", planar_error, max_planar_error, "m/s"),
        Check("yaw-rate error", yaw_rate_error, max_yaw_rate_error, "rad/s"),
        Check("least share of a command reached", reach, MIN_REACH, at_least=True),
        Check("drift when going straight", drift, max_drift, "rad/s"),
        Check("feet down when standing", np.min(stances), MIN_STANCE, "of the time", at_least=True),
        Check("lowest swing", swing, min_swing, "m", at_least=True),
    ]
    walking = steady[:, twist.any(axis=1) & ~down]
    typical_swing, stride_rate = gait.swings(walking, dt)
    speed_share = (achieved * twist)[:, :2].sum() / asked if (asked := np.square(twist[:, :2]).sum()) else reach
    misses = sum(not check.plain()["passed"] for check in checks)
    # Each figure as a share of what passing allows. The two worst cases count half: they are noisier than the means.
    means = planar_error / max_planar_error + yaw_rate_error / max_yaw_rate_error
    worst = np.fmin([drift / max_drift, abs(1 - reach) / (1 - MIN_REACH)], 4.0).sum()
    return {
        "checks": checks,
        "verdict": _verdict(falls / len(twist), speed_share, stride_rate, typical_swing / min_swing, drift / max_drift),
        "cost": float(means + worst / 2 + falls / 4 + misses / 4),
        "idle": not _headway(trace, twist, robot) >= MIN_HEADWAY,
        "commands": rows,
        "summary": {
            "falls": falls,
            "planar_error_m_s": planar_error,
            "yaw_rate_error_rad_s": yaw_rate_error,
            "least_reach": float(reach),
            "drift_rad_s": float(drift),
            "stance_share": float(np.min(stances)),
            "lowest_swing_m": float(swing),
            "strides_per_s": stride_rate,
            "slip_m_s": gait.slip(walking),
            "self_contact_share": mean(walking.self_contacts > 0),
            **gait.drive_figures(walking, dt),
        },
    }


def _headway(trace: Trace, twist: np.ndarray, robot: Robot) -> float:
    """The share of the distance asked for that the trials covered before they fell; or of the angle, if all turn."""
    standing = ~np.logical_or.accumulate(has_fallen(trace, robot))
    covered = np.nan_to_num(trace.twist * standing[..., None]).mean(axis=0, dtype=float)
    asked = twist * (1, 1, 0) if twist[:, :2].any() else twist
    return float((covered * asked).sum() / max(np.square(asked).sum(), 1e-12))


def _verdict(fall_share: float, speed_share: float, stride_rate: float, swing: float, drift: float) -> str:
    """`swing` and `drift` are shares of their limits."""
    if fall_share > 0.1:
        return "falling"
    if speed_share < 0.3:
        return "marching" if stride_rate > 0.5 else "standing"
    if swing < 1:
        return "shuffling"
    return "circling" if drift > 4 else "walking"


def _at_full_stick(bench: Bench, policy: Policy) -> Loads:
    """Of the trials that stay up."""
    robot, commands = bench.robot, _within_training(np.array(FULL_STICK) * twist_factors(bench.robot), policy)
    twist = np.tile(np.repeat(commands, FULL_STICK_TRIALS, axis=0), (2, 1))
    daemon, seconds = halves(bench.chains(policy), len(twist) // 2), robot.scaled(FULL_STICK_SECONDS, "s")
    trace = bench.run(policy, lambda _: {"twist": twist}, daemon, seconds, POSTURE, counts=steady(robot))
    return bench.loads[-1][~fell(trace, robot)]


def _extremes(bench: Bench, policy: Policy) -> tuple[list[dict[str, Any]], float]:
    """Falls at the gamepad's limits and at sudden reversals; and the mean error of a moderate head command [rad]."""
    robot = bench.robot
    cases = [*EXTREMES.values(), ((0.1, 0.0, 0.0), HEAD_PROBE, False)]
    repeats, period = 2 * TRIALS, robot.scaled(4.0, "s")
    twist, head, reversing = (np.repeat(column, repeats, axis=0) for column in zip(*cases, strict=True))
    daemon = np.tile(halves(bench.chains(policy), TRIALS), len(cases))
    twist = twist * twist_factors(robot)

    def schedule(time: float) -> dict[str, np.ndarray]:
        sign = np.where(reversing & (time % period >= period / 2), -1.0, 1.0)[:, None]
        return {"twist": twist * sign, "head_command": head[:, None] * sign}

    trace = bench.run(policy, schedule, daemon, robot.scaled(SECONDS, "s"))
    falls = fell(trace, robot).reshape(len(cases), repeats).sum(axis=1)
    rows = [{"extreme": name, "falls": int(falls[k]), "trials": repeats} for k, name in enumerate(EXTREMES)]
    held = (trace.joint_pos[robot.ticks(robot.scaled(SETTLING, "s")) :, -repeats:] - robot.home).mean(axis=0)
    return rows, mean(np.abs(held[:, robot.head_slots] - HEAD_PROBE))
