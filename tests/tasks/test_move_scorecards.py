"""The scorecards of sitting and kicking on made traces, each fault planted alone."""

from dataclasses import fields, replace
from types import SimpleNamespace

import numpy as np
import pytest
from training_cases import robot

from sim2real.evaluate import Trace, task_settings
from sim2real.runtime import Policy
from sim2real.tasks.ball_kick.scorecard import ball_kick_scorecard
from sim2real.tasks.common.trials import time_until_always
from sim2real.tasks.sitstand.scorecard import sitstand_scorecard

HOME_HEIGHT = 0.117


def standing(seconds, trials):
    shape = (round(seconds / 0.02), trials)
    return replace(
        Trace(*[np.empty((*shape, 0))] * len(fields(Trace))),
        gravity_b=np.zeros((*shape, 3)) - (0, 0, 1),
        height=np.full(shape, HOME_HEIGHT),
        body_contact=np.zeros(shape, bool),
        qpos=np.zeros((*shape, 14)),
        qvel=np.zeros((*shape, 12)),
        joint_pos=np.zeros((*shape, 14)),
    )


def judged(scorecard, run, task):
    policy = Policy.load(task)
    bench = SimpleNamespace(
        run=run, robot=robot(), config=SimpleNamespace(seed=0), chains=lambda _: ("raw", "daemon"), loads=[None]
    )
    card = scorecard(bench, policy, False)
    return all(check.plain()["passed"] for check in card["checks"]), card["verdict"]


def test_a_state_counts_from_when_it_holds_to_the_end():
    holds = np.array([[1, 1, 0, 1], [1, 0, 0, 1], [1, 1, 0, 0]], bool)
    np.testing.assert_allclose(time_until_always(holds, 0.02), [0.02, 0.06, np.inf, np.inf])


@pytest.mark.parametrize(
    ("sit_s", "rise_s", "speed", "touches", "off_pose", "verdict"),
    [
        (2.9, 2.9, 0.149, True, 0.24, "sitting and standing"),
        (3.1, 1.0, 0.1, True, 0.0, "not sitting"),
        (1.0, 1.0, 0.1, False, 0.0, "not sitting"),
        (1.0, 1.0, 0.1, True, 0.26, "not sitting"),
        (1.0, 3.1, 0.1, True, 0.0, "not rising"),
        (1.0, 1.0, 0.151, True, 0.0, "hasty"),
    ],
)
def test_sitting(sit_s, rise_s, speed, touches, off_pose, verdict):
    def run(policy, schedule, daemon, seconds, keep):
        trace = standing(seconds, len(daemon))
        times = np.arange(len(trace.height)) * 0.02
        asked = times[[schedule(time)["twist"][0, 0] == 1 for time in times]]
        seated = (times >= asked[0] + sit_s) & (times <= asked[-1] + rise_s)
        trace.height[seated], trace.body_contact[seated], trace.qvel[100, :, 2] = 0.06, touches, -speed
        for joint, angle in task_settings(policy).pose.items():
            trace.joint_pos[seated, :, robot().joints.index(joint)] = angle + off_pose
        assert len(daemon) >= 100
        return trace

    assert judged(sitstand_scorecard, run, "sitstand") == (verdict == "sitting and standing", verdict)


@pytest.mark.parametrize(
    ("speed", "degrees", "falls", "verdict"),
    [(0.51, -29, 0, "kicking"), (0.49, 0, 0, "too soft"), (1.0, 31, 0, "askew"), (1.0, 0, 21, "falling")],
)
def test_kicking(speed, degrees, falls, verdict):
    def run(policy, schedule, daemon, seconds, place, scenery, keep):
        """The robots face along y."""
        trace, angle = standing(seconds, len(daemon)), np.radians(90 + degrees)
        trace.qpos[..., [3, 6]] = 0.5**0.5
        trace.qpos[:] = place(trace.qpos[0])
        trace.qvel[20:, :, -6:-4] = speed * np.array([np.cos(angle), np.sin(angle)])
        trace.qpos[..., -7:-5] += np.cumsum(trace.qvel[..., -6:-4], axis=0) * 0.02
        trace.height[-1, :falls] = 0.05
        return trace

    assert judged(ball_kick_scorecard, run, "ball_kick") == (verdict == "kicking", verdict)
