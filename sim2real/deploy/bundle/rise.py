"""Judges a sitstand policy's rise as the onboard daemon runs it, which is not to its end.

The daemon hands the robot to its walker after `Daemon.rise_s`. No setting changes that: only the manifest of a whole
set of policies does. The shipped walker that gets up stands in for the daemon's own.
"""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from sim2real.compute.batch import Field
from sim2real.deploy.bundle.daemon import daemon_of
from sim2real.evaluate import EvalConfig
from sim2real.evaluate.scorecard import Check
from sim2real.evaluate.simulated import SimulatedRobots
from sim2real.physics import Simulation
from sim2real.physics.measures import Measures
from sim2real.runtime import ControlLoop, Policy, falls, timing
from sim2real.runtime.fitness import trained_chains

TRIALS, MIN_SHARE = 100, 0.95
STANDING, AFTERWARDS = 1.0, 3.0  # before the sit, and under the walker [s]
UPRIGHT, TALL = -math.cos(math.radians(15)), 0.9  # gravity's z; the trunk's height as a share of that at home


def with_rise(card: Mapping[str, Any], policy: Policy, config: EvalConfig) -> dict[str, Any]:
    """The scorecard of a policy that the daemon can run, with one more check if it is a sitstand."""
    if policy.interface.role.slot != "sitstand":
        return dict(card)
    share, seconds = _share_standing(policy, config), daemon_of(policy).rise_s
    check = Check(f"stands after the daemon's rise of {seconds:g} s", share, MIN_SHARE, at_least=True).plain()
    verdict = "not rising in time" if card["passed"] and not check["passed"] else card["verdict"]
    return {
        **card,
        "passed": card["passed"] and check["passed"],
        "verdict": verdict,
        "checks": [*card["checks"], check],
    }


def _share_standing(policy: Policy, config: EvalConfig) -> float:
    robot, daemon = config.checked_robot(), daemon_of(policy)
    sim = Simulation(robot, config.actuator, config.randomization, TRIALS, config.physics, seed=config.seed)
    robots, true = SimulatedRobots(sim, policy.interface), Measures(sim, Field.numpy, np.asarray)
    loop, fell = ControlLoop(policy, [trained_chains(policy)[0] == "daemon"] * TRIALS), np.zeros(TRIALS, bool)
    stages = [(policy, 0.0, STANDING), (policy, 1.0, timing.RISE_SECONDS), (policy, 0.0, daemon.rise_s)]
    for running, flag, seconds in (*stages, (Policy.load(daemon.walker), 0.0, AFTERWARDS)):
        if running is not loop.policy:
            loop.switch(running)
        for _ in range(robot.ticks(seconds)):
            robots.write(loop.tick(robots.read(), {"twist": (flag, 0.0, 0.0)}))
            fell |= ~(true.gravity_b[:, 2] <= falls.FALLEN_GRAVITY_Z)
    standing = (true.gravity_b[:, 2] <= UPRIGHT) & (true.height >= TALL * robot.home_qpos[2])
    return float(np.mean(standing & ~fell))
