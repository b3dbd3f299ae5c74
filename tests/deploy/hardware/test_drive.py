"""`sim2real drive` against the virtual robot, through a pseudo-terminal. test_faults.py has the servos' faults."""

import json
import os
import re
import signal
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
from foreign_policies import SETTLED, foreign_policy
from made_policies import with_role
from serial_rig import POLICY, connected, once, registers, rows, shipped_map, virtual_robot, written, wrote_nothing

from sim2real.cli import main
from sim2real.deploy.hardware.controls import Gamepad
from sim2real.deploy.hardware.port import Port
from sim2real.deploy.virtual.terminal import Terminal
from sim2real.runtime import ControlLoop, Policy


@pytest.fixture
def brisk(monkeypatch):
    """Spend fewer ticks on reaching the home pose."""
    monkeypatch.setattr("sim2real.deploy.hardware.drive.EASE_TIME", 0.3)
    monkeypatch.setattr("sim2real.deploy.hardware.drive.SETTLE_TIME", 0.3)


def rewired():
    """Every other servo reversed, all zeros moved, and the IMU upside down and turned."""
    shipped = shipped_map(timeout=0.001, imu_mounting=[[0, 1, 0], [1, 0, 0], [0, 0, -1]])
    joints = enumerate(shipped.joints.items())
    return replace(shipped, joints={n: replace(j, zero=1700 + 50 * k, direction=(-1) ** k) for k, (n, j) in joints})


@pytest.mark.parametrize(("chain", "wiring"), [("raw", None), ("daemon", rewired)])
def test_the_shipped_policy_walks_through_the_serial_path(tmp_path, capsys, chain, wiring):
    robot, speeds = virtual_robot(wiring=wiring and wiring()), {}
    with connected(robot, tmp_path) as rig:
        if wiring:
            wiring().save(rig.bus)
        rig.after_write.append(lambda: speeds.update({robot.ticks: robot.sim.sensors.true_twist.numpy()[0].copy()}))
        assert rig.drive("--chain", chain, "--record", tmp_path / "log", twist=(0.2, 0, 0), seconds=6) == 0
    achieved = np.mean([speeds[tick] for tick in range(100, 299)], axis=0)
    assert achieved == pytest.approx([0.2, 0, 0], abs=0.06)
    assert not any(registers(robot, "torque_enable") + registers(robot, "bus_watchdog"))
    assert [row["tick"] for row in rows(tmp_path / "log")] == list(range(300))
    said = capsys.readouterr().err
    assert "The torque is off." in said and "0 reads lost" in said and "warning" not in said


def test_an_lstm_starts_with_an_empty_memory_and_keeps_it_between_ticks(tmp_path, brisk):
    (path := tmp_path / "lstm.onnx").write_bytes(foreign_policy(memory="lstm", **SETTLED)[1])
    with connected(virtual_robot(), tmp_path) as rig:
        assert rig.drive("--record", tmp_path / "log", policy=path, seconds=0.1) == 0
    policy = Policy.load(path)
    home, memory, action = np.array(policy.interface.home), policy.new_memory(1), np.zeros(14)
    for row in rows(tmp_path / "log"):
        obs = np.hstack([row["gyro_b"], row["gravity_b"], row["joint_pos"] - home, row["joint_vel"], action, [0] * 13])
        action = policy(obs[None], memory)[0]
        np.testing.assert_allclose(row["targets"], home + action, atol=1e-4)
    assert row["tick"] == 4 and np.abs(policy(obs[None])[0] - action).max() > 1e-3


def test_it_starts_where_the_joints_are_and_eases_home_under_the_watchdog(tmp_path):
    robot, states = virtual_robot(), []
    with connected(robot, tmp_path) as rig:
        knee = robot.servos["left_knee"]
        names = ("torque_enable", "bus_watchdog", "position_p_gain", "goal_position", "present_position")
        rig.after_write.append(lambda: states.append([knee[name] for name in names]))
        assert rig.drive(seconds=0.02) == 0
    _, watchdog, gain, goal, position = next(state for state in states if state[0])
    assert (watchdog, gain) == (10, 200) and abs(goal - position) <= 3
    goals = np.array(written(rig, "goal_position"))[:-1]
    home = 2048 + np.array(Policy.load(POLICY).interface.home) * 4096 / (2 * np.pi)
    assert np.abs(goals[-1] - home).max() <= 0.5 < 250 < np.abs(goals[0] - home).max()
    assert np.abs(np.diff(goals, axis=0)).max() <= 6  # counts in a tick: under half a radian a second


def test_non_finite_output_holds_the_targets_and_then_stops(tmp_path, brisk, capsys, monkeypatch):
    robot, tick = virtual_robot(), ControlLoop.act

    def poisoned(loop, readings, commands):
        return tick(
            loop, replace(readings, gyro_b=readings.gyro_b * np.nan) if robot.ticks >= 5 else readings, commands
        )

    monkeypatch.setattr(ControlLoop, "act", poisoned)
    monkeypatch.setattr("sim2real.deploy.hardware.safety.NOT_FINITE_TICKS", 8)
    with connected(robot, tmp_path) as rig:
        assert rig.drive() == 1
    goals = written(rig, "goal_position")
    assert goals[-10] != goals[-9] and all(later == goals[-9] for later in goals[-8:])
    said = capsys.readouterr().err
    assert said.count("Holding the last targets") == 1 and "stays non-finite" in said


def test_an_unforeseen_error_still_turns_the_torque_off(tmp_path, brisk, monkeypatch):
    robot = virtual_robot()
    with connected(robot, tmp_path) as rig:
        rig.after_write.append(once(lambda: robot.ticks == 3, lambda: monkeypatch.setattr(ControlLoop, "act", None)))
        with pytest.raises(TypeError):
            rig.drive()
    assert [1] * 14 in written(rig, "torque_enable") and not any(registers(robot, "torque_enable"))


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGHUP, signal.SIGQUIT, signal.SIGTSTP])
def test_a_signal_repeated_throughout_the_way_out_does_not_disturb_it(tmp_path, capsys, number):
    robot = virtual_robot()
    with connected(robot, tmp_path) as rig:
        knee = robot.servos["left_knee"]
        rig.after_write.append(lambda: knee["position_p_gain"] == 200 and signal.raise_signal(number))
        assert rig.drive() == 128 + number
    assert [1] * 14 in written(rig, "torque_enable") and not any(registers(robot, "torque_enable"))
    assert f"Ended by {number.name}." in capsys.readouterr().err


BARE = """
import sys

ALLOWED = {*sys.stdlib_module_names, "sim2real", "numpy", "onnxruntime", "serial"}


class Bare:
    def find_spec(name, path=None, target=None):
        if name.partition(".")[0] not in ALLOWED and not name.startswith("_sysconfigdata"):
            raise ModuleNotFoundError(f"No module named {name!r}", name=name)


sys.meta_path.insert(0, Bare)
for name in ("torch", "warp", "mujoco", "hydra", "pydantic", "yaml"):
    try:
        __import__(name)
        sys.exit(f"{name} can be imported")
    except ImportError:
        pass
import sim2real.deploy.hardware.calibrate
from sim2real.cli import main

sys.exit(main())
"""


def test_it_runs_with_only_numpy_onnxruntime_and_pyserial_until_sigterm(tmp_path):
    robot = virtual_robot()
    shipped_map(timeout=10).save(tmp_path / "bus.json")
    with Terminal(robot) as terminal:
        line = ["drive", POLICY, "--port", terminal.port, "--bus", "bus.json", "--record", "log"]
        line += ["--twist", "0.1", "0", "0", "--seconds", "600"]
        with subprocess.Popen([sys.executable, "-c", BARE, *line], cwd=tmp_path, stderr=subprocess.PIPE) as client:
            try:
                while robot.ticks < 10 and client.poll() is None:
                    terminal.poll(0.1)
                were_on = all(registers(robot, "torque_enable"))
                client.terminate()
                while client.poll() is None:
                    terminal.poll(0.1)
            finally:
                client.kill()
            said = client.stderr.read().decode()
    assert (client.returncode, were_on) == (143, True), said
    assert "The torque is off." in said and "Ended by SIGTERM." in said
    assert not any(registers(robot, "torque_enable")) and len(rows(tmp_path / "log")) >= 10


def test_a_command_that_needs_the_full_install_says_so():
    done = subprocess.run([sys.executable, "-c", BARE, "eval", POLICY], capture_output=True, text=True)
    assert done.returncode == 2 and re.fullmatch(r"error: `sim2real eval` needs the module .*\n", done.stderr)


def test_a_gamepad_starts_steers_and_ends_the_run(tmp_path, capsys):
    robot = virtual_robot()
    os.mkfifo(pad := tmp_path / "js0")
    with connected(robot, tmp_path) as rig, pad.open("r+b", 0) as events:
        send = lambda *event: events.write(Gamepad.EVENT.pack(0, *event))  # noqa: E731
        waited = lambda: robot.servos["left_knee"]["realtime_tick"] >= 4000  # noqa: E731
        rig.after_write.append(once(waited, lambda: robot.held is not None and send(1, 1, 0)))
        rig.after_write.append(once(lambda: robot.ticks == 5, lambda: send(-32767, 2, 1)))
        rig.after_write.append(once(lambda: robot.ticks == 6, lambda: send(1, 1, 1)))
        assert rig.drive("--gamepad", pad, "--record", tmp_path / "log", "--seconds", 1, twist=None) == 0
    assert waited() and "Ended from the gamepad." in capsys.readouterr().err
    assert [row["twist"] for row in rows(tmp_path / "log")][-2:] == [[0, 0, 0], [0.25, 0, 0]]


def test_a_button_runs_a_skill_and_compare_gives_it_apart(tmp_path, brisk, capsys):
    robot, log = virtual_robot(), tmp_path / "log"
    (skill := tmp_path / "skill.onnx").write_bytes(with_role("skill", 0.2, task="bow"))
    os.mkfifo(pad := tmp_path / "js0")
    with connected(robot, tmp_path) as rig, pad.open("r+b", 0) as events:
        press = lambda button: events.write(Gamepad.EVENT.pack(0, 1, 1, button))  # noqa: E731
        press(2), press(0)  # A move that is asked for before the policy runs is dropped.
        rig.after_write.append(once(lambda: robot.ticks == 5, lambda: press(2)))
        rig.after_write.append(once(lambda: robot.ticks == 8, lambda: press(2)))
        assert rig.drive("--with", skill, "--gamepad", pad, "--record", log, "--seconds", 1, twist=None) == 0
    assert [row["doing"] for row in rows(log)] == ["walk"] * 6 + ["bow"] * 10 + ["walk"] * 34
    said = capsys.readouterr().err
    assert "\nX: bow\n" in said and "Now: bow.\nNo bow now: the bow is not over.\nNow: walk.\n" in said

    assert main(["compare", str(log), "--json"]) == 0
    figures = json.loads(capsys.readouterr().out)
    assert figures["ticks"] == 10 and {name: v["ticks"] for name, v in figures["left_out"].items()} == {"bow": 10}
    log.write_text(log.read_text().replace('"doing":"walk"', '"doing":"sit"'))
    assert main(["compare", str(log)]) == 2 and "never walks or stands" in capsys.readouterr().err


def test_a_walker_that_should_get_up_keeps_its_torque_until_its_time_is_over(tmp_path, brisk, capsys, monkeypatch):
    monkeypatch.setattr("sim2real.runtime.falls.DOWN_LIMIT", 0.5)
    (path := tmp_path / "walk.onnx").write_bytes(with_role("walk", gets_up=True))
    robot = virtual_robot("push@0.1")
    with connected(robot, tmp_path) as rig:
        assert rig.drive("--record", tmp_path / "log", policy=path) == 1
    assert [row["doing"] for row in rows(tmp_path / "log")].count("getting up") == 24
    assert "did not get up" in capsys.readouterr().err and not any(registers(robot, "torque_enable"))


def test_policies_that_it_could_not_run_safely_are_refused(tmp_path, capsys):
    soft = {"actuator": Policy.load(POLICY).training["actuator"] | {"kp": 100}}
    (skill := tmp_path / "skill.onnx").write_bytes(with_role("skill", 1.0))
    (stand := tmp_path / "stand.onnx").write_bytes(with_role("stand", training=soft))
    with connected(virtual_robot(), tmp_path) as rig:
        for arguments, options, message in [
            ([], {"policy": skill}, "Nothing would balance the robot"),
            (["--with", skill], {}, "nobody can ask for the made_skill"),
            ([], {"policy": stand, "twist": (0.1, 0, 0)}, "None of the policies walks"),
            (["--with", stand], {}, "trained at different gains"),
        ]:
            assert rig.drive(*arguments, **options) == 2 and message in capsys.readouterr().err
    assert wrote_nothing(rig)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--twist 0.1 0 0", "Add --seconds"),
        ("--twist 3 0 0 --seconds 1", "beyond the bus map's max_twist"),
        ("--twist nan 0 0 --seconds 1", "beyond the bus map's max_twist"),
        ("--twist 0 0 0 --seconds nan", "--seconds must be over 0"),
        ("--twist 0 0 0 --seconds 1", "Cannot open the serial port no_port"),
        ("--gamepad no_pad", "Cannot open the gamepad no_pad"),
        ("", "keyboard needs a terminal"),
    ],
)
def test_bad_arguments(tmp_path, monkeypatch, capsys, arguments, message):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(os, "isatty", lambda _: False)
    assert main(["drive", POLICY, "--port", "no_port", *arguments.split()]) == 2
    assert message in capsys.readouterr().err


def test_a_port_in_use_is_refused(tmp_path, capsys):
    with connected(virtual_robot(), tmp_path) as rig, Port(rig.port, 1_000_000, 0.001):
        assert rig.drive() == 2
    assert "Another program is using it" in capsys.readouterr().err
