"""`sim2real doctor` against the virtual robot of each family."""

import re
from pathlib import Path

import pytest
from serial_rig import FAMILIES, POLICY, connected, shipped_map, virtual_robot, wrote_nothing

from sim2real.cli import main
from sim2real.deploy.hardware import doctor, pace

each_family = pytest.mark.parametrize("family", FAMILIES)


def examine(rig, capsys, mapped=True):
    """The exit code, all that it printed, and the problems in that."""
    code = main(["doctor", "--port", rig.port, *[str(rig.policy), "--bus", str(rig.bus)] * mapped])
    assert wrote_nothing(rig)
    said = capsys.readouterr().out
    return code, said, re.findall("^problem: (.*)", said, re.M)


@each_family
def test_a_sound_robot_is_listed_and_passes(tmp_path, capsys, family):
    with connected(virtual_robot(family=family), tmp_path) as rig:
        code, said, problems = examine(rig, capsys)
    assert (code, problems) == (0, []) and "Nothing is wrong." in said and "A tick's readings take" in said
    assert re.search(r"left_knee +id  23  (XL330-M288|STS3215) +7\.4 V +25 C +position 20\d\d", said)
    assert re.search(r"IMU says that the trunk is \d degrees", said)


@each_family
def test_with_only_a_port_it_finds_the_family_the_baud_rate_and_the_ids(tmp_path, capsys, family):
    with connected(virtual_robot(wiring=shipped_map(family, baud_rate=115_200)), tmp_path) as rig:
        code, said, problems = examine(rig, capsys, mapped=False)
    assert f"{family.title()} at 115200 baud: ids 10, 11, 12, 13, 14, 20, 21, 22, 23, 24, 30, 31, 32, 33" in said
    assert (code, problems) == (0, []) and "sim2real calibrate" in said


@each_family
@pytest.mark.parametrize(
    ("fault", "expected"),
    [
        ("twin", ["id 14 are garbled, as when two servos have that id", r"No answer from left_hip_yaw \(id 20\)"]),
        ("battery", [r"battery is at 6\.\d+ V, under the limit of 6.6 V", "policy was trained at 6.5 to 8.2 V"]),
        ("hot", ["is at 68 degrees C"]),
        ("imu", ["IMU has no estimate"]),
    ],
)
def test_it_names_a_fault(tmp_path, capsys, family, fault, expected):
    robot = virtual_robot(fault, family=family)
    robot.step()
    with connected(robot, tmp_path) as rig:
        code, _, problems = examine(rig, capsys)
    assert code == 1 and all(re.search(*pair) for pair in zip(expected, problems, strict=True))


def test_it_names_every_wrong_setting_at_once(tmp_path, capsys):
    robot = virtual_robot()
    robot.servos["left_knee"]["return_delay_time"], robot.servos["head_yaw"]["pwm_limit"] = 250, 400
    with connected(robot, tmp_path) as rig:
        _, _, (delay, limit) = examine(rig, capsys)
    assert "return_delay_time should be 0 at left_knee" in delay and "pwm_limit of 885" in limit


def test_it_names_servos_at_another_baud_rate_and_of_another_family(tmp_path, capsys):
    with connected(virtual_robot(wiring=shipped_map(baud_rate=57_600)), tmp_path) as rig:
        assert "are at 57600 baud, not 1000000" in examine(rig, capsys)[2][0]
    with connected(virtual_robot(family="feetech"), tmp_path) as rig:
        assert main(["doctor", POLICY, "--port", rig.port]) == 1
    said = capsys.readouterr().out
    assert "are Feetech's, not Dynamixel's" in said and "trained on the xl330, and no servo here is one" in said


def test_it_names_the_latency_timer_and_a_slow_round_trip(tmp_path, capsys, monkeypatch):
    monkeypatch.setattr(doctor, "USB_SERIAL", tmp_path)
    with connected(virtual_robot(), tmp_path) as rig:
        (timer := tmp_path / Path(rig.port).name / "latency_timer").parent.mkdir()
        timer.write_text("16\n")
        rig.after_write.append(lambda: pace.time.sleep(0.016))
        _, _, (latency, trip) = examine(rig, capsys)
    assert latency.endswith(f"up to 16 ms. Run: echo 1 | sudo tee {timer}") and "take 16.0 ms of a tick's 20" in trip


def test_an_empty_bus_and_a_missing_port(tmp_path, capsys):
    robot = virtual_robot()
    robot.answer = lambda _: b""
    with connected(robot, tmp_path) as rig:
        code, _, (problem,) = examine(rig, capsys, mapped=False)
    assert code == 1 and "No servo answers" in problem
    assert main(["doctor", "--port", str(tmp_path / "none")]) == 2 and "Cannot open" in capsys.readouterr().err
