"""`sim2real calibrate`, with a simulated person who moves the virtual robot as the prompts say."""

import json
import re
from dataclasses import replace
from functools import cache

import mujoco
import numpy as np
import pytest
from serial_rig import FAMILIES, STEADY, connected, person_at, shipped_map, virtual_robot, wrote_nothing
from training_cases import SMALL, untrained

import sim2real
from sim2real.cli import main
from sim2real.deploy.draft import draft_map, positive_motions
from sim2real.deploy.hardware.busmap import BusMap
from sim2real.deploy.virtual.robot import VirtualRobot
from sim2real.experiments.conditions import conditions_for
from sim2real.physics import Simulation

SQUARE = [[0, -1, 0], [0, 0, 1], [-1, 0, 0]]
ASKEW = [[0.8, 0, 0.6], [0, 1, 0], [-0.6, 0, 0.8]]


def planted(wiring):
    rng, count = np.random.default_rng(1), len(wiring.joints)
    zeros = [4090, *rng.integers(1950, 2150, count - 1).tolist()]  # The first crosses the end of its count.
    joints = zip(wiring.joints.items(), zeros, [1, *rng.choice([-1, 1], count - 1).tolist()], strict=True)
    return replace(wiring, joints={name: replace(j, zero=zero, direction=sign) for (name, j), zero, sign in joints})


def changed(wiring, **joints):
    return replace(wiring, joints=wiring.joints | {n: replace(wiring.joints[n], **keys) for n, keys in joints.items()})


def calibrate(robot, rig, monkeypatch, *arguments, policy=None):
    with person_at(robot, rig, monkeypatch):
        return main([str(word) for word in ("calibrate", policy or rig.policy, "--port", rig.port, *arguments)])


@pytest.mark.parametrize(("family", "mounting", "tolerance"), [("dynamixel", SQUARE, 0), ("feetech", ASKEW, 0.08)])
def test_planted_zeros_directions_and_mounting_are_found(tmp_path, monkeypatch, capsys, family, mounting, tolerance):
    robot = virtual_robot(wiring=(wiring := planted(shipped_map(family, imu_mounting=mounting))))
    robot.servos["left_knee"]["homing_offset"] = 7
    with connected(robot, tmp_path) as rig:
        assert calibrate(robot, rig, monkeypatch, "--bus", rig.bus, "--out", tmp_path / "out.json") == 0
    found = BusMap.load(tmp_path / "out.json")
    assert found.directions.tolist() == wiring.directions.tolist()
    assert np.abs(found.zeros - wiring.zeros).max() <= 1 and found.joints["left_knee"].eeprom["homing_offset"] == 7
    np.testing.assert_allclose(found.imu_mounting, mounting, atol=tolerance)
    assert re.findall(r"warning: (\w+) reaches the end", capsys.readouterr().out) == ["left_hip_yaw"]


def test_swapped_ids_are_pointed_out_and_nothing_is_written(tmp_path, monkeypatch, capsys):
    robot = virtual_robot(wiring=changed(shipped_map(), left_hip_yaw={"id": 10}, right_hip_yaw={"id": 20}))
    with connected(robot, tmp_path) as rig:
        assert calibrate(robot, rig, monkeypatch, "--bus", rig.bus, "--out", tmp_path / "out.json") == 2
    assert "(id 20) did not turn; the one that turned most is right_hip_yaw" in capsys.readouterr().err
    assert not (tmp_path / "out.json").exists()


MISTAKES = {
    "left_ankle": {"zero": 2048 + 170},
    "head_roll": {"direction": -1},
    "left_hip_roll": {"id": 11},
    "right_hip_roll": {"id": 21},
}
NAMED = {
    "left_ankle has a zero in the bus map that is 15 degrees",
    "head_roll was measured with the direction",
    "left_hip_roll was measured on the servo with id",
    "right_hip_roll was measured on the servo with id",
}


@pytest.mark.parametrize("family", FAMILIES)
def test_the_check_names_a_wrong_zero_a_reversed_joint_and_swapped_ids(tmp_path, monkeypatch, capsys, family):
    for mistakes, code in (({}, 0), (MISTAKES, 1)):
        robot = virtual_robot(wiring=changed(shipped_map(family), **mistakes))
        with connected(robot, tmp_path) as rig:
            assert calibrate(robot, rig, monkeypatch, "--bus", rig.bus, "--check") == code
    said = capsys.readouterr().out
    assert said.count("problem:") == 4 and all(words in said for words in NAMED)


@pytest.mark.parametrize("family", FAMILIES)
def test_drive_refuses_those_mistakes_in_a_calibrated_map_and_takes_a_trim(tmp_path, monkeypatch, capsys, family):
    robot = virtual_robot(family=family)
    with connected(robot, tmp_path) as rig:
        assert calibrate(robot, rig, monkeypatch, "--bus", rig.bus, "--out", tmp_path / "out.json") == 0
        found = BusMap.load(tmp_path / "out.json")
        rig.sent.clear()
        for names in (["left_ankle"], ["head_roll"], ["left_hip_roll", "right_hip_roll"]):
            rig.use(changed(found, **{name: MISTAKES[name] for name in names}))
            assert rig.drive() == 2 and wrote_nothing(rig)
            said = capsys.readouterr().err
            assert any(words in said for words in NAMED if words.startswith(names[0]))
        robot.pick_up()
        rig.use(changed(found, head_yaw={"zero": 2048 + 2}))
        assert rig.drive(seconds=0.1) == 0


def test_a_joint_that_reads_beyond_its_stops_is_refused(tmp_path, capsys):
    with connected(virtual_robot(wiring=changed(shipped_map(), left_hip_roll={"zero": 2048 + 512})), tmp_path) as rig:
        assert rig.drive() == 2 and wrote_nothing(rig)
    assert "left_hip_roll (id 21) reads 45 degrees, and its stops are at -22 and 22" in capsys.readouterr().err


def test_an_earlier_calibration_is_kept(tmp_path, capsys):
    (out := tmp_path / "out.json").write_text("mine")
    assert main(["calibrate", "velocity", "--port", "none", "--out", str(out)]) == 2
    assert "already exists" in capsys.readouterr().err and out.read_text() == "mine"


@cache
def quadruped():
    """An untrained policy for it, which only stands; its simulation; and its draft."""
    policy = untrained(sim2real.compose([*SMALL, "robot=quadruped"]))
    c = conditions_for(policy, STEADY)
    sim = Simulation(c.checked_robot(), c.actuator, c.randomization, 1, c.physics)
    return policy, sim, draft_map(sim.robot, c.actuator, policy)


def test_a_robot_without_a_map_is_calibrated_from_its_model_and_then_driven(tmp_path, monkeypatch, capsys):
    policy, sim, draft = quadruped()
    (path := tmp_path / "policy.onnx").write_bytes(policy.content)
    ids = np.random.default_rng(0).permutation(np.arange(40, 52)).tolist()
    wiring = replace(draft, baud_rate=115_200, imu_mounting=SQUARE)
    wiring = changed(wiring, **{name: {"id": device} for name, device in zip(draft.joints, ids, strict=True)})
    wiring = changed(wiring, rear_left_knee={"direction": -1, "zero": 1300})
    robot = VirtualRobot(sim, wiring)
    with connected(robot, tmp_path) as rig:
        imu = f"bno055:{rig.terminal.imu_port}"
        assert rig.drive("--force", policy=path) == 2 and "The bus map is a draft" in capsys.readouterr().err
        assert calibrate(robot, rig, monkeypatch, "--imu", imu, "--out", tmp_path / "out.json", policy=path) == 0
        found = rig.use(BusMap.load(tmp_path / "out.json"))
        assert (found.family, found.baud_rate, found.position_gain, found.ids) == ("feetech", 115_200, 16, ids)
        assert found.directions.tolist() == wiring.directions.tolist() and found.imu_mounting == SQUARE
        assert np.abs(found.zeros - wiring.zeros).max() <= 2
        robot.pick_up()
        assert rig.drive("--force", policy=path, seconds=0.5) == 0


def test_a_draft_is_written_without_a_robot_and_is_not_calibrated(tmp_path, capsys):
    assert main(["calibrate", "velocity", "--draft", "--imu", "bno055", "--out", str(tmp_path / "draft.json")]) == 0
    draft = json.loads((tmp_path / "draft.json").read_text())
    assert (draft["calibrated"], draft["imu"], draft["imu_id"]) == (False, "bno055", None)
    assert main(["calibrate", "velocity", "--check", "--port", "none", "--out", "x"]) == 2
    assert "--check has no use for --out" in capsys.readouterr().err


def test_the_drafts_instructions_say_how_the_limbs_move():
    said = positive_motions(quadruped()[1].robot)
    assert said["front_left_hip_roll"].endswith("swings to the robot's left")  # about +x, with the leg hanging
    assert said["front_left_hip_pitch"].endswith("swings backward") and said["rear_right_knee"].endswith("backward")
    duck = positive_motions(virtual_robot().sim.robot)
    assert duck["left_hip_yaw"].endswith("seen from above, turns clockwise")  # about -z
    assert duck["head_yaw"].endswith("seen from above, turns counterclockwise")


def test_the_shipped_instructions_match_the_models_axes():
    below, above, ahead = (0, 0, -1), (0, 0, 1), (1, 0, 0)
    parts = {"toes": ahead, "beak": ahead, "foot": below, "head": above}
    ways = {
        "forward": ahead,
        "backward": (-1, 0, 0),
        "left": (0, 1, 0),
        "right": (0, -1, 0),
        "up": above,
        "down": below,
    }
    model = virtual_robot().sim.robot.model
    data = mujoco.MjData(model)
    mujoco.mj_kinematics(model, data)
    for name, joint in shipped_map().joints.items():
        words = joint.positive.split()
        part = next(parts[word] for word in words if word in parts)
        assert np.cross(data.joint(name).xaxis, part) @ ways[words[-1]] > 0.99, name
