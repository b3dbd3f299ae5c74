"""The ball_kick scorecard and stress trials: the task's own ball leaves fast and straight, and the robot stays up.

Figures are the reference robot's, and scale with the robot that is judged.
"""

from typing import Any

import numpy as np

from sim2real.evaluate import Bench, task_settings
from sim2real.evaluate.gentleness import BRIEF
from sim2real.evaluate.probe import Trials
from sim2real.evaluate.scorecard import Check
from sim2real.robot import Robot
from sim2real.robot.scenery import heading
from sim2real.runtime import Policy

from ..common.trials import POSTURE, counted, fell, mean, on_each_chain

SPREAD = 5 / 6  # of the trained spread of the ball about its spot
TRIALS = 100  # on each chain
AFTERWARDS = 1.8  # It must stay up for this long after the kick's own time [s].
GONE = 0.05  # Its velocity counts this far from where it lay, when the foot has left it and it rolls [m].
MIN_SPEED = 0.5  # [m/s]
MAX_ANGLE = np.radians(30)
MIN_SHARE = 0.9


def _seconds(policy: Policy, robot: Robot) -> float:
    return float(task_settings(policy).duration_s + robot.scaled(AFTERWARDS, "s"))


def _kick(bench: Bench, policy: Policy, daemon: np.ndarray, **options: Any) -> tuple[dict[str, Any], dict[str, Any]]:
    """Where trials failed in each way; and the ball's figures in those in which it left."""
    robot, settings, count = bench.robot, task_settings(policy), len(daemon)
    spread = SPREAD * settings.ball_spread
    offsets, starts = np.random.default_rng(bench.config.seed).uniform(-spread, spread, (count, 2)), []

    def place(qpos: np.ndarray) -> np.ndarray:
        starts.append(settings.ball.place(qpos, offsets))
        return starts[0]

    options |= {"place": place, "scenery": settings.ball, "keep": (*POSTURE, "qpos", "qvel")}
    trace = bench.run(policy, lambda _: {}, daemon, _seconds(policy, robot), **options)
    gone = np.linalg.norm(trace.qpos[..., -7:-5] - starts[0][:, -7:-5], axis=-1) > robot.scaled(GONE, "m")
    tick = gone.argmax(axis=0)
    time = (tick + 1) * robot.control_dt
    left = gone.any(axis=0) & (time <= settings.duration_s)
    velocity = trace.qvel[tick, np.arange(count), -6:-4] * left[:, None]
    speed = np.linalg.norm(velocity, axis=1)
    angle = np.arccos(np.clip((velocity * heading(starts[0])).sum(axis=1) / speed.clip(min=1e-9), -1, 1))
    failures = {
        "falling": fell(trace, robot),
        "too soft": ~(speed >= robot.scaled(MIN_SPEED, "m/s")),
        "askew": left & ~(angle <= MAX_ANGLE),
    }
    turn = np.arccos(np.clip((heading(trace.qpos[-1]) * heading(starts[0])).sum(axis=1), -1, 1))
    return failures, {"left": left, "turn": turn, "speed": speed, "angle": angle, "time": time}


def _under_stress(bench: Bench, policy: Policy, daemon: np.ndarray, **options: Any) -> tuple[np.ndarray, np.ndarray]:
    failures, _ = _kick(bench, policy, daemon, **options)
    return failures["falling"], failures["too soft"] | failures["askew"]


KICKING = Trials(_under_stress, _seconds)


def ball_kick_scorecard(bench: Bench, policy: Policy, brief: bool) -> dict[str, Any]:
    case, daemon = on_each_chain(bench.chains(policy), ["kick"], TRIALS)
    failures, ball = _kick(bench, policy, daemon)
    left, (ahead, to_the_left) = ball["left"], task_settings(policy).ball.spot
    card = counted(case, daemon, failures, "kicking", quality=mean(np.nan_to_num(ball["angle"], nan=np.pi)))
    figures = {
        "ball_ahead_m": ahead,
        "ball_left_m": to_the_left,
        "ball_speed_m_s": mean(ball["speed"][left]),
        "ball_angle_deg": np.degrees(mean(ball["angle"][left])).item(),
        "turn_deg": np.degrees(mean(ball["turn"][~failures["falling"]])).item(),
        "ball_gone_s": mean(ball["time"][left]),
    }
    return card | {
        "checks": [Check("kicks and stays up", card["summary"]["success_share"], MIN_SHARE, at_least=True)],
        "loads": {"": (bench.loads[-1], BRIEF)},
        "summary": card["summary"] | figures,
    }
