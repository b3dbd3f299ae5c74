"""Mistakes in the robot itself, which no map and no stored setting shows, against the floor that it stands on."""

import itertools
from dataclasses import replace

import numpy as np
import pytest
from serial_rig import FAMILIES, connected, shipped_map, virtual_robot, wrote_nothing

import sim2real
from sim2real.deploy.hardware.stance import check_stance
from sim2real.deploy.virtual.robot import half_crouch
from sim2real.errors import InputError
from sim2real.interface import Readings
from sim2real.robot import Robot
from sim2real.runtime.bodies import shipped_bodies

BODY = shipped_bodies()["microduck"].body
JOINTS, STANCE = list(BODY.hinges), half_crouch(Robot(sim2real.compose([]).robot))
PITCHING = [f"{side}_{joint}" for side in ("left", "right") for joint in ("hip_pitch", "knee", "ankle")]
TOOTH = 2 * np.pi / 25


def refused(angles, gravity_b=(0, 0, -1)):
    values = (0, 0, 0), gravity_b, [angles[name] for name in JOINTS], np.zeros(len(JOINTS)), [7.4]
    try:
        check_stance(BODY, JOINTS, Readings(*(np.array([value], np.float32) for value in values)))
    except InputError:
        return True
    return False


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize(
    "mistake",
    [
        {"left_ankle": {"zero": 2048 + 164}},
        {"right_knee": {"direction": -1}},
        {"left_hip_pitch": {"id": 24}, "left_ankle": {"id": 22}},
    ],
)
def test_a_miswired_leg_is_refused_before_the_torque_goes_on(tmp_path, capsys, family, mistake):
    joints = (wiring := shipped_map(family)).joints
    wiring = replace(wiring, joints=joints | {name: replace(joints[name], **keys) for name, keys in mistake.items()})
    with connected(virtual_robot(wiring=wiring, stance=STANCE), tmp_path) as rig:
        assert rig.drive() == 2 and wrote_nothing(rig)
    said = capsys.readouterr().err
    assert "By the joints and the IMU" in said and all(name in said for name in mistake)


def test_a_sound_robot_starts_from_a_crouch_and_again_from_where_a_run_left_it(tmp_path):
    with connected(robot := virtual_robot(stance=STANCE), tmp_path) as rig:
        assert rig.drive(seconds=0.1) == 0
        for _ in range(75):
            robot.step()
        sensors = robot.sim.sensors
        angles = dict(zip(robot.sim.robot.joints, sensors.joint_pos.numpy()[0], strict=True))
    assert angles["left_knee"] > 1.2 and not refused(angles, sensors.gravity_b.numpy()[0])


def test_every_such_mistake_in_a_joint_that_tilts_a_sole_shows():
    assert not refused(STANCE)
    for name in [*PITCHING, "left_hip_roll", "right_hip_roll"]:
        for wrong in (STANCE[name] + TOOTH, STANCE[name] - TOOTH, -STANCE[name]):
            assert refused(STANCE | {name: wrong}), name
    for one, other in itertools.combinations(PITCHING, 2):
        assert refused(STANCE | {one: STANCE[other], other: STANCE[one]}), (one, other)


def test_a_leaning_trunk_and_small_errors_pass():
    rng = np.random.default_rng(0)
    for lean in rng.uniform(-0.3, 0.3, 200):
        angles = {name: angle + np.radians(rng.uniform(-2, 2)) for name, angle in STANCE.items()}
        angles["left_ankle"] -= lean
        angles["right_ankle"] += lean
        assert not refused(angles, (np.sin(lean), 0, -np.cos(lean)))
