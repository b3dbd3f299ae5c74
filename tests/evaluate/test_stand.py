"""Scorecards that begin on the support stand."""

import numpy as np
import pytest

from sim2real.cli import main
from sim2real.evaluate import Bench, evaluate
from sim2real.experiments.conditions import conditions_for
from sim2real.runtime import Policy


@pytest.fixture
def judge(monkeypatch):
    """Two short trials of standing take the place of the task's scorecard."""

    def standing(bench, policy, brief):
        bench.run(policy, lambda _: {}, np.array([False, True]), 0.1)
        return {"verdict": "standing", "cost": 0.0, "checks": [], "summary": {}}

    monkeypatch.setattr("sim2real.evaluate.scorecard.SCORECARDS", {"velocity": standing})
    policy = Policy.load("velocity")

    def judge(*overrides):
        bench = Bench(conditions_for(policy, ["harness=stand", "randomization=none", *overrides]))
        return evaluate(policy, bench), bench.robot.model.body_mass.sum() * 9.81

    return judge


def test_the_stand_weighs_the_robot_lowers_it_and_lets_go(judge):
    card, weight = judge()
    summary = card["summary"]
    assert card["passed"] and summary["robot_weight_n"] == pytest.approx(weight, rel=1e-3)
    assert summary["stand_hanging_load_n"] == pytest.approx(weight, rel=0.03)
    assert 1.5 < summary["stand_release_s"] < 4  # It hangs for 1 s, and then comes down 30 mm at 30 mm/s.


def test_a_trial_that_never_leaves_the_stand_fails(judge):
    card, _ = judge("harness.hang_s=null")
    assert not card["passed"] and card["summary"]["stand_release_s"] is None
    assert [(check["name"], check["value"]) for check in card["checks"]] == [("trials left on the stand", 2)]


def test_the_assist_cannot_help_in_a_trial(capsys):
    assert main(["eval", "velocity", "harness=assist"]) == 2
    assert "the assist acts in training only" in capsys.readouterr().err
