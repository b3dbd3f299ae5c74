"""`record` through a serial port, against a virtual servo whose pendulum is BAM's own simulator."""

import json
import signal

import numpy as np
import pytest
from bam.trajectory import trajectories
from bench_logs import DT, M3, assert_recovered, identify
from pendulum_rig import VirtualBench, on_a_port
from serial_rig import FAMILIES, connected, registers, shipped_map, virtual_robot

from sim2real.actuators import ServoFit
from sim2real.cli import main
from sim2real.deploy.hardware import table
from sim2real.identify.logs import read_logs
from sim2real.identify.trajectories import REACH, TRAJECTORIES

PENDULUM = ("--mass", 0.3, "--arm-mass", 0.03, "--length", 0.1)
ONE_RUN = ("--kp", 200, "--trajectory", "sin_sin")


def run(bench, folder, *arguments, consent=("--yes",)):
    with on_a_port(bench) as port:
        return main(
            [str(word) for word in ("record", "--port", port, "--out", folder, *PENDULUM, *consent, *arguments)]
        )


@pytest.mark.parametrize("name", TRAJECTORIES)
def test_the_trajectories_are_bams(name):
    ours, theirs = (np.array([own[name](t) for t in np.linspace(0, 6, 241)]) for own in (TRAJECTORIES, trajectories))
    np.testing.assert_allclose(ours, theirs, atol=1e-9)
    assert np.abs(ours[:, 0]).max() <= REACH


def test_recording_and_fitting_recover_the_servo_on_the_bench(tmp_path):
    bench, losses = VirtualBench(zero=1900), np.random.default_rng(0)
    bench.servo["position_d_gain"] = bench.servo["profile_velocity"] = 100
    bench.lose = lambda: losses.random() < 0.003
    assert run(bench, tmp_path / "logs", "--kp", 300, "--zero", 1900) == 0
    left = ("torque_enable", "bus_watchdog", "position_d_gain", "profile_velocity")
    assert [bench.servo[name] for name in left] == [0] * 4 and abs(bench.physics.q) < 0.1

    raw = json.loads(next((tmp_path / "logs").glob("*lift_and_drop*")).read_text())
    assert raw.keys() == {"mass", "arm_mass", "length", "kp", "vin", "motor", "trajectory", "entries"}
    columns = {"timestamp", "position", "speed", "goal_position", "torque_enable", "load", "input_volts", "temp"}
    assert raw["entries"][0].keys() == columns

    assert (
        identify(tmp_path / "logs", "--out", tmp_path / "fit.json", "--model", "m3", "--starts", 2, "--folds", 0) == 0
    )
    fit = ServoFit.load(tmp_path / "fit.json")
    assert_recovered(fit, M3, 0.03)


@pytest.mark.parametrize("family", FAMILIES)
def test_every_entry_has_the_voltage_of_its_own_moment(family, tmp_path):
    bench = VirtualBench(family=family)
    bench.volts = lambda: 7.0 + 0.1 * (round(bench.clock.now / DT) % 4)
    assert run(bench, tmp_path, *ONE_RUN) == 0
    volts = [entry["input_volts"] for entry in json.loads(next(tmp_path.iterdir()).read_text())["entries"]]
    assert np.diff(volts).all() and set(volts) == {7.0, 7.1, 7.2, 7.3}


def test_it_records_a_servo_of_the_virtual_robot(tmp_path):
    robot, joint = virtual_robot(), shipped_map().joints["head_yaw"]
    with connected(robot, tmp_path) as rig:
        words = ("--port", rig.port, "--out", tmp_path / "logs", *PENDULUM, "--id", joint.id, "--yes")
        assert main(["record", *map(str, words), "--kp", "200", "--trajectory", "sin_time_square"]) == 0
    (log,), _ = read_logs(tmp_path / "logs")
    assert np.corrcoef(log.position, log.goal)[0, 1] > 0.9 and not any(registers(robot, "torque_enable"))


def setting(name, value):
    return lambda bench: bench.servo.__setitem__(name, value)


@pytest.mark.parametrize(
    ("event", "code", "message"),
    [
        (setting("hardware_error_status", table.OVERLOAD), 1, "overload"),
        (lambda bench: bench.servo.reboot(), 1, "The torque went off by itself"),
        (lambda bench: bench.clock.sleep(0.3), 1, "this computer stalled"),
        (lambda _: [signal.raise_signal(signal.SIGINT) for _ in range(2)], 130, "Interrupted"),
    ],
)
def test_a_fault_turns_the_torque_off_and_writes_no_log(event, code, message, tmp_path, capsys):
    bench = VirtualBench(events={1.0: event})
    assert run(bench, tmp_path, *ONE_RUN) == code
    assert message in capsys.readouterr().out and bench.clock.now < 1.5
    assert not bench.servo["torque_enable"] and not list(tmp_path.iterdir())


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize(
    ("event", "code", "message"),
    [
        (setting("present_temperature", 61), 1, "Let it cool"),
        (lambda _: signal.raise_signal(signal.SIGINT), 130, "Interrupted"),
        (lambda _: signal.raise_signal(signal.SIGTERM), 143, "Interrupted"),
    ],
)
def test_an_interrupted_or_hot_run_lowers_the_arm(family, event, code, message, tmp_path, capsys):
    bench, seen = VirtualBench(events={3.7: event}, family=family), []
    bench.lose = lambda: seen.append((bench.physics.q, bench.physics.dq, bench.servo["torque_enable"]))
    assert run(bench, tmp_path, "--kp", 200, "--trajectory", "up_and_down") == code
    angles, speeds, torque = np.transpose(seen)
    assert angles.max() > 0.9 and np.abs(speeds).max() < 1.5 and abs(angles[-1]) < 0.1 and not torque[-1]
    assert torque[angles > 0.1].all() and message in capsys.readouterr().out and not list(tmp_path.iterdir())


def test_a_feetech_servo_falls_limp_and_keeps_its_stored_gains(tmp_path):
    bench, states = VirtualBench(family="feetech"), []
    bench.lose = lambda: states.append((bench.clock.now, bench.servo["torque_enable"]))
    assert run(bench, tmp_path, "--kp", 200, "--trajectory", "lift_and_drop") == 0
    (log,), _ = read_logs(tmp_path)
    assert log.motor == "sts3215" and log.position.min() < -0.9 and abs(log.position[-1]) < 0.2
    assert not any(on for time, on in states if 2.8 < time < 6.7)
    assert (bench.servo["position_p_gain"], bench.servo.kept["position_p_gain"]) == (200, 32)


def test_a_lost_link_keeps_the_finished_logs_and_the_watchdog(tmp_path, capsys):
    bench = VirtualBench(events={9.5: lambda bench: setattr(bench, "lose", lambda: True)})
    assert run(bench, tmp_path, "--kp", 200, 400, "--trajectory", "sin_sin") == 1
    assert "The torque may still be on" in capsys.readouterr().out and bench.servo["bus_watchdog"] > 0
    assert [log.kp for log in read_logs(tmp_path)[0]] == [200]


@pytest.mark.parametrize(
    ("bench", "arguments", "message"),
    [
        ({"id": 7}, (), "No servo with id 1 answers"),
        ({"model_number": 350}, (), "model 350"),
        ({"operating_mode": 1}, (), "Not in position mode"),
        ({"pwm_limit": 400}, (), "pwm_limit is 400"),
        ({"max_position_limit": 3000}, (), "allows 0 to 3000"),
        ({"torque_enable": 1}, (), "torque is on"),
        ({"zero": 2500}, (), "give --zero 2500"),
        ({}, ("--mass", 300), "in kg"),
        ({}, ("--kp", 0), "--kp must be from 1"),
        ({"family": "feetech"}, ("--kp", 400), "--kp must be from 1 to 254"),
        ({"shutdown": 0}, (), "protection against overheating"),
        ({}, ("--baud", 1234), "--baud must be one of"),
    ],
)
def test_a_bad_setup_is_refused_before_anything_is_written(bench, arguments, message, tmp_path, capsys):
    bench = VirtualBench(**bench)
    assert run(bench, tmp_path, *arguments) == 2
    assert message in capsys.readouterr().err and bench.writes == 0


def test_nothing_moves_without_a_yes(tmp_path, monkeypatch):
    bench = VirtualBench()
    monkeypatch.setattr("builtins.input", lambda _: "")
    assert run(bench, tmp_path, consent=()) == 2 and bench.writes == 0
