"""The shipped tricks, by their scorecard and beside each other."""

import numpy as np
import pytest
from training_cases import refusal

from sim2real.cli import main
from sim2real.evaluate import Bench, EvalConfig, evaluate, task_settings
from sim2real.evaluate.scorecard import as_trained
from sim2real.evaluate.verdict import with_record
from sim2real.experiments.conditions import conditions_for
from sim2real.play.live import LiveRobot
from sim2real.runtime import Policy
from sim2real.runtime.repertoire import Repertoire

TRICKS = ("nod", "wiggle", "curtsy")


def judged_on(trick, change):
    """Against another clip than its own."""
    policy = Policy.load(trick)
    settings = task_settings(policy).plain()
    settings["clip"]["columns"] = change(settings["clip"]["columns"])
    policy = Policy(with_record(policy.content, task_settings=settings), trick)
    bench = Bench(EvalConfig.parse(as_trained(policy).plain() | {"physics": {"engine": "aba"}}))
    return evaluate(policy, bench, brief=True)


def test_a_wiggle_that_is_too_small_or_the_wrong_way_fails():
    def times(factor):
        return lambda columns: columns | {"trunk_yaw": [factor * value for value in columns["trunk_yaw"]]}

    small, wrong = judged_on("wiggle", times(1.4)), judged_on("wiggle", times(-1))
    assert small["verdict"] == "too small" and small["summary"]["least_size"] == pytest.approx(1 / 1.4, abs=0.06)
    assert wrong["verdict"] == "straying" and not (small["passed"] or wrong["passed"])


@pytest.mark.parametrize("daemon", [False, True])
def test_they_take_turns_with_the_walker_and_keep_up_with_their_ghosts(daemon):
    policies = [Policy.load(name) for name in ("velocity", *TRICKS)]
    live = LiveRobot(Repertoire(policies), conditions_for(policies[0], []), daemon)
    for name in TRICKS:
        live.twist[0], gaps = 0.2, []
        for _ in range(50):
            live.tick()
        assert live.ghost is None and live.ask(name) is None
        while live.tick() or live.doing != "walk":
            if live.ghost is not None:
                gaps.append((live.qpos - live.ghost)[live.robot.qpos_index])
        assert len(gaps) == pytest.approx(task_settings(Policy.load(name)).seconds * 50, abs=2)
        assert np.sqrt(np.square(gaps).mean()) < 0.08 and live.state == "up"


def test_a_clip_is_filmed_alone_with_its_problems(tmp_path, capsys):
    (clip := tmp_path / "mine.csv").write_text("time,head_roll\n0,0\n0.3,0.9\n")
    assert main(["play", str(clip), "--video", str(tmp_path / "clip.gif"), "--size", "64", "64"]) == 0
    assert "beyond its range" in capsys.readouterr().err and (tmp_path / "clip.gif").stat().st_size > 1000
    assert "no policy" in refusal(capsys, "play", clip, "--with", "velocity")
