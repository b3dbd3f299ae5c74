"""`sim2real compare`, on logs of `drive` and `eval` from robots whose differences are planted."""

import json

import matplotlib.image
import numpy as np
import pytest
from serial_rig import POLICY, STEADY, connected, rows, virtual_robot

from sim2real.cli import main
from sim2real.evaluate import Bench
from sim2real.experiments.conditions import conditions_for
from sim2real.runtime import Policy

DEGREE = np.radians(1)
SOFT_KNEE = "+actuator.joints.left_knee.kp=120"


def record_trial(folder, *overrides):
    policy = Policy.load(POLICY)
    bench = Bench(conditions_for(policy, [*STEADY, "randomization.friction_scale_range=null", *overrides]), folder)
    bench.run(policy, lambda _: {"twist": np.array([[0.2, 0, 0]])}, np.array([False]), 2.0)
    return folder / "trial_000.jsonl"


@pytest.fixture(scope="module")
def trial(tmp_path_factory):
    return record_trial(tmp_path_factory.mktemp("eval"))


@pytest.fixture(autouse=True)
def plot_only_where_asked(request, monkeypatch):
    if "plot" not in request.node.name:
        monkeypatch.setattr("sim2real.evaluate.gap_plot.plot_gaps", lambda *_: None)


def compare(capsys, log, *arguments):
    capsys.readouterr()
    assert main(["compare", str(log), "--json", *arguments]) == 0
    return json.loads(capsys.readouterr().out)


def test_a_log_of_drive_is_like_evals_and_gives_a_small_gap_a_table_and_a_plot(tmp_path, capsys, trial):
    log = tmp_path / "walk.jsonl"
    with connected(virtual_robot(), tmp_path) as rig:
        assert rig.drive("--record", log, twist=(0.2, 0, 0), seconds=2) == 0
    headers = [json.loads(path.read_text().splitlines()[0]) for path in (log, trial)]
    assert headers[0] == headers[1] | {"source": "drive"}
    assert rows(log)[0].keys() == {*rows(trial)[0], "doing"}
    assert np.std([row["joint_pos"] for row in rows(log)], axis=0).max() > 5 * DEGREE

    assert main(["compare", str(log)]) == 0
    table = {words[0]: words[1:] for words in map(str.split, capsys.readouterr().out.splitlines())}
    assert set(headers[0]["joints"]) < table.keys() and float(table["all"][0]) < 0.7 and "warning:" not in table
    red, green = np.moveaxis(matplotlib.image.imread(tmp_path / "walk.png"), -1, 0)[:2]
    assert np.sum(red - green > 0.5) > 1000


def test_a_soft_servo_stands_out_until_the_replay_is_told_of_it(tmp_path, capsys):
    log = record_trial(tmp_path, SOFT_KNEE)
    gaps = {name: joint["rms"] for name, joint in compare(capsys, log)["joints"].items()}
    assert max(gaps, key=gaps.get) == "left_knee"
    assert compare(capsys, log, SOFT_KNEE)["joints"]["left_knee"]["rms"] < min(gaps["left_knee"] / 3, 0.7 * DEGREE)


def rewritten(trial, path, change):
    header, *lines = map(json.loads, trial.read_text().splitlines())
    path.write_text("\n".join(map(json.dumps, change(header, lines))))
    return path


def test_joint_order_lost_ticks_and_a_slow_clock(tmp_path, capsys, trial):
    def change(header, lines):
        header["joints"].reverse()
        for row in lines:
            row |= {name: row[name][::-1] for name in ("joint_pos", "joint_vel", "targets")}
            row["time"] *= 1.25
        return [header, *lines[:-4], *lines[-3:]]

    before, after = compare(capsys, trial), compare(capsys, rewritten(trial, tmp_path / "log", change))
    assert after["ticks"] == before["ticks"] - 1 and after["rms"] < before["rms"] + 0.5 * DEGREE < 1.2 * DEGREE
    assert not before["warnings"] and "ticks took 25.0 ms" in after["warnings"][0]


def test_it_warns_of_scenery_and_of_a_robot_on_the_floor(tmp_path, capsys, trial):
    def change(header, lines):
        header["training"]["task"], lines[-1]["gravity_b"] = "ball_kick", [1, 0, 0]
        return [header, *lines]

    scenery, floor = compare(capsys, rewritten(trial, tmp_path / "log", change))["warnings"]
    assert "scenery of the ball_kick" in scenery and "had fallen" in floor


@pytest.mark.parametrize(
    ("change", "arguments", "message"),
    [
        (lambda header, lines: [header, *lines[:5]], [], "shorter than 0.5 s"),
        (lambda header, lines: [header | {"joints": list("abcdefghijklmn")}, *lines], [], "are not the robot's"),
        (lambda header, lines: [header, *lines], ["randomization.vin_range=[7,7]"], "voltage and the targets from"),
        (lambda header, lines: [header, *lines], ["--out", "gap.txt"], "Cannot write the plot"),
    ],
)
def test_bad_input(tmp_path, capsys, trial, change, arguments, message):
    assert main(["compare", str(rewritten(trial, tmp_path / "log", change)), *arguments]) == 2
    assert message in capsys.readouterr().err
