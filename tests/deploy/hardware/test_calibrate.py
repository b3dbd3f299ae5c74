import re
from dataclasses import replace

import mujoco
import numpy as np
import pytest
from serial_rig import POLICY, connected, registers, shipped_map, virtual_robot

from sim2real.cli import main
from sim2real.deploy.hardware.busmap import BusMap

SQUARE = [[0, -1, 0], [0, 0, 1], [-1, 0, 0]]
ASKEW = [[0.8, 0, 0.6], [0, 1, 0], [-0.6, 0, 0.8]]


def planted(mounting):
    rng, shipped = np.random.default_rng(1), shipped_map(imu_mounting=mounting)
    zeros = [4090, *rng.integers(1100, 3000, 13).tolist()]  # The first crosses the end of its count when it is turned.
    joints = zip(shipped.joints.items(), zeros, [1, *rng.choice([-1, 1], 13).tolist()], strict=True)
    return replace(shipped, joints={name: replace(j, zero=zero, direction=sign) for (name, j), zero, sign in joints})


def calibrate(wiring, folder, monkeypatch, mistake=lambda name: name):
    """A person who does as asked, and leans the robot a few degrees to one side as well."""
    robot = virtual_robot(wiring=wiring)
    sim, pose = robot.sim, robot.held.copy()

    def person(prompt):
        pose[sim.robot.qpos_index], pose[3:7] = 0, (1, 0, 0, 0)
        if "Lean" in prompt:
            mujoco.mju_axisAngle2Quat(pose[3:7], np.array([0.06, 0.998, 0]), 0.7)
        if turn := re.match(r"Turn (\w+)", prompt):
            pose[sim.robot.qpos_index[sim.robot.joints.index(mistake(turn[1]))]] = 0.3
        robot.held[:] = pose
        hold()
        robot.step()

    def hold():
        sim.arrays.qpos.write(slice(None), pose)
        sim.arrays.qvel.write(slice(None), 0.0)

    monkeypatch.setattr("builtins.input", person)
    with connected(robot, folder) as rig:
        rig.after_write.append(hold)
        rig.after_write.append(lambda: any(registers(robot, "torque_enable")) and pytest.fail("The torque went on."))
        return main(["calibrate", POLICY, "--port", rig.port, "--bus", str(rig.bus), "--out", str(folder / "out.json")])


@pytest.mark.parametrize(("mounting", "tolerance"), [(SQUARE, 0), (ASKEW, 0.08)])
def test_planted_zeros_directions_and_mounting_are_recovered(tmp_path, monkeypatch, capsys, mounting, tolerance):
    wiring = planted(mounting)
    assert calibrate(wiring, tmp_path, monkeypatch) == 0
    found = BusMap.load(tmp_path / "out.json")
    assert found.directions.tolist() == wiring.directions.tolist()
    assert np.abs(found.zeros - wiring.zeros).max() <= 1
    np.testing.assert_allclose(found.imu_mounting, mounting, atol=tolerance)
    assert re.findall(r"warning: (\w+) has under 90 degrees", capsys.readouterr().out) == ["left_hip_yaw"]


def test_swapped_ids_are_pointed_out_and_nothing_is_written(tmp_path, monkeypatch, capsys):
    assert calibrate(shipped_map(), tmp_path, monkeypatch, lambda name: name.replace("left", "right")) == 2
    assert "(id 20) did not turn; the one that turned most is right_hip_yaw" in capsys.readouterr().err
    assert not (tmp_path / "out.json").exists()


def test_an_earlier_calibration_is_kept(tmp_path, monkeypatch, capsys):
    (tmp_path / "out.json").write_text("mine")
    assert calibrate(shipped_map(), tmp_path, monkeypatch) == 2
    assert "already exists" in capsys.readouterr().err and (tmp_path / "out.json").read_text() == "mine"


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
