"""What goes wrong with servos and IMUs, before and during `sim2real drive`, on the virtual robot of each family."""

import re
import signal
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
from made_policies import with_role
from serial_rig import (
    FAMILIES,
    POLICY,
    STEADY,
    connected,
    once,
    registers,
    rows,
    shipped_map,
    virtual_robot,
    written,
    wrote_nothing,
)
from training_cases import SMALL, untrained

import sim2real
from sim2real.cli import main
from sim2real.deploy.hardware.pace import Pace
from sim2real.deploy.hardware.safety import SafetyStop
from sim2real.deploy.hardware.servos import ServoBus
from sim2real.deploy.virtual.robot import VirtualRobot
from sim2real.deploy.virtual.terminal import Terminal
from sim2real.experiments.conditions import conditions_for
from sim2real.interface.limits import Limits
from sim2real.physics import Simulation
from sim2real.runtime import Policy

FIRST = r"left_hip_yaw \(id 20\)"
each_family = pytest.mark.parametrize("family", FAMILIES)


@pytest.fixture(autouse=True)
def brisk(monkeypatch):
    """Spend fewer ticks on reaching the home pose."""
    monkeypatch.setattr("sim2real.deploy.hardware.drive.EASE_TIME", 0.3)
    monkeypatch.setattr("sim2real.deploy.hardware.drive.SETTLE_TIME", 0.3)


def trained_with(path, **changes):
    training = Policy.load(POLICY).training
    changed = {group: training[group] | values for group, values in changes.items()}
    path.write_bytes(with_role("walk", task=POLICY, training=changed))
    return path


def test_the_policy_walks_through_a_feetech_bus_and_a_separate_imu(tmp_path, capsys):
    robot, speeds, caps = virtual_robot(family="feetech"), {}, []
    with connected(robot, tmp_path) as rig:
        rig.after_write.append(once(lambda: robot.ticks, lambda: caps.extend(registers(robot, "goal_pwm"))))
        rig.after_write.append(lambda: speeds.update({robot.ticks: robot.sim.sensors.true_twist.numpy()[0].copy()}))
        assert rig.drive(twist=(0.2, 0, 0), seconds=5) == 0
    assert np.mean([speeds[tick] for tick in range(100, 249)], axis=0) == pytest.approx([0.2, 0, 0], abs=0.06)
    assert not any(registers(robot, "torque_enable")) and "warning" not in capsys.readouterr().err
    assert {servo.kept["position_p_gain"] for servo in robot.servos.values()} == {32} and set(caps) == {1000}


@each_family
@pytest.mark.parametrize(
    ("fault", "message"),
    [
        ("drop", r"10 of the last \d+ reads failed.* was missing"),
        ("corrupt", r"10 of the last \d+ reads failed.* was corrupt"),
        ("overload", f"{FIRST} reports a hardware error: overload"),
        ("stall", f"{FIRST} is stalled: it has pushed at 100% of full PWM for 1 s"),
        ("hot", f"{FIRST} is at 68 degrees C"),
        ("brownout", f"torque went off by itself at {FIRST}"),
        ("battery", r"battery is at 6\.\d+ V, under the limit of 6.6 V"),
        ("imu", r"the IMU( \(id 200\))? was without an estimate"),
        ("push", "The robot fell"),
    ],
)
def test_a_fault_ends_with_the_torque_off_and_its_cause(tmp_path, capsys, family, fault, message):
    robot = virtual_robot(f"{fault}@0.2", family=family)
    with connected(robot, tmp_path) as rig:
        assert rig.drive() == 1
    assert not any(registers(robot, "torque_enable"))
    assert re.search(f"^stopped: .*{message}", capsys.readouterr().err.splitlines()[-1])
    assert robot.ticks < {"battery": 100, "stall": 65}.get(fault, 50)
    assert fault == "overload" or not robot.servos["left_hip_yaw"]["hardware_error_status"] & 0x24


@each_family
def test_a_joint_that_is_driven_into_its_stop_ends_the_run_before_the_servo_does(tmp_path, family):
    robot = virtual_robot(family=family)
    with connected(robot, tmp_path) as rig, ServoBus.open(rig.port, rig.map) as servos:
        targets, pace = servos.engage(200), Pace(0.02)
        targets[rig.map.ids.index(33)] = 2.2
        with pytest.raises(SafetyStop, match=r"head_roll \(id 33\) is stalled"):
            while pace.elapsed < 1.9:
                servos.read(), servos.write_targets(targets), pace.wait()
    assert not any(registers(robot, "torque_enable")) and not robot.servos["head_roll"]["hardware_error_status"] & 0x20


@each_family
def test_a_silent_servo_is_named_and_the_others_go_limp(tmp_path, capsys, family):
    robot = virtual_robot("silent@0.2", family=family)
    with connected(robot, tmp_path) as rig:
        assert rig.drive() == 1
    assert registers(robot, "torque_enable") == [1] + [0] * 13
    assert family == "feetech" or registers(robot, "bus_watchdog")[0] in (10, -1)
    said = capsys.readouterr().err
    assert re.search(f"torque may still be on at {FIRST}\\.", said) and re.search(f"{FIRST} was missing", said)


@pytest.mark.parametrize(("family", "fate"), [("dynamixel", "stopped by its watchdog"), ("feetech", "no watchdog")])
def test_after_an_unplugged_port_it_says_what_the_servos_do(tmp_path, capsys, family, fate):
    robot = virtual_robot("unplug@0.2", family=family)
    with connected(robot, tmp_path) as rig:
        assert rig.drive("--record", tmp_path / "log") == 1
    said = capsys.readouterr().err
    assert f"stopped: The serial port {rig.port} is gone" in said and fate in said and "Switch the power off" in said
    assert "The torque is off" not in said and len(rows(tmp_path / "log")) >= 9
    for _ in range(11):
        robot.step()
    assert [servo.obeys for servo in robot.servos.values()] == [family == "feetech"] * 14


HOLDING = """
import os, signal, sys, time
from pathlib import Path
from sim2real.deploy.hardware import guard
from sim2real.deploy.hardware.busmap import BusMap
from sim2real.deploy.hardware.servos import ServoBus

guard.PATIENCE -= 2 * 4 * 10  # The map's long timeout is only for a busy machine.
guard.PATIENCE += 1.5
with ServoBus.open(sys.argv[1], BusMap.load(Path("bus.json"))) as servos:
    targets = servos.engage(32)
    if "after_a_beat" in sys.argv:
        write = servos.bus.write

        def late(*packet):
            servos.bus.write = write
            os.kill(os.getpid(), signal.SIGSTOP)
            write(*packet)

        servos.bus.write = late
    while True:
        servos.read(), servos.write_targets(targets), time.sleep(0.02)
"""


@pytest.mark.parametrize(
    ("family", "number"),
    [("dynamixel", signal.SIGKILL), ("feetech", signal.SIGKILL), ("feetech", signal.SIGSTOP), ("feetech", None)],
)
def test_the_guard_turns_the_torque_off_when_the_program_is_killed_or_hangs(tmp_path, family, number):
    """With no signal, it hangs at the worst moment: after a beat, and before the goal that turns the torque on."""
    robot = virtual_robot(family=family)
    shipped_map(family, timeout=10).save(tmp_path / "bus.json")
    with Terminal(robot) as end:
        line = [sys.executable, "-c", HOLDING, end.port, "anywhere" if number else "after_a_beat"]
        client = subprocess.Popen(line, cwd=tmp_path, stderr=subprocess.PIPE)
        try:
            while not (all(registers(robot, "torque_enable")) and all(registers(robot, "goal_pwm"))):
                assert end.poll(60)
            if number:
                for _ in range(10):
                    assert end.poll(60)
                client.send_signal(number)
            while any(registers(robot, "torque_enable")):
                assert end.poll(60)
            client.send_signal(signal.SIGCONT)
            while client.poll() is None:
                end.poll(0.05)
                assert not any(map(min, registers(robot, "torque_enable"), registers(robot, "goal_pwm")))
        finally:
            client.kill()
            said = client.communicate()[1]
    assert not any(registers(robot, "torque_enable"))
    assert number == signal.SIGKILL or b"The guard turned the torque off" in said


def test_a_watchdog_that_an_earlier_run_tripped_is_cleared(tmp_path):
    robot, obeying = virtual_robot(), []
    for servo in robot.servos.values():
        servo["bus_watchdog"] = -1
    with connected(robot, tmp_path) as rig:
        rig.after_write.append(once(lambda: robot.ticks == 5, lambda: obeying.extend(registers(robot, "bus_watchdog"))))
        assert rig.drive(seconds=0.3) == 0
    assert obeying == [10] * 14


@each_family
def test_a_few_lost_packets_are_ridden_out(tmp_path, capsys, family):
    robot = virtual_robot(family=family)
    with connected(robot, tmp_path) as rig:
        rig.after_write.append(once(lambda: robot.ticks == 10, lambda: robot.active.update({"drop", "corrupt"})))
        rig.after_write.append(once(lambda: robot.ticks == 14, robot.active.clear))
        assert rig.drive(seconds=1) == 0
    assert re.search(r"; [1-5] reads lost", capsys.readouterr().err)


def test_a_stalled_computer_that_trips_the_watchdog_ends_the_run(tmp_path, capsys):
    robot = virtual_robot()
    with connected(robot, tmp_path) as rig:
        stall = lambda: [servo.pass_time(0.3) for servo in robot.servos.values()]  # noqa: E731
        rig.after_write.append(once(lambda: robot.ticks == 5, stall))
        assert rig.drive() == 1
    assert "bus watchdog stopped every servo" in capsys.readouterr().err
    assert not any(registers(robot, "torque_enable"))


@each_family
def test_a_frozen_imu_ends_the_run(tmp_path, capsys, monkeypatch, family):
    robot = virtual_robot(family=family)
    with connected(robot, tmp_path) as rig:
        freeze = lambda: monkeypatch.setattr(robot._imu, "sense", lambda *_: None)  # noqa: E731
        rig.after_write.append(once(lambda: robot.ticks == 5, freeze))
        assert rig.drive() == 1
    assert "IMU keeps sending the same sample" in capsys.readouterr().err


@each_family
def test_a_blocked_joint_keeps_the_policy_from_starting(tmp_path, capsys, family):
    robot = virtual_robot(family=family)
    with connected(robot, tmp_path) as rig:
        rig.after_write.append(lambda: robot.servos["left_ankle"].__setitem__("present_position", 2048))
        assert rig.drive() == 1
    said = capsys.readouterr().err
    assert "left_ankle (id 24) is 26 degrees from home" in said and "policy is running" not in said


@each_family
@pytest.mark.parametrize("mistake", [{"direction": -1, "zero": 2048 - 800}, {"zero": 2048 - 800}])
def test_a_joint_that_meets_its_stop_on_the_way_home_is_pushed_gently_and_named(tmp_path, capsys, family, mistake):
    """The hip's servo is mounted otherwise than the map says, which the floor does not show at a yaw joint."""
    wiring = shipped_map(family)
    wrong = wiring.joints | {"left_hip_yaw": replace(wiring.joints["left_hip_yaw"], **mistake)}
    robot, caps = virtual_robot(wiring=replace(wiring, joints=wrong)), []
    policy = tmp_path / "wide.onnx"
    with connected(robot, tmp_path) as rig:
        ranges = dict.fromkeys(wiring.joints, (-2.0, 2.0))  # so that the reading alone does not give it away
        policy.write_bytes(with_role("walk", training=Policy.load(rig.policy).training, limits=Limits(ranges)))
        hip = robot.servos["left_hip_yaw"]
        rig.after_write.append(lambda: caps.append(hip.max_duty * hip["torque_enable"]))
        assert rig.drive(policy=policy) == 1
    said = capsys.readouterr().err
    assert re.search(r"left_hip_yaw \(id 20\) is \d+ degrees from home", said) and "policy is running" not in said
    assert max(caps) == pytest.approx(0.5, abs=0.001)


def test_a_position_that_jumps_when_the_torque_goes_on_never_gets_any_pwm(tmp_path, capsys):
    shipped = shipped_map()
    wiring = replace(shipped, joints=shipped.joints | {"left_knee": replace(shipped.joints["left_knee"], zero=3800)})
    robot, powered = virtual_robot(wiring=wiring), []
    with connected(robot, tmp_path) as rig:
        rig.use(wiring)
        knee = robot.servos["left_knee"]
        rig.after_write.append(lambda: powered.append(knee["torque_enable"] * knee["goal_pwm"]))
        assert rig.drive() == 1
    assert "left_knee (id 23) jumped by a turn" in capsys.readouterr().err and not any(powered)
    assert not any(registers(robot, "torque_enable")) and knee["goal_pwm"] == 885


def tilt(robot):
    robot.held[3:7] = (0.8, 0, 0.6, 0)


def setting(name, value):
    return lambda robot: robot.servos["left_hip_yaw"].__setitem__(name, value)


REFUSALS = [
    ("silent", f"No answer from {FIRST}"),
    ("imu", "IMU has no estimate of its orientation after 3 s"),
    ("battery", r"battery is at 6\.\d+ V"),
    ("hot", f"{FIRST} is at 68"),
    ("overload", "hardware error: overload"),
    ("unplug", "serial port .* is gone"),
    (setting("id", 21), f"No answer from {FIRST}"),
    (setting("model_number", 1190), f"{FIRST} is model 1190"),
    (setting("operating_mode", 1), f"Not in position mode: {FIRST}"),
    (setting("temperature_limit", 30), f"{FIRST} is at 25 degrees C, and the limit is 25"),
    (setting("pwm_limit", 500), f"trained with a pwm_limit of (885|1000), which is not set at {FIRST}"),
    (setting("min_position_limit", 2100), f"home pose is beyond the servo's travel at {FIRST}"),
    (tilt, "trunk is 7. degrees from upright"),
]


@pytest.mark.parametrize(
    ("family", "spoil", "message"),
    [
        *((family, *refusal) for family in FAMILIES for refusal in REFUSALS),
        ("dynamixel", setting("shutdown", 53), f"shutdown should be 52 at {FIRST}. Set it with the DYNAMIXEL Wizard"),
        ("dynamixel", setting("return_delay_time", 250), f"return_delay_time should be 0 at {FIRST}"),
        ("dynamixel", setting("current_limit", 500), f"a current_limit of 1750, which is not set at {FIRST}"),
        ("dynamixel", setting("drive_mode", 1), f"for a drive_mode of 0 at {FIRST}.* Run `sim2real calibrate`"),
        ("feetech", setting("shutdown", 8), f"protection against overheating or overload is off at {FIRST}"),
    ],
)
def test_the_checks_refuse_before_anything_is_written(tmp_path, capsys, family, spoil, message):
    robot = virtual_robot(*[spoil] * isinstance(spoil, str), family=family)
    if callable(spoil):
        spoil(robot)
    robot.step()
    with connected(robot, tmp_path) as rig:
        assert rig.drive("--record", tmp_path / "log") == 2
    assert re.search(f"^error: .*{message}", capsys.readouterr().err.splitlines()[-1])
    assert wrote_nothing(rig) and not (tmp_path / "log").exists()


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        (
            {"randomization": {"vin_range": [10.0, 12.6]}},
            "battery is at 7.4 V, and the policy was trained at 10 to 12.6",
        ),
        (
            {"actuator": {"joints": {"*_knee": {"params": {"actuator": "sts3215"}}}}},
            "trained on the sts3215, and the robot has the XL330-M288 at left_knee (id 23), right_knee (id 13).",
        ),
        (
            {"actuator": {"joints": {"left_knee": {"max_supply_current": 1.0}}}},
            "a current_limit of 1000, which is not set at left_knee (id 23).",
        ),
    ],
)
def test_a_policy_for_other_servos_or_another_battery_is_refused(tmp_path, capsys, changes, message):
    with connected(virtual_robot(), tmp_path) as rig:
        assert rig.drive(policy=trained_with(tmp_path / "p.onnx", **changes)) == 2
    assert message in capsys.readouterr().err and wrote_nothing(rig)


def test_each_joint_gets_its_trained_gain_on_servos_that_the_daemon_has_set_up(tmp_path):
    joints = {"head_*": {"kp": 120.0}, "*_knee": {"max_supply_current": 1.0}}
    robot, gains = virtual_robot(), []
    for servo in robot.servos.values():
        servo["current_limit"] = 1000
    with connected(robot, tmp_path) as rig:
        rig.after_write.append(
            once(lambda: robot.ticks == 2, lambda: gains.extend(registers(robot, "position_p_gain")))
        )
        assert rig.drive(policy=trained_with(tmp_path / "p.onnx", actuator={"joints": joints}), seconds=0.1) == 0
    assert gains == [200] * 6 + [120] * 3 + [200] * 5


def drive_with(rig, *arguments):
    return main(["drive", POLICY, "--port", rig.port, "--twist", "0", "0", "0", "--seconds", "0.5", *arguments])


def test_only_a_microduck_gets_the_microducks_zeros(tmp_path, capsys):
    robot = virtual_robot()
    with connected(robot, tmp_path) as rig:
        assert drive_with(rig) == 0
        rig.sent.clear()
        for servo in robot.servos.values():
            servo["homing_offset"] = 0
        assert drive_with(rig) == 2 and wrote_nothing(rig)
    said = capsys.readouterr().err
    assert "homing_offset of -512 at left_knee (id 23), right_knee (id 13)" in said and "sim2real calibrate" in said


def test_the_beta_board_is_pointed_to_its_map_and_runs_with_it(tmp_path, capsys):
    with connected(virtual_robot(wiring=shipped_map(imu_mounting=np.eye(3).tolist())), tmp_path) as rig:
        assert drive_with(rig) == 2 and "--bus microduck_beta" in capsys.readouterr().err
        assert drive_with(rig, "--bus", "microduck_beta") == 0


def test_joints_that_the_policy_holds_are_moved_to_their_places_and_kept_there(tmp_path, monkeypatch):
    monkeypatch.setattr("sim2real.deploy.hardware.drive.SETTLE_TIME", 0.6)
    config = sim2real.compose([*SMALL, "robot.held=[neck_pitch,head_*]"])
    (path := tmp_path / "p.onnx").write_bytes(untrained(config).content)
    c = conditions_for(Policy.load(path), STEADY)
    sim = Simulation(c.checked_robot(), c.actuator, c.randomization, 1, c.physics)
    robot, seen = VirtualRobot(sim, shipped_map()), []
    with connected(robot, tmp_path) as rig:
        neck = robot.servos["neck_pitch"]
        rig.after_write.append(once(lambda: robot.ticks == 3, lambda: seen.append(neck["present_position"])))
        rig.after_write.append(once(lambda: robot.ticks == 5, lambda: signal.raise_signal(signal.SIGQUIT)))
        assert rig.drive("--force", policy=path) == 131
    goals = np.array(written(rig, "goal_position"))[:, 10] - 2048  # The ten that it drives come first.
    home = 0.3491 * 4096 / (2 * np.pi)
    assert abs(goals[0]) < 5 and np.abs(np.diff(goals)).max() <= 14 and goals[-1] == round(home)
    assert seen[0] - 2048 == pytest.approx(home, abs=80) and not any(registers(robot, "torque_enable"))
