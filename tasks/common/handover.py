"""Trials in which a timed move takes over from the robot's walker, and hands back to it."""

from typing import Any

import numpy as np

from sim2real.evaluate import Bench, Trace, task_settings
from sim2real.robot import Robot
from sim2real.runtime import Policy, timing

from .stance import in_stance
from .trials import POSTURE, fell

BEFORE, AFTER = 1.0, 2.0  # under the walker [s]
KEPT = (*POSTURE, "qpos", "qvel", "joint_pos", "foot_pos_w", "foot_contact")


def move_seconds(policy: Policy, robot: Robot) -> float:
    return timing.move_seconds(task_settings(policy).role())


def between_walks(
    bench: Bench, policy: Policy, daemon: np.ndarray, react: Any = None, **options: Any
) -> tuple[Trace, np.ndarray]:
    """The move's trials, and where it ended in a stance from which the walker stayed up. Its loads come last.

    Every other pair of trials begins as the walker stands. A robot without a daemon has no known walker.
    """
    robot, seconds = bench.robot, move_seconds(policy, bench.robot)
    walker = Policy.load(robot.daemon.walker) if robot.daemon and not options else None
    if walker:
        stood = bench.run(walker, lambda _: {}, daemon, BEFORE, ["qpos"]).qpos[-1]
        options = {"place": lambda usual: np.where(np.arange(len(usual))[:, None] % 4 < 2, usual, stood)}
    trace = bench.run(policy, lambda _: {}, daemon, seconds, KEPT, react=react, **options)
    returned = in_stance(trace[-1], robot)
    if walker:
        ends = np.where(returned[:, None], trace.qpos[-1], stood), np.where(returned[:, None], trace.qvel[-1], 0.0)
        returned &= ~fell(bench.run(walker, lambda _: {}, daemon, AFTER, POSTURE, place=lambda _: ends), robot)
        bench.loads.pop()
    return trace, returned
