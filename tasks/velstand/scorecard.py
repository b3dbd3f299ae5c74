"""The velstand scorecard: the walking one, and getting up from face down and from face up."""

from typing import Any

import numpy as np

from sim2real.evaluate import Bench
from sim2real.evaluate.scorecard import Check
from sim2real.runtime import Policy

from ..common.starts import resting, scattered
from ..common.trials import both_chains, shares, tilt, time_until_always
from ..velocity.gait import mean
from ..velocity.scorecard import walking_scorecard

SIDES = {"face down": np.pi / 2, "face up": -np.pi / 2}  # the trunk's pitch [rad]
TRIALS = 50  # of each side on each chain
JOINT_SPREAD = 0.2  # [rad]
MAX_TIME = 5.0  # [s]
SECONDS = 7.0  # It must also stay up until then.
MAX_TILT = np.radians(25)
MIN_HEIGHT = 0.09  # [m]
MIN_SHARE = 0.9


def velstand_scorecard(bench: Bench, policy: Policy, brief: bool) -> dict[str, Any]:
    card = walking_scorecard(bench, policy, brief)
    side, daemon = both_chains(SIDES, TRIALS)
    rng, count = np.random.default_rng(bench.config.seed), len(side)
    joints = scattered(bench.robot, np.full(count, JOINT_SPREAD), rng, symmetric=np.zeros(count, bool))
    poses = resting(bench.robot, joints, np.array([SIDES[name] for name in side]), rng.uniform(-0.1, 0.1, count))
    trace = bench.run(policy, lambda _: {}, daemon, SECONDS, place=lambda _: poses)

    took = time_until_always((tilt(trace) < MAX_TILT) & (trace.height > MIN_HEIGHT))
    risen = took <= MAX_TIME
    checks = [Check(f"gets up from {name}", mean(risen[side == name]), MIN_SHARE, at_least=True) for name in SIDES]
    stuck = card["verdict"] == "walking" and not all(check.plain()["passed"] for check in checks)
    return card | {
        "checks": card["checks"] + checks,
        "verdict": "staying down" if stuck else card["verdict"],
        "cost": card["cost"] + 10 * mean(~risen),
        "rises": shares(side, daemon, risen),
        "summary": card["summary"] | {"risen_share": mean(risen), "rise_time_s": mean(took[risen])},
    }
