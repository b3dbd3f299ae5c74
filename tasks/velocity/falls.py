"""Trials in which a walker is knocked over, and gets its robot back from the daemon's limp."""

from typing import Any

import numpy as np

from sim2real.evaluate import Bench, Trace
from sim2real.evaluate.check import Check
from sim2real.evaluate.limp import LIES_STILL, Limp
from sim2real.runtime import Policy

from ..common.stance import has_fallen
from ..common.trials import POSTURE, halves, mean

PUSH_TIME, PUSH_SPEED = 0.5, 1.3  # [s], [m/s]
HANDED_BACK = 3.2  # By then the limp and the posing are over [s].
TRIALS = 8  # on each chain
SETTLING, WATCHED = 0.6, 0.6  # [s]
STILL = 0.2  # the joints' RMS speed [rad/s]


def knocked_over(bench: Bench, pushed: np.ndarray, lying: np.ndarray) -> dict[str, Any]:
    """For `Bench.run`: the trials that are `pushed` get a blow from any side, and those that are `lying` begin limp."""
    robot, angles = bench.robot, np.random.default_rng(bench.config.seed).uniform(0, 2 * np.pi, len(pushed))
    blows = robot.scaled(PUSH_SPEED, "m/s") * np.column_stack([np.cos(angles), np.sin(angles)]) * pushed[:, None]
    return {"pushes": {robot.ticks(robot.scaled(PUSH_TIME, "s")): blows}, "limp": Limp(lying)}


def lies_still(bench: Bench, policy: Policy) -> Check:
    """For a walker that is not meant to get up. One that does so anyway, or never falls, has no need to."""
    robot, daemon = bench.robot, halves(bench.chains(policy), TRIALS)
    twist = np.tile((robot.scaled(0.2, "m/s"), 0.0, 0.0), (len(daemon), 1))
    options = knocked_over(bench, np.ones(len(daemon), bool), np.zeros(len(daemon), bool))
    seconds, keep = robot.scaled(HANDED_BACK + SETTLING + WATCHED, "s"), (*POSTURE, "qvel")
    trace = bench.run(policy, lambda _: {"twist": twist}, daemon, seconds, keep, **options)
    last: Trace = trace[-robot.ticks(robot.scaled(WATCHED, "s")) :]
    down = has_fallen(last, robot).all(axis=0)
    speed = mean(np.square(last.qvel[:, down][..., robot.dof_index])) ** 0.5 if down.any() else 0.0
    return Check(LIES_STILL, speed, robot.scaled(STILL, "rad/s"), "rad/s")
