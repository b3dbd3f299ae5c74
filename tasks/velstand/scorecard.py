"""The velstand scorecard and stress trials: walking, and getting up gently once the daemon hands a robot back.

Figures are the reference robot's, and scale with the robot that is judged.
"""

from dataclasses import replace
from typing import Any

import numpy as np

from sim2real.evaluate import Bench, Trace
from sim2real.evaluate.gentleness import BRIEF
from sim2real.evaluate.scorecard import Check
from sim2real.robot import Robot
from sim2real.runtime import Policy

from ..common.starts import resting, scattered
from ..common.trials import POSTURE, mean, on_each_chain, shares, tilt, time_until_always
from ..velocity.falls import HANDED_BACK, PUSH_TIME, knocked_over
from ..velocity.probe import WALKING
from ..velocity.scorecard import walking_scorecard

SIDES = {"face down": np.pi / 2, "face up": -np.pi / 2}  # the trunk's pitch [rad]
PUSHED = "a fall"  # after a blow, half of them from a walk
TRIALS = 40  # of each case on each chain
JOINT_SPREAD = 0.2  # [rad]
MAX_TIME = 4.0  # from the hand-back [s]
HOLD = 1.0  # for which it must then stay up, at least [s]
STEADYING = 0.5  # The loads count until it has been up for this long [s].
GENTLY = replace(BRIEF, speed=0.346, acceleration=0.563)  # On an XL330: 7 rad/s and 300 rad/s^2.
MAX_TILT = np.radians(25)
MIN_HEIGHT = 0.09  # [m]
MIN_SHARE = 0.95


def _lying(bench: Bench, pitch: np.ndarray) -> np.ndarray:
    rng, count = np.random.default_rng(bench.config.seed), len(pitch)
    joints = scattered(bench.robot, np.full(count, JOINT_SPREAD), rng, symmetric=np.zeros(count, bool))
    return resting(bench.robot, joints, pitch, rng.uniform(-0.1, 0.1, count))


def _from_the_floor(bench: Bench, policy: Policy, count: int) -> dict[str, Any]:
    poses = _lying(bench, np.resize(list(SIDES.values()), count))
    return {"place": lambda _: poses}


GETTING_UP = replace(WALKING, start=_from_the_floor, recovery_s=MAX_TIME + HOLD)


def _is_up(now: Trace, robot: Robot) -> np.ndarray:
    return np.asarray((tilt(now) < MAX_TILT) & (now.height > robot.scaled(MIN_HEIGHT, "m")))


def velstand_scorecard(bench: Bench, policy: Policy, brief: bool) -> dict[str, Any]:
    card, robot, scaled = walking_scorecard(bench, policy, brief), bench.robot, bench.robot.scaled
    case, daemon = on_each_chain(bench.chains(policy), [*SIDES, PUSHED], TRIALS)
    pushed, poses = case == PUSHED, _lying(bench, np.array([SIDES.get(name, 0.0) for name in case]))
    options, up_for = knocked_over(bench, pushed, ~pushed), np.zeros(len(case))
    limp = options["limp"]

    def rising(now: Trace, _: float) -> np.ndarray:
        up_for[:] = (up_for + robot.control_dt) * _is_up(now, robot)
        return np.asarray(np.isfinite(limp.handed_back_s) & (up_for < scaled(STEADYING, "s")))

    options |= {"place": lambda standing: np.where(pushed[:, None], standing, poses), "counts": rising}
    twist = pushed[:, None] * np.resize([0.0, scaled(0.2, "m/s")], (len(case), 1)) * (1, 0, 0)

    def schedule(time: float) -> dict[str, np.ndarray]:
        return {"twist": twist * (time < scaled(2 * PUSH_TIME, "s"))}

    trace = bench.run(policy, schedule, daemon, scaled(HANDED_BACK + MAX_TIME + HOLD, "s"), POSTURE, **options)
    up = _is_up(trace, robot)
    took = time_until_always(up, robot.control_dt) - np.nan_to_num(limp.handed_back_s, nan=scaled(PUSH_TIME, "s"))
    risen = took <= scaled(MAX_TIME, "s")
    checks = [
        Check(f"gets up from {name}", mean(risen[case == name]), MIN_SHARE, at_least=True) for name in np.unique(case)
    ]
    stuck = card["verdict"] == "walking" and not all(check.plain()["passed"] for check in checks)
    return card | {
        "checks": card["checks"] + checks,
        "verdict": "staying down" if stuck else card["verdict"],
        "cost": card["cost"] + 10 * mean(~risen),
        "loads": card["loads"] | {"getting up": (bench.loads[-1], GENTLY)},
        "rises": shares(case, daemon, risen),
        "summary": card["summary"] | {"risen_share": mean(risen), "rise_time_s": mean(took[risen].clip(min=0))},
    }
