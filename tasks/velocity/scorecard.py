"""The walking scorecard: does the exported policy follow its commands, with real steps, and stay up?"""

from itertools import product
from typing import Any

import numpy as np

from sim2real.evaluate import Bench, Trace
from sim2real.evaluate.bench import CHAINS
from sim2real.evaluate.scorecard import Check
from sim2real.physics.simulation import CONTROL_DT
from sim2real.runtime import Policy

from . import gait
from .falls import has_fallen

COMMANDS = (  # vx, vy [m/s], yaw rate [rad/s]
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
SETTLED = round(2.0 / CONTROL_DT)  # Means leave out the ticks before this.

MAX_FALLS = 1
MAX_PLANAR_ERROR = 0.03  # [m/s]
MAX_YAW_RATE_ERROR = 0.1  # [rad/s]
MIN_REACH = 0.7
MAX_DRIFT = 0.05  # [rad/s]
MIN_STANCE = 0.99  # share of the time with every foot down, when standing
MIN_SWING = 0.008  # [m]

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
    cases = list(product(CHAINS, COMMANDS))
    twist = np.repeat([command for _, command in cases], TRIALS, axis=0)
    daemon = np.repeat([chain == "daemon" for chain, _ in cases], TRIALS)
    trace = bench.run(policy, lambda _: {"twist": twist}, daemon, SECONDS)
    card = judge_walk(trace, twist, daemon, float(bench.robot.home_qpos[2]), bench.robot.joints)
    if not brief:
        card["extremes"], card["summary"]["head_error_rad"] = _extremes(bench, policy)
    return card


def fell(trace: Trace, home_height: float) -> np.ndarray:
    down = has_fallen(trace.gravity_b[..., 2], trace.height, home_height, trace.body_contact)
    down |= ~np.isfinite(trace.twist).all(axis=2)
    return np.asarray(down.any(axis=0))


def judge_walk(
    trace: Trace, twist: np.ndarray, daemon: np.ndarray, home_height: float, joints: tuple[str, ...]
) -> dict[str, Any]:
    """Judge trials at constant twists, in which each run of `TRIALS` has one command and chain.

    The errors count every trial. The gait is measured on those that stayed up.
    """
    down, steady = fell(trace, home_height), trace[SETTLED:]
    achieved = np.nan_to_num(steady.twist.mean(axis=0, dtype=float))
    planar_error = gait.mean(np.linalg.norm((achieved - twist)[:, :2], axis=1))
    yaw_rate_error = gait.mean(np.abs(achieved - twist)[:, 2])

    rows, reaches, drifts, stances, heights = [], [], [], [], []
    for trials in np.arange(len(twist)).reshape(-1, TRIALS):
        command, result, up = twist[trials[0]], achieved[trials].mean(axis=0), trials[~down[trials]]
        height, stride_rate = gait.swings(steady[:, up])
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
            stances.append(gait.mean(steady.foot_contact[:, up].all(axis=2)))
        if command[0] and not command[1:].any():
            drifts.append(gait.mean(np.abs(achieved[up, 2])))

    falls, reach, drift, swing = int(down.sum()), np.min(reaches), np.max(drifts), np.min(heights)
    checks = [
        Check("falls", falls, MAX_FALLS, f"in {len(twist)} trials"),
        Check("planar error", planar_error, MAX_PLANAR_ERROR, "m/s"),
        Check("yaw-rate error", yaw_rate_error, MAX_YAW_RATE_ERROR, "rad/s"),
        Check("least share of a command reached", reach, MIN_REACH, at_least=True),
        Check("drift when going straight", drift, MAX_DRIFT, "rad/s"),
        Check("feet down when standing", np.min(stances), MIN_STANCE, "of the time", at_least=True),
        Check("lowest swing", swing, MIN_SWING, "m", at_least=True),
    ]
    walking = steady[:, twist.any(axis=1) & ~down]
    typical_swing, stride_rate = gait.swings(walking)
    load, rms_current = gait.servo_load(walking, joints)
    speed_share = (achieved * twist)[:, :2].sum() / np.square(twist[:, :2]).sum()
    misses = sum(not check.plain()["passed"] for check in checks)
    # Each figure as a share of what passing allows. The two worst cases count half: they are noisier than the means.
    means = planar_error / MAX_PLANAR_ERROR + yaw_rate_error / MAX_YAW_RATE_ERROR
    worst = np.fmin([drift / MAX_DRIFT, abs(1 - reach) / (1 - MIN_REACH)], 4.0).sum()
    return {
        "checks": checks,
        "verdict": _verdict(falls / len(twist), speed_share, stride_rate, typical_swing, drift),
        "cost": float(means + worst / 2 + falls / 4 + misses / 4),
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
            "self_contact_share": gait.mean(walking.self_contacts > 0),
            **load,
        },
        "rms_current_a": rms_current,
    }


def _verdict(fall_share: float, speed_share: float, stride_rate: float, swing: float, drift: float) -> str:
    if fall_share > 0.1:
        return "falling"
    if speed_share < 0.3:
        return "marching" if stride_rate > 0.5 else "standing"
    if swing < MIN_SWING:
        return "shuffling"
    return "circling" if drift > 4 * MAX_DRIFT else "walking"


def _extremes(bench: Bench, policy: Policy) -> tuple[list[dict[str, Any]], float]:
    """Falls at the gamepad's limits and at sudden reversals; and the mean error of a moderate head command [rad]."""
    robot = bench.robot
    cases = [*EXTREMES.values(), ((0.1, 0.0, 0.0), HEAD_PROBE, False)]
    repeats = len(CHAINS) * TRIALS
    twist, head, reversing = (np.repeat(column, repeats, axis=0) for column in zip(*cases, strict=True))
    daemon = np.tile(np.repeat([False, True], TRIALS), len(cases))

    def schedule(time: float) -> dict[str, np.ndarray]:
        sign = np.where(reversing & (time % 4 >= 2), -1.0, 1.0)[:, None]
        return {"twist": twist * sign, "head_command": head[:, None] * sign}

    trace = bench.run(policy, schedule, daemon, SECONDS)
    falls = fell(trace, float(robot.home_qpos[2])).reshape(len(cases), repeats).sum(axis=1)
    rows = [{"extreme": name, "falls": int(falls[k]), "trials": repeats} for k, name in enumerate(EXTREMES)]
    held = trace.joint_pos[SETTLED:, -repeats:, robot.head_slots].mean(axis=0) - robot.home[robot.head_slots]
    return rows, gait.mean(np.abs(held - HEAD_PROBE))
