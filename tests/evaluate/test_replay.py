"""`sim2real compare`, on logs of `drive` and `eval` from robots whose differences are planted."""

import json

import matplotlib.image
import numpy as np
import pytest
from serial_rig import POLICY, STEADY, connected, rows, virtual_robot

from sim2real.cli import main
from sim2real.evaluate import Bench
from sim2real.evaluate.simulated import SimulatedRobots
from sim2real.experiments.conditions import conditions_for
from sim2real.physics import Simulation
from sim2real.runtime import ControlLoop, Policy
from sim2real.runtime.recording import Recorder, Recording

DEGREE = np.radians(1)
FORWARD = {"twist": (0.2, 0, 0)}
DAEMONS_NAMES = {"joints": "joint_pos", "velocities": "joint_vel", "targets": "targets"}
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
    assert headers[0] == headers[1] | {"source": "drive", "chain": "daemon"}
    assert rows(log)[0].keys() == {*rows(trial)[0], "doing", "servos"}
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


def test_joint_order_and_lost_ticks(tmp_path, capsys, trial):
    def change(header, lines):
        header["joints"].reverse()
        for row in lines:
            row |= {name: row[name][::-1] for name in ("joint_pos", "joint_vel", "targets")}
        return [header, *lines[:-4], *lines[-3:]]

    before, after = compare(capsys, trial), compare(capsys, rewritten(trial, tmp_path / "log", change))
    assert after["ticks"] == before["ticks"] - 1 and after["rms"] < before["rms"] + 0.5 * DEGREE < 1.2 * DEGREE
    assert not before["warnings"]


def test_time_that_the_loop_lost_is_no_gap(tmp_path, capsys, trial):
    """The robot runs on under its last targets in every tenth tick, which a version 1 log shows only by its times."""
    policy = Policy.load(POLICY)
    config = conditions_for(policy, [*STEADY, "randomization.friction_scale_range=null"])
    sim = Simulation(config.checked_robot(), config.actuator, config.randomization, 1, config.physics)
    robots, loop = SimulatedRobots(sim, policy.interface), ControlLoop(policy, [False])
    with Recorder([tmp_path / "late"], policy, [False], "drive") as log:
        for tick in range(90):
            log.add(tick, (tick + tick // 9) * 0.02, robots.read(), {}, targets := loop.tick(robots.read(), FORWARD))
            for _ in range(1 + (tick % 9 == 8)):
                robots.write(targets)
    by_ticks = lambda header, lines: [header, *(row | {"time": row["tick"] * 0.02} for row in lines)]  # noqa: E731
    untimed = compare(capsys, rewritten(tmp_path / "late", tmp_path / "untimed", by_ticks))
    assert compare(capsys, tmp_path / "late")["rms"] < 0.7 * DEGREE < untimed["rms"] / 2


def as_the_daemons(header, lines):
    """Its `RobotState`, with the mouth as the tenth joint."""

    def frame(row):
        joints = {key: [*row[name][:9], 0.4, *row[name][9:]] for key, name in DAEMONS_NAMES.items()}
        return joints | {
            "t": 812.0 + row["time"],
            "move": {"requested": row["twist"], "applied": row["twist"], "limited_by": []},
            "head": [0, 0, 0.1, 0],
            "policy": "kick:unwind" if row["tick"] >= 95 else "walk",
            "safety": {"fallen": False, "limp": False, "gravity": row["gravity_b"], "gain": 200},
            "loop": {"hz": 50.0, "missed": 7 + (row["tick"] > 50)},
            "currents_ma": list(range(15)),
            "imu": {"gyro": row["gyro_b"], "quat": [1, 0, 0, 0]},
        }

    return map(frame, lines)


def test_the_daemons_own_log_is_replayed_too(tmp_path, capsys, trial):
    theirs, ours = Recording.load(log := rewritten(trial, tmp_path / "log", as_the_daemons)), Recording.load(trial)
    for name in ("joints", "tick", "joint_pos", "joint_vel", "targets", "gyro_b", "gravity_b", "twist"):
        np.testing.assert_array_equal(getattr(theirs, name), getattr(ours, name))
    assert theirs.servos["current"][0, 8:10].tolist() == [0.008, 0.01] and theirs.commands["head_command"][0, 2] == 0.1
    figures = compare(capsys, log)
    assert figures["rms"] < DEGREE and figures["missed_ticks"] == 1 and list(figures["left_out"]) == ["kick unwind"]
    assert "no voltage" in figures["warnings"][0]


def test_it_warns_of_scenery_and_of_a_robot_on_the_floor(tmp_path, capsys, trial):
    def change(header, lines):
        header["training"] |= {key: Policy.load("ball_kick").training[key] for key in ("task", "task_settings")}
        lines[-1]["gravity_b"] = [1, 0, 0]
        return [header, *lines]

    scenery, floor = compare(capsys, rewritten(trial, tmp_path / "log", change))["warnings"]
    assert "scenery of the ball_kick" in scenery and "had fallen" in floor


@pytest.mark.parametrize(
    ("change", "arguments", "message"),
    [
        (lambda header, lines: [header, *lines[:5]], [], "shorter than 0.5 s"),
        (lambda header, lines: [header | {"joints": list("abcdefghijklmn")}, *lines], [], "are not the robot's"),
        (lambda header, lines: as_the_daemons(header, lines[::5]), [], "--hz 50"),
        (lambda *log: [frame | {"imu": {}} for frame in as_the_daemons(*log)], [], "has no 'gyro'"),
        (lambda *log: [frame | {"joints": [0] * 14} for frame in as_the_daemons(*log)], [], "not a state of"),
        (lambda header, lines: [header, *lines], ["randomization.vin_range=[7,7]"], "voltage and the targets from"),
        (lambda header, lines: [header, *lines], ["--out", "gap.txt"], "Cannot write the plot"),
    ],
)
def test_bad_input(tmp_path, capsys, trial, change, arguments, message):
    assert main(["compare", str(rewritten(trial, tmp_path / "log", change)), *arguments]) == 2
    assert message in capsys.readouterr().err


def test_a_read_only_folder_is_refused_before_the_replay(capsys, trial, monkeypatch):
    monkeypatch.setattr("os.access", lambda *_: False)  # Root may write anywhere.
    monkeypatch.setattr("sim2real.evaluate.replay.replay", lambda *_: pytest.fail("It replayed the log."))
    assert main(["compare", str(trial)]) == 2
    assert "read-only. Give --out" in capsys.readouterr().err
