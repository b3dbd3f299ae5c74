"""`sim2real drive` against the virtual robot, through ROBOTIS's SDK and a pseudo-terminal."""

import json
import os
import re
import signal
import subprocess
import sys
from dataclasses import replace

import numpy as np
import onnx
import pytest
from foreign_policies import SETTLED, foreign_policy
from made_policies import with_role
from serial_rig import POLICY, connected, registers, rows, shipped_map, virtual_robot

from sim2real.cli import main
from sim2real.deploy.hardware.bus import Bus
from sim2real.deploy.hardware.controls import Gamepad
from sim2real.deploy.virtual.packets import SYNC_WRITE, Parser
from sim2real.deploy.virtual.terminal import Terminal
from sim2real.runtime import ControlLoop, Policy
from sim2real.runtime.policy import find_policy

FIRST = r"left_hip_yaw \(id 20\)"


@pytest.fixture
def brisk(monkeypatch):
    """Spend fewer ticks on reaching the home pose."""
    monkeypatch.setattr("sim2real.deploy.hardware.drive.EASE_TIME", 0.3)
    monkeypatch.setattr("sim2real.deploy.hardware.drive.SETTLE_TIME", 0.3)


def written(rig, address):
    """The values of each synchronous write to `address`, read from the bytes on the wire."""
    found = []
    for packet in Parser().feed(bytes(rig.sent)):
        data = packet.parameters
        if packet.instruction == SYNC_WRITE and data[0] == address:
            starts = range(5, len(data), data[2] + 1)
            found.append([int.from_bytes(data[k : k + data[2]], "little") for k in starts])
    return found


def with_training(path, **changes):
    model = onnx.load(find_policy(POLICY))
    entry = next(entry for entry in model.metadata_props if entry.key == "sim2real")
    ours = json.loads(entry.value)
    for group, values in changes.items():
        ours["training"][group] |= values
    entry.value = json.dumps(ours)
    onnx.save(model, path)
    return path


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
    goals = np.array(written(rig, 116))[:-1]
    home = 2048 + np.array(Policy.load(POLICY).interface.home) * 4096 / (2 * np.pi)
    assert np.abs(goals[-1] - home).max() <= 0.5 < 250 < np.abs(goals[0] - home).max()
    assert np.abs(np.diff(goals, axis=0)).max() <= 6  # counts in a tick: under half a radian a second


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        ("drop", r"10 of the last \d+ reads failed.* was missing"),
        ("corrupt", r"10 of the last \d+ reads failed.* was corrupt"),
        ("overload", f"{FIRST} reports a hardware error: overload"),
        ("hot", f"{FIRST} is at 68 degrees C"),
        ("brownout", f"torque went off by itself at {FIRST}"),
        ("battery", r"battery is at 6\.\d+ V, under the limit of 6.6 V"),
        ("imu", r"IMU \(id 200\) was without an estimate"),
        ("push", "The robot fell"),
    ],
)
def test_a_fault_ends_with_the_torque_off_and_its_cause(tmp_path, brisk, capsys, fault, message):
    robot = virtual_robot(f"{fault}@0.2")
    with connected(robot, tmp_path) as rig:
        assert rig.drive() == 1
    assert not any(registers(robot, "torque_enable"))
    assert re.search(f"^stopped: .*{message}", capsys.readouterr().err.splitlines()[-1])
    assert robot.ticks < (100 if fault == "battery" else 50)


def test_a_silent_servo_is_named_and_the_others_go_limp(tmp_path, brisk, capsys):
    robot = virtual_robot("silent@0.2")
    with connected(robot, tmp_path) as rig:
        assert rig.drive() == 1
    assert registers(robot, "torque_enable") == [1] + [0] * 13
    assert registers(robot, "bus_watchdog")[0] in (10, -1)
    said = capsys.readouterr().err
    assert re.search(f"torque may still be on at {FIRST}\\.", said) and re.search(f"{FIRST} was missing", said)


def test_after_an_unplugged_port_the_watchdog_stops_the_servos(tmp_path, brisk, capsys):
    robot = virtual_robot("unplug@0.2")
    with connected(robot, tmp_path) as rig:
        assert rig.drive("--record", tmp_path / "log") == 1
    said = capsys.readouterr().err
    assert f"stopped: The serial port {rig.port} is gone" in said and "Switch the power off" in said
    assert "The torque is off" not in said and len(rows(tmp_path / "log")) >= 9
    for _ in range(11):
        robot.step()
    assert set(registers(robot, "bus_watchdog")) == {-1}


def test_a_watchdog_that_an_earlier_run_tripped_is_cleared(tmp_path, brisk):
    robot = virtual_robot()
    for servo in robot.servos.values():
        servo["bus_watchdog"] = -1
    with connected(robot, tmp_path) as rig:
        assert rig.drive(seconds=0.3) == 0
    assert robot.ticks == 14  # Every goal was obeyed: the hand lets go in the first of the 15 ticks.


def once(condition, action):
    done = []

    def hook():
        if not done and condition():
            done.append(action())

    return hook


def test_a_few_lost_packets_are_ridden_out(tmp_path, brisk, capsys):
    robot = virtual_robot()
    with connected(robot, tmp_path) as rig:
        rig.after_write.append(once(lambda: robot.ticks == 10, lambda: robot.active.update({"drop", "corrupt"})))
        rig.after_write.append(once(lambda: robot.ticks == 14, robot.active.clear))
        assert rig.drive("--record", tmp_path / "log", seconds=1) == 0
    assert 46 <= len(rows(tmp_path / "log")) < 50
    assert re.search(r"; [1-5] reads lost", capsys.readouterr().err)


def test_a_stall_that_trips_the_watchdog_ends_the_run(tmp_path, brisk, capsys):
    robot = virtual_robot()
    with connected(robot, tmp_path) as rig:
        stall = lambda: [servo.pass_time(0.3) for servo in robot.servos.values()]  # noqa: E731
        rig.after_write.append(once(lambda: robot.ticks == 5, stall))
        assert rig.drive() == 1
    assert "bus watchdog stopped every servo" in capsys.readouterr().err
    assert not any(registers(robot, "torque_enable"))


def test_a_frozen_imu_ends_the_run(tmp_path, brisk, capsys, monkeypatch):
    robot = virtual_robot()
    with connected(robot, tmp_path) as rig:
        freeze = lambda: monkeypatch.setattr(robot._imu, "sense", lambda *_: None)  # noqa: E731
        rig.after_write.append(once(lambda: robot.ticks == 5, freeze))
        assert rig.drive() == 1
    assert "IMU keeps sending the same sample" in capsys.readouterr().err


def test_a_blocked_joint_keeps_the_policy_from_starting(tmp_path, brisk, capsys):
    robot = virtual_robot()
    with connected(robot, tmp_path) as rig:
        rig.after_write.append(lambda: robot.servos["left_ankle"].__setitem__("present_position", 2048))
        assert rig.drive() == 1
    said = capsys.readouterr().err
    assert "left_ankle (id 24) is 26 degrees from home" in said and "policy is running" not in said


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
    goals = written(rig, 116)
    assert goals[-10] != goals[-9] and all(later == goals[-9] for later in goals[-8:])
    said = capsys.readouterr().err
    assert said.count("Holding the last targets") == 1 and "stays non-finite" in said


def test_an_unforeseen_error_still_turns_the_torque_off(tmp_path, brisk, monkeypatch):
    robot = virtual_robot()
    with connected(robot, tmp_path) as rig:
        rig.after_write.append(once(lambda: robot.ticks == 3, lambda: monkeypatch.setattr(ControlLoop, "act", None)))
        with pytest.raises(TypeError):
            rig.drive()
    assert [1] * 14 in written(rig, 64) and not any(registers(robot, "torque_enable"))


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGHUP, signal.SIGQUIT, signal.SIGTSTP])
def test_a_signal_repeated_throughout_the_way_out_does_not_disturb_it(tmp_path, capsys, number):
    robot = virtual_robot()
    with connected(robot, tmp_path) as rig:
        knee = robot.servos["left_knee"]
        rig.after_write.append(lambda: knee["position_p_gain"] == 200 and signal.raise_signal(number))
        assert rig.drive() == 128 + number
    assert [1] * 14 in written(rig, 64) and not any(registers(robot, "torque_enable"))
    assert f"Ended by {number.name}." in capsys.readouterr().err


BARE = """
import sys

ALLOWED = {*sys.stdlib_module_names, "sim2real", "numpy", "onnxruntime", "dynamixel_sdk", "serial"}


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


def test_it_runs_with_only_numpy_onnxruntime_and_the_sdk_until_sigterm(tmp_path):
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


def tilt(robot):
    robot.held[3:7] = (0.8, 0, 0.6, 0)


def setting(name, value):
    return lambda robot: robot.servos["left_hip_yaw"].__setitem__(name, value)


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        ("silent", f"No answer from {FIRST}"),
        ("imu", "IMU has no estimate of its orientation after 3 s"),
        ("battery", r"battery is at 6\.\d+ V"),
        ("hot", f"{FIRST} is at 68"),
        ("overload", "hardware error: overload"),
        ("unplug", "serial port .* is gone"),
        (setting("model_number", 1190), f"{FIRST} is model 1190"),
        (setting("operating_mode", 1), f"Not in position mode: {FIRST}"),
        (setting("shutdown", 53), f"{FIRST} reports a hardware error: input voltage"),
        (setting("min_position_limit", 2100), f"home pose is beyond the servo's travel at {FIRST}"),
        (tilt, "trunk is 7. degrees from upright"),
    ],
)
def test_the_checks_refuse_before_anything_is_written(tmp_path, capsys, spoil, message):
    robot = virtual_robot(spoil) if isinstance(spoil, str) else virtual_robot()
    if callable(spoil):
        spoil(robot)
    robot.step()
    with connected(robot, tmp_path) as rig:
        assert rig.drive("--record", tmp_path / "log") == 2
    assert re.search(f"^error: .*{message}", capsys.readouterr().err.splitlines()[-1])
    assert SYNC_WRITE not in {packet.instruction for packet in Parser().feed(bytes(rig.sent))}
    assert not (tmp_path / "log").exists()


def test_it_warns_outside_the_voltage_and_servo_of_the_policy(tmp_path, brisk, capsys):
    actuator = {"joints": {"*_knee": {"params": {"actuator": "sts3215"}, "kp": 32}, "head_*": {"kp": 120.0}}}
    policy = with_training(tmp_path / "p.onnx", actuator=actuator, randomization={"vin_range": [10.0, 12.6]})
    robot = virtual_robot()
    robot.servos["left_knee"]["return_delay_time"] = 250
    with connected(robot, tmp_path) as rig:
        assert rig.drive(policy=policy, seconds=0.1) == 0
    said = capsys.readouterr().err
    assert said.count("warning: The battery is at 7.4 V, and the policy was trained at 10 to 12.6 V.") == 1
    assert "warning: The policy was trained on sts3215 servos, and these are xl330." in said
    assert "warning: return_delay_time should be 0 at left_knee (id 23)." in said
    assert registers(robot, "position_p_gain") == [200] * 6 + [120] * 3 + [200] * 5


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
    assert SYNC_WRITE not in {packet.instruction for packet in Parser().feed(bytes(rig.sent))}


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
    with connected(virtual_robot(), tmp_path) as rig, Bus(rig.port, 1_000_000, 0.001):
        assert rig.drive() == 2
    assert "Another program is using it" in capsys.readouterr().err
