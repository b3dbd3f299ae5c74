"""A session's callbacks, and how it ranks checkpoints."""

import math
import os
import signal
import threading
import time
from pathlib import Path

import numpy as np
import pytest
import torch
from training_cases import trainer

from sim2real.learn.checkpoints import load_checkpoint
from sim2real.learn.config import Selection
from sim2real.learn.logs import read_metrics
from sim2real.learn.session import Interrupted, Session
from sim2real.learn.standing import Standing
from sim2real.runs.folder import RunFolder
from sim2real.runtime import Policy

ITERATION = 16 * 8  # [steps]
SELECTION = Selection(every_steps=1, patience=2, min_gain=0.1)


def card(cost, passed=False):
    return {"passed": passed, "cost": cost, "verdict": "made", "summary": {}}


def judge(content):
    return card(100 - Policy(content, "policy").training["steps"] / ITERATION)


def train(folder, *callbacks, conclude=dict, train_on=False):
    folder.mkdir(exist_ok=True)
    sizes = {"algorithm.num_steps_per_env": 8, "selection.every_steps": 2 * ITERATION, "max_steps": 5 * ITERATION}
    run = RunFolder(folder)
    Session(trainer(changes=sizes), run, judge, callbacks, train_on).train(conclude)
    return run


def iterations(run):
    return [row["step"] // ITERATION for row in read_metrics(run)]


@pytest.fixture(scope="module")
def unbroken(tmp_path_factory):
    return train(tmp_path_factory.mktemp("run"))


def test_callbacks_see_every_iteration_and_change_nothing(unbroken, tmp_path):
    seen = []
    run = train(tmp_path, seen.append, lambda _: torch.rand(3), lambda _: 7)
    assert [(p.steps // ITERATION, p.evaluation) for p in seen] == [
        (1, None), (2, card(98)), (3, None), (4, card(96)), (5, card(95)),
    ]  # fmt: skip
    for progress, row in zip(seen, read_metrics(run), strict=True):
        assert progress.folder == tmp_path and {"step": progress.steps, **progress.metrics} == pytest.approx(row, 1e-5)
    assert run.policy.read_bytes() == unbroken.policy.read_bytes()


@pytest.mark.parametrize(("last", "kind"), [(2, bool), (3, np.bool_)])
def test_a_callback_ends_the_training_which_concludes_as_usual(tmp_path, last, kind):
    seen, concluded = [], []
    run = train(
        tmp_path, lambda p: kind(p.steps >= last * ITERATION), seen.append, conclude=lambda: concluded.append(1) or {}
    )
    assert len(seen) == last and concluded and read_metrics(run)[-1]["eval/cost"] == 100 - last
    assert Policy.load(run.policy).training["steps"] == load_checkpoint(run.checkpoint("last"))["steps"]
    assert iterations(train(tmp_path)) == list(range(1, last + 1))
    assert iterations(train(tmp_path, train_on=True)) == [1, 2, 3, 4, 5]


@pytest.mark.parametrize("last", [2, 3])
def test_a_callback_that_raises_loses_no_work(unbroken, tmp_path, last):
    with pytest.raises(ZeroDivisionError):
        train(tmp_path, lambda progress: 1 / (progress.steps - last * ITERATION))
    assert load_checkpoint(RunFolder(tmp_path).checkpoint("last"))["steps"] == last * ITERATION
    run = train(tmp_path)
    assert run.policy.read_bytes() == unbroken.policy.read_bytes() and iterations(run) == [1, 2, 3, 4, 5]


@pytest.mark.parametrize("missing", [None, math.nan, -math.inf])
@pytest.mark.parametrize("passed", [False, True])
def test_a_missing_cost_ranks_last(missing, passed):
    standing = Standing(best=(not passed, missing))
    costs = [missing, 9.0, missing, 3.0]
    assert [standing.record(card(cost, passed), SELECTION) for cost in costs] == [True, True, False, True]


@pytest.mark.parametrize("train_on", [False, True])
def test_a_checkpoint_that_does_not_record_its_limits_trains_on_when_asked(train_on):
    stored = load_checkpoint(Path(__file__).parents[1] / "stored" / "format_1" / "checkpoints" / "last.pt")["standing"]
    standing = Standing(**stored | {"stale": 2})
    standing.go_on_under(1000, SELECTION, train_on)
    assert standing.stopped_early(SELECTION) != train_on


@pytest.mark.parametrize("passing", [False, True], ids=["to the end", "until the patience is used up"])
def test_training_beside_the_judge_makes_the_same_run(tmp_path, passing):
    sizes = {"algorithm.num_steps_per_env": 8, "selection.every_steps": 2 * ITERATION, "max_steps": 11 * ITERATION}
    runs, leads = [], []
    for beside in (False, True):
        learner = trainer(changes=sizes | {"selection.patience": 3})

        def slow_judge(content, learner=learner):
            steps = Policy(content, "policy").training["steps"]
            apart = threading.current_thread() is not threading.main_thread()
            while apart and learner.steps == steps < sizes["max_steps"]:
                time.sleep(0.01)
            leads.append(learner.steps - steps)
            assert load_checkpoint(runs[-1].checkpoint("last"))["steps"] == steps
            return card(100 - steps / ITERATION, passing)

        (folder := tmp_path / str(beside)).mkdir()
        runs.append(RunFolder(folder))
        Session(learner, runs[-1], slow_judge, beside=beside).train()
    assert 0 < max(leads) <= 2 * ITERATION and iterations(runs[1]) == list(range(1, 9 if passing else 12))
    rows = [[{k: v for k, v in row.items() if not k.startswith("time/")} for row in read_metrics(run)] for run in runs]
    assert rows[0] == rows[1] and runs[0].policy.read_bytes() == runs[1].policy.read_bytes()
    ends = [load_checkpoint(run.checkpoint("last")) for run in runs]
    torch.testing.assert_close(*(end["learner"]["latest_actor"] for end in ends), rtol=0, atol=0)


def test_a_signal_stops_a_run_whose_judge_is_slower_than_its_training(tmp_path):
    sizes = {"algorithm.num_steps_per_env": 8, "selection.every_steps": ITERATION, "max_steps": 9 * ITERATION}
    learner, run = trainer(changes=sizes), RunFolder(tmp_path)

    def slow_judge(content):
        steps = Policy(content, "policy").training["steps"]
        if steps == 2 * ITERATION:
            while learner.steps == steps:
                time.sleep(0.01)
            os.kill(os.getpid(), signal.SIGTERM)
        time.sleep(0.3)
        return card(1.0)

    with pytest.raises(Interrupted):
        Session(learner, run, slow_judge, beside=True).train()
    assert iterations(run) == [1, 2, 3] and load_checkpoint(run.checkpoint("last"))["steps"] == 3 * ITERATION
