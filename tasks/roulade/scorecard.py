"""The roulade scorecard and stress trials: once round over the head, always on the floor, and back in the stance."""

from dataclasses import replace
from typing import Any

import numpy as np

from sim2real.evaluate import Bench, Trace
from sim2real.evaluate.gentleness import BRIEF
from sim2real.evaluate.probe import Trials
from sim2real.evaluate.scorecard import Check
from sim2real.physics import Simulation
from sim2real.robot import Robot
from sim2real.robot.geometry import ancestors
from sim2real.runtime import Policy

from ..common.handover import between_walks, move_seconds
from ..common.trials import counted, mean, on_each_chain

TRIALS = 100  # on each chain
MIN_SHARE = 0.9
SHOULDER = 0.5  # the sine of a tilt to the side, beyond which it is no forward roll
LONGEST_HOP = 0.04  # with nothing on the floor: the length of a rebound, on the reference robot [s]
LANDING = 0.2  # A trial begins with a small drop [s].
# The head and the back carry the robot, and it comes down on each. That is 45 N on the head, and 60 N elsewhere.
A_ROLL = replace(BRIEF, impact=60.0, stall_s=0.3, stop_force=1.0)


def head_links(robot: Robot) -> np.ndarray:
    """For each body, whether the last head joint moves it."""
    head = robot.model.jnt_bodyid[robot.joint_ids(robot.config.head_joints)].max()
    return np.array([head in ancestors(robot.model, body) for body in range(robot.model.nbody)])


def _roll(bench: Bench, policy: Policy, daemon: np.ndarray, **options: Any) -> dict[str, np.ndarray]:
    """Where each way of failing happened."""
    robot, head, touches = bench.robot, head_links(bench.robot), list[np.ndarray]()

    def react(sim: Simulation, _: Trace) -> None:
        touches.append(sim.loads.peak_touch.numpy() > 0)

    trace, returned = between_walks(bench, policy, daemon, react, **options)
    gravity_b, touch = np.nan_to_num(trace.gravity_b), np.array(touches)
    turned = np.unwrap(np.arctan2(gravity_b[..., 0], -gravity_b[..., 2]), axis=0)
    inverted = (touch[..., head].any(axis=2) & (gravity_b[..., 2] > 0)).any(axis=0)
    in_air = ~np.asarray(touch.any(axis=2))[robot.ticks(robot.scaled(LANDING, "s")) :]
    hop = max(robot.ticks(robot.scaled(LONGEST_HOP, "s")), 1)
    return {
        "not rolling": ~((turned[-1] > 1.5 * np.pi) & inverted & (np.abs(gravity_b[..., 1]).max(axis=0) < SHOULDER)),
        "not rising": ~returned,
        "leaping": np.lib.stride_tricks.sliding_window_view(in_air, hop, axis=0).all(axis=2).any(axis=0),
    }


def _under_stress(bench: Bench, policy: Policy, daemon: np.ndarray, **options: Any) -> tuple[np.ndarray, np.ndarray]:
    failures = _roll(bench, policy, daemon, **options)
    return failures["not rising"], failures["not rolling"]


ROLLING = Trials(_under_stress, move_seconds)


def roulade_scorecard(bench: Bench, policy: Policy, brief: bool) -> dict[str, Any]:
    case, daemon = on_each_chain(bench.chains(policy), ["roll"], TRIALS)
    failures = _roll(bench, policy, daemon)
    return counted(case, daemon, failures, "rolling", 0.0) | {
        "checks": [
            Check(
                "rolls and ends standing",
                mean(~(failures["not rolling"] | failures["not rising"])),
                MIN_SHARE,
                at_least=True,
            ),
            Check("leaves the floor", int(failures["leaping"].sum()), 0, f"in {len(daemon)} trials"),
        ],
        "loads": {"": (bench.loads[-1], A_ROLL)},
    }
