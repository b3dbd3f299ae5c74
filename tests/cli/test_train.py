"""`sim2real train` from start to end, and through faults. A made scorecard stands in for the slow, real one."""

import errno
import itertools
import json
import math
import os
import shutil
import signal
from contextlib import contextmanager

import pytest
import torch
from registered import scorecard_in_place
from training_cases import SMALL, refusal

from sim2real.cli import main
from sim2real.evaluate.scorecard import SCORECARD_SEED, Check
from sim2real.evaluate.verdict import with_verdict
from sim2real.files import read_json
from sim2real.learn.checkpoints import load_checkpoint
from sim2real.learn.export import export_policy
from sim2real.learn.logs import read_metrics
from sim2real.learn.trainer import Trainer
from sim2real.report.results import Result
from sim2real.runs.folder import RunFolder

ITERATION = 16 * 8  # [steps]
SETTINGS = (*SMALL, "algorithm.num_steps_per_env=8", "task.episode_s=0.5", f"selection.every_steps={2 * ITERATION}")


@contextmanager
def scored_by(cost):
    """`cost(policy)` passes at 5 or less. Yields the (policy, seed, brief) of each evaluation."""
    calls = []

    def scorecard(bench, policy, brief):
        calls.append((policy, bench.config.seed, brief))
        value = cost(policy)
        return {"checks": [Check("cost", value, 5.0)], "verdict": "marching", "cost": value, "summary": {"x": 1.0}}

    with scorecard_in_place(scorecard):
        yield calls


def train(*overrides):
    with scored_by(lambda policy: 100 - policy.training["steps"] / ITERATION):
        return main(["train", *overrides])


def start(folder, iterations=10):
    return train(*SETTINGS, f"run_dir={folder}", f"max_steps={iterations * ITERATION}")


@pytest.fixture(scope="module")
def unbroken(tmp_path_factory):
    run = RunFolder(tmp_path_factory.mktemp("runs") / "été 1")
    assert start(run.path) == 0
    return run


def assert_same_run(run, other):
    def curves(folder):
        return [{k: v for k, v in row.items() if not k.startswith(("time/", "eval/"))} for row in read_metrics(folder)]

    ours, theirs = (load_checkpoint(folder.checkpoint("last")) for folder in (run, other))
    for part in ("actor_state_dict", "critic_state_dict"):
        torch.testing.assert_close(ours["learner"][part], theirs["learner"][part], rtol=0, atol=0)
    assert run.policy.read_bytes() == other.policy.read_bytes()
    assert curves(run) == curves(other) and len(curves(run)) == 10


def before_iteration(monkeypatch, number, fault):
    iterate, numbers = Trainer.iterate, itertools.count(1)

    def faulty(trainer):
        if next(numbers) == number:
            fault()
        return iterate(trainer)

    monkeypatch.setattr(Trainer, "iterate", faulty)


def test_a_run_that_fails_its_scorecard_still_ends_whole(unbroken):
    names = {"config.yaml", "checkpoints", "policy.onnx", "scorecard.json", "metrics.jsonl"}
    assert names <= {file.name for file in unbroken.path.iterdir()}
    assert (
        json.loads(unbroken.scorecard.read_text())["passed"] is False and not (unbroken.path / "manifest.json").exists()
    )
    assert unbroken.read_config()["actuator"]["params"]["kt"] > 0  # The fit's numbers, not only its name.


def test_5_and_5_iterations_equal_10_bit_for_bit(unbroken, tmp_path):
    assert start(tmp_path, 5) == 0
    assert train(f"resume={tmp_path}", f"max_steps={10 * ITERATION}", "physics.threads=2") == 0
    assert_same_run(RunFolder(tmp_path), unbroken)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_saves_the_iteration_and_says_how_to_go_on(unbroken, tmp_path, monkeypatch, capsys, number):
    usual = signal.getsignal(number)
    before_iteration(monkeypatch, 3, lambda: signal.raise_signal(number))
    assert start(tmp_path) == 128 + number
    assert f"sim2real train resume={tmp_path}" in capsys.readouterr().err
    assert load_checkpoint(RunFolder(tmp_path).checkpoint("last"))["steps"] == 3 * ITERATION
    assert signal.getsignal(number) == usual
    assert train(f"resume={tmp_path}") == 0
    assert_same_run(RunFolder(tmp_path), unbroken)


def test_a_full_disk_loses_nothing_that_was_saved(unbroken, tmp_path, monkeypatch, capsys):
    def full(_):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    before_iteration(monkeypatch, 6, lambda: monkeypatch.setattr(os, "fsync", full))
    assert start(tmp_path) == 2
    assert "No space left on device" in capsys.readouterr().err.splitlines()[-1]
    monkeypatch.undo()
    run = RunFolder(tmp_path)
    assert [load_checkpoint(run.checkpoint(name))["steps"] for name in ("best", "last")] == [4 * ITERATION] * 2
    with run.metrics.open("a") as file:
        file.write('{"step": 76')
    assert train(f"resume={tmp_path}") == 0
    assert_same_run(run, unbroken)


def test_the_best_noise_free_policy_is_kept_and_the_run_ends_by_itself(tmp_path, capsys):
    costs = [9.0, 4.0, 2.0, 6.0, 1.9, 3.0, 3.0]  # No gain of a tenth follows the third, and the fourth fails.
    with scored_by(lambda policy: costs[policy.training["steps"] // (2 * ITERATION) - 1]) as calls:
        rule = ("selection.patience=3", "selection.min_gain=0.1")
        assert main(["train", *SETTINGS, *rule, f"run_dir={tmp_path}", "max_steps=1e6"]) == 0
    *selection, (final, seed, brief) = calls
    assert len(selection) == 7 and SCORECARD_SEED not in {seed for _, seed, _ in selection}
    assert (seed, brief) == (SCORECARD_SEED, False)
    assert RunFolder(tmp_path).policy.read_bytes() == with_verdict(
        final.content, read_json(tmp_path / "scorecard.json")
    )
    assert final.content == selection[4][0].content
    out, err = capsys.readouterr()
    assert "PASSED: marching" in out
    assert all(words in err for words in ("steps/s", "left", "marching, passing"))


def test_a_run_is_never_overwritten_changed_or_shared(unbroken, capsys):
    def contents():
        return {file: file.read_bytes() for file in unbroken.path.rglob("*") if file.is_file() and file.name != ".lock"}

    before, resume = contents(), f"resume={unbroken.path}"
    assert "already in use" in refusal(capsys, "train", f"run_dir={unbroken.path}")
    assert "'seed' differs" in refusal(capsys, "train", resume, "seed=1")
    assert "'actuator' differs" in refusal(capsys, "train", resume, "actuator=pd")
    with unbroken.writing():
        assert train(resume, "max_steps=1e4") == 2
    assert "Another process is training" in capsys.readouterr().err
    assert contents() == before


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("kind: BacklashEncoderBamActuator", "kind: os.system", "Unknown actuator kind 'os.system'"),
        ("\nseed: 0", "\nseed: 0\n_target_: os.getcwd", "Unknown key '_target_'"),
        ("\nseed: 0", "\nseed: ${oc.env:SECRET}", "not '${oc.env:SECRET}'"),
    ],
)
def test_a_stored_config_is_neither_instantiated_nor_interpolated(
    unbroken, tmp_path, monkeypatch, capsys, old, new, message
):
    monkeypatch.setenv("SECRET", "1234")
    (tmp_path / "config.yaml").write_text(unbroken.config.read_text().replace(old, new))
    assert message in refusal(capsys, "train", f"resume={tmp_path}")


def test_a_checkpoint_that_cannot_resume_the_run_is_named_and_kept(unbroken, tmp_path, capsys):
    run = RunFolder(tmp_path)
    run.config.write_bytes(unbroken.config.read_bytes())
    run.checkpoint("last").parent.mkdir()
    for content in (unbroken.checkpoint("last").read_bytes()[:9999], unbroken.checkpoint("best").read_bytes()):
        run.checkpoint("last").write_bytes(content)
        assert train(f"resume={tmp_path}") == 2
        assert capsys.readouterr().err.splitlines()[-1].startswith(f"error: {run.checkpoint('last')} ")
        assert run.checkpoint("last").read_bytes() == content


def test_resuming_with_another_experiment_is_refused(unbroken, capsys):
    assert "'experiment' differs" in refusal(capsys, "train", f"resume={unbroken.path}", "experiment=smoke")


def test_a_run_that_stopped_before_its_first_evaluation_can_end_there(tmp_path, monkeypatch):
    run = RunFolder(tmp_path / "run")
    before_iteration(monkeypatch, 1, lambda: os.kill(os.getpid(), signal.SIGINT))
    assert start(run.path) == 130 and not run.checkpoint("best").exists()
    assert train(f"resume={run.path}", f"max_steps={ITERATION}") == 0
    assert run.policy.is_file() and run.report.is_file()


def by_evaluation(costs):
    """The costs of the first evaluations, and then the last of them for ever."""
    return scored_by(lambda policy: costs[min(policy.training["steps"] // (2 * ITERATION), len(costs)) - 1])


def iterations(run, name="last"):
    return load_checkpoint(run.checkpoint(name))["steps"] // ITERATION


def evaluations(run):
    return {row["step"] // ITERATION: row.get("eval/cost") for row in read_metrics(run) if "eval/passed" in row}


@pytest.mark.parametrize("iteration", [4, 10])
def test_a_scorecards_fault_loses_no_work_and_its_evaluation_is_made_up(unbroken, tmp_path, iteration):
    def faulty(policy):
        done = policy.training["steps"] / ITERATION
        return 100 - done + 0 / (done - iteration)

    run = RunFolder(tmp_path)
    with scored_by(faulty), pytest.raises(ZeroDivisionError):
        main(["train", *SETTINGS, f"run_dir={tmp_path}", f"max_steps={10 * ITERATION}"])
    assert (iterations(run), iterations(run, "best")) == (iteration, iteration - 2)
    assert train(f"resume={tmp_path}") == 0
    assert_same_run(run, unbroken)
    assert evaluations(run) == evaluations(unbroken) == {k: 100 - k for k in (2, 4, 6, 8, 10)}


def test_networks_that_diverged_do_not_replace_the_last_checkpoint(tmp_path, monkeypatch, capsys):
    iterate = Trainer.iterate

    def diverging(trainer):
        metrics = iterate(trainer)
        if trainer.steps == 4 * ITERATION:
            trainer.ppo.average["mlp.bias"].fill_(math.nan)
        return metrics

    monkeypatch.setattr(Trainer, "iterate", diverging)
    assert start(tmp_path) == 2 and "diverged" in capsys.readouterr().err
    assert iterations(RunFolder(tmp_path)) == 2


@pytest.mark.parametrize(("costs", "best"), [([math.nan, 9.0, math.nan], 4), ([math.nan], 6)])
def test_a_cost_that_is_not_a_number_ranks_last(tmp_path, costs, best):
    run = RunFolder(tmp_path)
    with by_evaluation(costs):
        assert main(["train", *SETTINGS, f"run_dir={tmp_path}", f"max_steps={6 * ITERATION}"]) == 0
    assert iterations(run, "best") == best and run.report.is_file()


@pytest.mark.parametrize(
    "more", [f"max_steps={200 * ITERATION}", f"max_steps={50 * ITERATION}", "selection.min_gain=0.2"]
)
def test_after_an_early_stop_a_run_trains_on_only_when_asked(tmp_path, capsys, more):
    run = RunFolder(tmp_path)
    with by_evaluation([1.0]):
        assert (
            main(["train", *SETTINGS, "selection.patience=2", f"run_dir={tmp_path}", f"max_steps={100 * ITERATION}"])
            == 0
        )
        assert main(["train", f"resume={tmp_path}"]) == 0
        assert iterations(run) == 6 and "already ended" in capsys.readouterr().err
        assert main(["train", f"resume={tmp_path}", more]) == 0
    assert iterations(run) == 10


def test_repeating_the_command_of_an_interrupted_run_keeps_its_patience(tmp_path, monkeypatch):
    command = ["train", *SETTINGS, "selection.patience=2", f"run_dir={tmp_path}", f"max_steps={100 * ITERATION}"]
    before_iteration(monkeypatch, 5, lambda: signal.raise_signal(signal.SIGINT))
    with by_evaluation([1.0]):
        assert main(command) == 130 and main([*command, "resume=true"]) == 0
    assert iterations(RunFolder(tmp_path)) == 6


def test_an_interrupted_resume_has_one_policy_and_no_verdict_on_the_earlier_one(unbroken, tmp_path, monkeypatch):
    run = RunFolder(shutil.copytree(unbroken.path, tmp_path / "run"))
    assert Result.read(run.path, "run").state == "finished"
    verdicts = [
        run.path / name for name in ("scorecard.json", "manifest.json", "stress.json", "stress.html", "report.html")
    ]
    for file in verdicts:
        file.touch()
    before_iteration(monkeypatch, 3, lambda: signal.raise_signal(signal.SIGINT))
    assert train(f"resume={run.path}", f"max_steps={20 * ITERATION}") == 130
    assert run.policy.read_bytes() == export_policy(load_checkpoint(run.checkpoint("best")))
    assert iterations(run, "best") == 12 and not any(file.exists() for file in verdicts)
    assert Result.read(run.path, "run").state == "unfinished"


def test_a_resume_first_mends_a_policy_that_a_crash_left_behind_its_checkpoint(unbroken, tmp_path, monkeypatch):
    run = RunFolder(tmp_path)
    assert start(tmp_path, 2) == 0
    shutil.copytree(unbroken.checkpoint("best").parent, run.checkpoint("best").parent, dirs_exist_ok=True)
    before_iteration(monkeypatch, 1, lambda: signal.raise_signal(signal.SIGINT))
    assert train(f"resume={tmp_path}", f"max_steps={20 * ITERATION}") == 130
    assert run.policy.read_bytes() == with_verdict(unbroken.policy.read_bytes(), None) and not run.scorecard.exists()
