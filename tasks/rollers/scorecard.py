"""The skating scorecard: does it reach its speeds, turn, stop, and stay up? Figures are the reference robot's."""

from dataclasses import replace
from typing import Any

import numpy as np

from sim2real.evaluate import Bench
from sim2real.evaluate.bench import CHAINS
from sim2real.evaluate.gentleness import Allowance
from sim2real.evaluate.scorecard import Check
from sim2real.runtime import Policy

from ..common.trials import POSTURE, fell, halves, mean
from ..velocity.falls import lies_still
from ..velocity.probe import WALKING
from ..velocity.scorecard import twist_factors

COMMANDS = ((0.0, 0.0, 0.0), *((vx, 0.0, 0.0) for vx in (0.15, 0.3, 0.5)), (0.3, 0.0, 0.6), (0.3, 0.0, -0.6))
TRIALS = 10  # of each command on each chain
SETTLING, SKATING_S, STOPPING_S = 4.0, 9.0, 3.0  # Speeds count from the first to the second; then it is told to stop.
MAX_FALLS = 0.02
MAX_SPEED_ERROR, MAX_YAW_RATE_ERROR = 0.06, 0.15  # at the worst command on either chain [m/s, rad/s]
MAX_LEFT = 0.05  # of the speed, in the last half second [m/s]

SKATING = replace(WALKING, commands=COMMANDS[1:])


def rollers_scorecard(bench: Bench, policy: Policy, brief: bool) -> dict[str, Any]:
    robot, scaled = bench.robot, bench.robot.scaled
    twist = np.tile(np.repeat(COMMANDS * twist_factors(robot), TRIALS, axis=0), (2, 1))
    daemon, (settled, stop) = (
        halves(bench.chains(policy), len(twist) // 2),
        scaled(1.0, "s") * np.array((SETTLING, SKATING_S)),
    )
    seconds = stop + scaled(STOPPING_S, "s")
    trace = bench.run(policy, lambda time: {"twist": twist * (time < stop)}, daemon, seconds, (*POSTURE, "twist"))
    down, loads = fell(trace, robot), bench.loads[-1]

    def by_case(values: np.ndarray) -> np.ndarray:
        return np.asarray(np.nan_to_num(values).reshape(-1, TRIALS, *values.shape[1:]).mean(axis=1))

    achieved = by_case(trace.twist[robot.ticks(settled) : robot.ticks(stop)].mean(axis=0))
    left = by_case(np.linalg.norm(trace.twist[-robot.ticks(scaled(0.5, "s")) :, :, :2].mean(axis=0), axis=1))
    errors = np.abs(achieved - twist[::TRIALS])
    checks = {
        "falling": Check("falls", mean(down), MAX_FALLS, "of the trials"),
        "too slow": Check("speed error", np.hypot(*errors.T[:2]).max(), scaled(MAX_SPEED_ERROR, "m/s"), "m/s"),
        "not turning": Check("yaw-rate error", errors[:, 2].max(), scaled(MAX_YAW_RATE_ERROR, "rad/s"), "rad/s"),
        "not stopping": Check("speed after a stop", left.max(), scaled(MAX_LEFT, "m/s"), "m/s"),
    }
    missed = [verdict for verdict, check in checks.items() if not check.plain()["passed"]]
    shares = [min(check.value / check.limit, 8.0) for check in checks.values()]
    rows = zip(daemon[::TRIALS], twist[::TRIALS], achieved, left, by_case(down) * TRIALS, strict=True)
    names = "fall_share", "planar_error_m_s", "yaw_rate_error_rad_s", "speed_after_stop_m_s"
    return {
        "checks": [*checks.values(), lies_still(bench, policy)],
        "verdict": missed[0] if missed else "skating",
        "cost": sum(shares) / 2 + len(missed) / 4,
        "idle": bool(achieved[:, 0].max() < scaled(0.05, "m/s")),
        "commands": [
            {"chain": CHAINS[int(chain)], "command": [*asked], "achieved": [*done], "after_stop": v, "falls": round(n)}
            for chain, asked, done, v, n in rows
        ],
        "loads": {"": (loads[twist.any(axis=1) & ~down], Allowance())},
        "summary": {name: float(check.value) for name, check in zip(names, checks.values(), strict=True)},
    }
