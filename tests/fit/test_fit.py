"""`sim2real fit`, on a virtual robot in MuJoCo whose values are planted."""

import json
import shutil
from contextlib import redirect_stdout
from io import StringIO
from types import SimpleNamespace

import numpy as np
import pytest
from planted_robots import Planted

import sim2real
from sim2real.cli import main
from sim2real.runtime import Policy

JOINTS = Policy.load("velocity").interface.joints


def printed(*arguments, status=0):
    with redirect_stdout(out := StringIO()):
        assert main([*map(str, arguments)]) == status
    return out.getvalue()


def rewritten(log, path, change):
    header, *rows = map(json.loads, log.read_text().splitlines())
    path.write_text("\n".join(map(json.dumps, change(header, rows))))
    return path


def by_name(found, name, key="value"):
    return [row[key] for row in found["parameters"] if row["name"] == name]


@pytest.fixture(scope="module")
def planted(tmp_path_factory):
    """Its walk ends with a shove that throws it down, in a log that is then cut off in mid-line."""
    folder, robot = tmp_path_factory.mktemp("planted"), Planted.draw(102, delay=0.0375)
    walk = robot.record(folder / "walk.jsonl", 60, shove_at=57)
    walk.write_text(walk.read_text()[:-200])
    return SimpleNamespace(robot=robot, folder=folder, walk=walk)


@pytest.fixture(scope="module")
def fitted(planted):
    routine, out = planted.robot.record(planted.folder / "routine.jsonl"), planted.folder / "my robots"
    return json.loads(printed("fit", routine, planted.walk, "--name", "mine", "--out", out, "--json")), out


def test_it_finds_the_planted_values_and_the_bad_servo(planted, fitted):
    (found, _), true = fitted, planted.robot.values
    assert by_name(found, "delay") == pytest.approx(true["delay"], abs=0.003)
    assert by_name(found, "friction_scale") == pytest.approx(true["friction_scale"], rel=0.15)
    assert by_name(found, "added_mass") == pytest.approx(true["added_mass"], abs=0.025)
    assert by_name(found, "imu_lag") == pytest.approx(true["imu_lag"], abs=0.004)
    assert by_name(found, "imu_tilt") == pytest.approx(true["imu_tilt"], abs=0.015)
    assert {odd["servo"] for odd in found["odd_servos"]} == {planted.robot.bad}
    pairs = [pair for name in true for pair in zip(by_name(found, name, "range"), true[name], strict=True)]
    assert np.mean([bounds[0] <= value <= bounds[1] for bounds, value in pairs if bounds]) >= 0.8
    assert found["seconds"]["around_falls"] > 2 and not found["warnings"]


def test_the_profile_replays_another_log_wherever_its_folder_lies(planted, fitted, tmp_path):
    moved, other = shutil.copytree(fitted[1], tmp_path / "moved"), planted.robot.record(tmp_path / "log", 6, seed=5)
    before, after = (
        json.loads(printed("compare", other, "--json", *profile))["rms"]
        for profile in ([], ["--config-dir", moved, "robot=mine"])
    )
    assert after < before / 4
    page = (moved / "fits" / "mine" / "report.html").read_text()
    assert f"Check {planted.robot.bad}: its dry friction" in page and page.count("<svg") == 2


def test_training_is_randomized_about_the_fit_and_keeps_what_changes_daily(planted, fitted):
    usual, own, chosen = (
        sim2real.compose(overrides, config_dir=fitted[1]).randomization
        for overrides in ([], ["robot=mine"], ["robot=mine", "randomization.kt_scale_range=[0.5,2]"])
    )
    assert own.delay_range[0] < planted.robot.values["delay"][0] < own.delay_range[1] < own.delay_range[0] + 0.015
    assert own.trunk_com_range[1] < usual.trunk_com_range[1] and own.imu_tilt_range[1] < usual.imu_tilt_range[1]
    assert own.friction_scale_range[0] <= 0.9 and own.friction_scale_range[1] >= 1.1
    for key in ("vin_range", "foot_friction_range", "push_speed", "gyro_noise"):
        assert getattr(own, key) == getattr(usual, key)
    assert chosen.kt_scale_range == (0.5, 2)


def test_what_a_log_cannot_tell_stays_nominal(planted, tmp_path, monkeypatch):
    """A version 1 log of the routine's first half, in which the head is never moved."""
    monkeypatch.setattr(Planted, "reach", lambda *_: np.outer((-0.1, 0.1), ["_k" in j for j in JOINTS]))

    def as_version_1(header, rows):
        return [
            header | {"format_version": 1},
            *({k: v for k, v in row.items() if k != "servos"} for row in rows[:1100]),
        ]

    log = rewritten(planted.robot.record(tmp_path / "whole"), tmp_path / "log", as_version_1)
    text = printed("fit", log, "--name", "mine", "--out", tmp_path)
    found = json.loads((tmp_path / "fits" / "mine" / "fit.json").read_text())
    friction = dict(zip(JOINTS, by_name(found, "friction_scale", "range"), strict=True))
    assert friction["left_knee"] and friction["head_yaw"] is None
    assert by_name(found, "foot_friction", "range") == by_name(found, "imu_lag", "range") == [None]
    assert all(row["value"] == row["nominal"] for row in found["parameters"] if row["range"] is None)
    assert "stay nominal" in text and "grip on this floor" in text.partition("stay nominal")[2]
    assert found["heating"] is None
    usual, own = (sim2real.compose(each, config_dir=tmp_path).randomization for each in ([], ["robot=mine"]))
    assert own.kt_scale_range == usual.kt_scale_range


@pytest.mark.parametrize(
    ("change", "arguments", "message"),
    [
        (lambda header, rows: [header, *rows[:300]], [], "too little to fit"),
        (
            lambda header, rows: [header, *(row | {"joint_pos": rows[0]["joint_pos"]} for row in rows)],
            [],
            "little motion",
        ),
        (lambda header, rows: [header, *(row | {"gravity_b": [1, 0, 0]} for row in rows)], [], "around falls"),
        (lambda header, rows: [header | {"joints": list("abcdefghijklmn")}, *rows], [], "are not the robot's"),
        (lambda header, rows: [header, *rows], ["robot=quadruped"], "are not the robot's"),
        (lambda header, rows: [header, *rows], ["actuator=pd"], "needs servos with a motor"),
        (lambda header, rows: [header, *rows], ["randomization=wide"], "would do nothing"),
        (lambda header, rows: [header, *rows], ["WALK"], "repeats"),
        (lambda header, rows: [header, *rows], ["--name", "microduck 2"], "cannot follow robot="),
    ],
)
def test_bad_input_gets_its_cause_and_writes_nothing(planted, tmp_path, capsys, change, arguments, message):
    whole = tmp_path / "whole"
    whole.write_text(planted.walk.read_text().rpartition("\n")[0])
    more = [whole if word == "WALK" else word for word in arguments]
    printed(
        "fit", rewritten(whole, tmp_path / "log", change), "--name", "a", "--out", tmp_path / "out", *more, status=2
    )
    assert message in capsys.readouterr().err and not (tmp_path / "out").exists()


def test_logs_of_two_robots_are_refused_and_a_profile_is_kept(planted, fitted, tmp_path, capsys):
    def of_a_quadruped(header, rows):
        config = sim2real.compose(["robot=quadruped"])
        return [header | {"training": header["training"] | {"robot": config.robot.portable().plain()}}, *rows[1:]]

    other = rewritten(planted.folder / "routine.jsonl", tmp_path / "other", of_a_quadruped)
    printed("fit", planted.walk, other, "--name", "a", "--out", tmp_path, status=2)
    assert "Give the logs of one robot" in capsys.readouterr().err
    printed("fit", planted.walk, "--name", "mine", "--out", fitted[1], status=2)
    assert "may have your changes" in capsys.readouterr().err
