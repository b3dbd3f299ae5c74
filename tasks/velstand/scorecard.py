"""The velstand scorecard and stress trials: walking, and getting up from face down and from face up.

Figures are the reference robot's, and scale with the robot that is judged.
"""

from dataclasses import replace
from typing import Any

import numpy as np

from sim2real.evaluate import Bench
from sim2real.evaluate.scorecard import Check
from sim2real.runtime import Policy

from ..common.starts import resting, scattered
from ..common.trials import mean, on_each_chain, shares, tilt, time_until_always
from ..velocity.probe import WALKING
from ..velocity.scorecard import walking_scorecard

SIDES = {"face down": np.pi / 2, "face up": -np.pi / 2}  # the trunk's pitch [rad]
TRIALS = 50  # of each side on each chain
JOINT_SPREAD = 0.2  # [rad]
MAX_TIME = 5.0  # [s]
SECONDS = 7.0  # It must also stay up until then.
MAX_TILT = np.radians(25)
MIN_HEIGHT = 0.09  # [m]
MIN_SHARE = 0.9


def _lying(bench: Bench, pitch: np.ndarray) -> np.ndarray:
    rng, count = np.random.default_rng(bench.config.seed), len(pitch)
    joints = scattered(bench.robot, np.full(count, JOINT_SPREAD), rng, symmetric=np.zeros(count, bool))
    return resting(bench.robot, joints, pitch, rng.uniform(-0.1, 0.1, count))


def _from_the_floor(bench: Bench, policy: Policy, count: int) -> dict[str, Any]:
    poses = _lying(bench, np.resize(list(SIDES.values()), count))
    return {"place": lambda _: poses}


GETTING_UP = replace(WALKING, start=_from_the_floor, recovery_s=MAX_TIME)


def velstand_scorecard(bench: Bench, policy: Policy, brief: bool) -> dict[str, Any]:
    card, scaled = walking_scorecard(bench, policy, brief), bench.robot.scaled
    side, daemon = on_each_chain(bench.chains(policy), list(SIDES), TRIALS)
    poses = _lying(bench, np.array([SIDES[name] for name in side]))
    trace = bench.run(policy, lambda _: {}, daemon, scaled(SECONDS, "s"), place=lambda _: poses)

    up = (tilt(trace) < MAX_TILT) & (trace.height > scaled(MIN_HEIGHT, "m"))
    took = time_until_always(up, bench.robot.control_dt)
    risen = took <= scaled(MAX_TIME, "s")
    checks = [Check(f"gets up from {name}", mean(risen[side == name]), MIN_SHARE, at_least=True) for name in SIDES]
    stuck = card["verdict"] == "walking" and not all(check.plain()["passed"] for check in checks)
    return card | {
        "checks": card["checks"] + checks,
        "verdict": "staying down" if stuck else card["verdict"],
        "cost": card["cost"] + 10 * mean(~risen),
        "rises": shares(side, daemon, risen),
        "summary": card["summary"] | {"risen_share": mean(risen), "rise_time_s": mean(took[risen])},
    }
