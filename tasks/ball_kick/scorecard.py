"""The ball_kick scorecard: from the stance, the ball leaves fast and straight, and the robot stays up."""

from typing import Any

import numpy as np

from sim2real.evaluate import Bench
from sim2real.evaluate.scorecard import Check
from sim2real.physics.simulation import CONTROL_DT
from sim2real.robot.scenery import Ball, heading
from sim2real.runtime import Policy

from ..common.trials import both_chains, counted
from ..velocity.gait import mean
from ..velocity.scorecard import fell

BALL = Ball()
SPREAD = 0.015  # of the ball about its spot [m]
TRIALS = 100  # on each chain
SECONDS = 3.0
GONE = 0.05  # Its velocity counts this far from where it lay, when the foot has left it and it rolls [m].
MIN_SPEED = 0.5  # [m/s]
MAX_ANGLE = np.radians(30)
MIN_SHARE = 0.9


def ball_kick_scorecard(bench: Bench, policy: Policy, brief: bool) -> dict[str, Any]:
    case, daemon = both_chains(["kick"], TRIALS)
    offsets, starts = np.random.default_rng(bench.config.seed).uniform(-SPREAD, SPREAD, (len(case), 2)), []

    def place(qpos: np.ndarray) -> np.ndarray:
        starts.append(BALL.place(qpos, offsets))
        return starts[0]

    trace = bench.run(policy, lambda _: {}, daemon, SECONDS, place=place, scenery=BALL)
    gone = np.linalg.norm(trace.qpos[..., -7:-5] - starts[0][:, -7:-5], axis=-1) > GONE
    tick = gone.argmax(axis=0)
    left = gone.any(axis=0) & ((tick + 1) * CONTROL_DT <= (policy.interface.role.duration_s or SECONDS))
    velocity = trace.qvel[tick, np.arange(len(case)), -6:-4] * left[:, None]
    speed = np.linalg.norm(velocity, axis=1)
    angle = np.arccos(np.clip((velocity * heading(starts[0])).sum(axis=1) / speed.clip(min=1e-9), -1, 1))
    down = fell(trace, float(bench.robot.home_qpos[2]))
    failures = {"falling": down, "too soft": ~(speed >= MIN_SPEED), "askew": left & ~(angle <= MAX_ANGLE)}
    card = counted(case, daemon, failures, "kicking", quality=mean(np.nan_to_num(angle, nan=np.pi)))
    figures = {
        "ball_speed_m_s": mean(speed[left]),
        "ball_angle_deg": np.degrees(mean(angle[left])).item(),
        "ball_gone_s": mean((tick[left] + 1) * CONTROL_DT),
    }
    return card | {
        "checks": [Check("kicks and stays up", card["summary"]["success_share"], MIN_SHARE, at_least=True)],
        "summary": card["summary"] | figures,
    }
