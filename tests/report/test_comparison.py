"""What the report on a folder of runs concludes."""

import csv
import json
import shutil

import numpy as np
import pytest

from sim2real.cli import main
from sim2real.report import transfer
from sim2real.report.ranking import group_by_setting, mean_and_spread, p_values
from sim2real.report.results import Result
from sim2real.runs.jobs import JobRecord


def report(folder, capsys):
    assert main(["report", str(folder)]) == 0
    with (folder / "report.csv").open(newline="", encoding="utf-8") as file:
        return capsys.readouterr().out, {row["run"]: row for row in csv.DictReader(file)}


def test_equal_settings_are_told_apart_one_time_in_twenty_at_most():
    """Four settings of three seeds, all alike. The range of their means has a known 95% point: q(4, 8) = 4.529."""
    noise = np.array([-1.0, 0.0, 1.0])
    for q, expected in ((4.529, 0.05), (6.204, 0.01)):
        p = p_values([noise, noise + 0.5, noise + 1, noise + q / np.sqrt(3)])
        assert p[0, 3] == pytest.approx(expected, rel=0.01)


def test_one_seed_or_no_spread_proves_nothing():
    p = p_values([[0.0, 0.0], [0.0, 0.0], [0.9]])
    assert p[0, 1] == 1 and np.isnan(p[0, 2])
    assert (mean_and_spread([1, 2, 3]), mean_and_spread([0.5, None]), mean_and_spread([None])) == (
        "2 ± 1",
        "0.5",
        "none",
    )


def test_the_ranking_tells_a_real_difference_from_noise(tmp_path, make_run, short_trials, capsys):
    scores = {0.1: (0.40, 0.42, 0.41), 0.2: (0.70, 0.72, 0.74), 0.3: (0.69, 0.71, 0.73)}
    for push, values in scores.items():
        for seed, score in enumerate(values):
            make_run(tmp_path / f"{push}-{seed}", seed, score, {"p": str(push), "same": "1"}, push_speed=push)
    out, rows = report(tmp_path, capsys)
    first, second, third = (line for line in out.splitlines() if line[:1].isdigit())
    assert first.split()[:5] == ["1", "p=0.2", "0.72", "±", "0.02"]
    assert "p=0.3" in second and second.count("within the noise") == 2
    assert "p=0.1" in third and third.count("worse (p < 0.001)") == 2
    assert len(rows) == 9 and float(rows["0.1-1"]["robustness"]) == 0.42 and rows["0.1-1"]["override/p"] == "0.1"
    assert "Group" not in out


def test_a_copy_of_a_run_is_not_another_seed(tmp_path, make_run):
    shutil.copytree(make_run(tmp_path / "a").path, tmp_path / "copy")
    make_run(tmp_path / "b", seed=1)
    make_run(tmp_path / "c", push_speed=0.77)
    usual, other = group_by_setting([Result.read(path, path.name) for path in sorted(tmp_path.iterdir())])
    assert (len(usual.runs), len(usual.judged)) == (3, 2) and other.label == "randomization.push_speed=0.77"


def test_the_matrix_runs_each_policy_on_each_settings_own_conditions_once(tmp_path, make_run, monkeypatch):
    make_run(tmp_path / "a")
    make_run(tmp_path / "b", delay_range=[0.2, 0.2])
    settings = group_by_setting([Result.read(tmp_path / name, name) for name in "ab"])
    monkeypatch.setattr(transfer, "REPEATS", 1)
    matrix, columns = transfer.transfer_matrix(tmp_path, settings)
    assert columns == [0, 1] and (matrix[:, 0] > 0.5).all() and (matrix[:, 1] < 0.1).all()
    monkeypatch.setattr(transfer, "probe_for", None)
    np.testing.assert_array_equal(transfer.transfer_matrix(tmp_path, settings)[0], matrix)


def test_broken_runs_are_listed_and_the_rest_are_ranked(tmp_path, make_run, short_trials, capsys):
    make_run(tmp_path / "good", score=None)
    stale = make_run(tmp_path / "trained on", seed=1, score=0.99)
    stale.stress.write_text(json.dumps(json.loads(stale.stress.read_text()) | {"policy_sha256": "0"}))
    make_run(tmp_path / "cut", seed=2).scorecard.write_text('{"format_version": 1, "passed": true}')
    make_run(tmp_path / "running", seed=3).policy.unlink()
    (tmp_path / "failed").mkdir()
    JobRecord(overrides={}, state="failed", error="No memory.").write(tmp_path / "failed")
    out, rows = report(tmp_path, capsys)
    states = {"good": "finished", "trained on": "finished", "cut": "unreadable", "running": "unfinished"}
    assert {name: row["state"] for name, row in rows.items()} == states | {"failed": "failed"}
    assert rows["good"]["robustness"] == rows["trained on"]["robustness"] != "0.99"
    assert rows["failed"]["error"] == "No memory." and "of 2, 1 not finished" in out


def judged_with(run, **servos):
    card = json.loads(run.scorecard.read_text())
    card["conditions"]["actuator"] |= servos
    run.scorecard.write_text(json.dumps(card))


def test_runs_are_ranked_only_against_those_that_were_judged_alike(tmp_path, make_run, short_trials, capsys):
    for seed in (0, 1):
        make_run(tmp_path / f"usual{seed}", seed, 0.5 + seed / 100)
        judged_with(make_run(tmp_path / f"gain{seed}", seed, 0.3 + seed / 100, push_speed=0.1), kp=100)
        judged_with(make_run(tmp_path / f"weak{seed}", seed, 0.9 + seed / 100), max_current=0.5)
    out, rows = report(tmp_path, capsys)
    assert [rows[f"{name}1"]["group"] for name in ("usual", "gain", "weak")] == ["1", "1", "2"]
    assert "Group 2: servos.max_current=0.5" in out
    ranks = [line for line in out.splitlines() if line[:1].isdigit()]
    assert [line[0] for line in ranks] == ["1", "2", "1"] and ["(p " in line for line in ranks] == [False, True, False]


def test_a_task_whose_plugin_is_not_loaded_has_a_group_of_its_own(tmp_path, make_run, short_trials, capsys):
    make_run(tmp_path / "a")
    other = make_run(tmp_path / "b", seed=1).policy
    other.write_bytes(other.read_bytes().replace(b'"task": "velocity"', b'"task": "juggling"'))
    out = report(tmp_path, capsys)[0]
    assert "Group 2: task.name=juggling" in out and "scorecard cost" in out and "robustness" in out


def test_an_old_result_from_flat_walking_is_kept_and_shown_but_not_ranked(tmp_path, make_run, short_trials, capsys):
    run = make_run(tmp_path / "rough", score=0.987, task="velocity_rough")
    old = run.stress.read_bytes()
    assert main(["report", str(run.path)]) == 0
    assert "0.987" in (page := run.report.read_text()) and "It is not ranked" in page
    new = report(tmp_path, capsys)[1]["rough"]["robustness"]
    assert float(new) == json.loads(run.stress.read_text())["score"] != 0.987
    assert (run.path / "stress_version_1.json").read_bytes() == old


@pytest.mark.parametrize(("name", "message"), [("", "no runs in"), ("missing", "no folder")])
def test_a_folder_without_runs_gets_one_message(tmp_path, capsys, name, message):
    assert main(["report", str(tmp_path / name)]) == 2
    assert message in capsys.readouterr().err and not list(tmp_path.iterdir())
