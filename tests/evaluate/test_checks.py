"""`sim2real check` passes sound robots, and names each planted fault."""

import json
import re

import mujoco
import numpy as np
import pytest
from robot_files import MICRODUCK, QUADRUPED, cad_export, edited, load

from sim2real.actuators import BacklashEncoderBamActuator
from sim2real.cli import main
from sim2real.evaluate.strength import stall_efforts
from sim2real.robot.statics import holding_efforts

WIDE_SOLES = ("0.021667 0.015842", "0.021667 0.045")


@pytest.fixture(autouse=True)
def without_mujoco_warp(request, monkeypatch):
    """It takes seconds to look at a model, and only the first test is about that."""
    if "shipped" not in request.node.name:
        monkeypatch.setattr("sim2real.evaluate.checks.ENGINES", ("aba", "mujoco"))


def check(capsys, *arguments):
    code = main(["check", *map(str, arguments), "--json"])
    report = json.loads(capsys.readouterr().out)
    assert code == (0 if report["passed"] else 1)
    return report


def complaints(report):
    return [f"{f['level']} {f['check']}: {f['message']}" for f in report["findings"] if f["level"] != "ok"]


@pytest.mark.parametrize("arguments", [[MICRODUCK], ["experiment=quadruped"]])
def test_the_shipped_robots_pass_without_a_warning(capsys, arguments):
    report = check(capsys, *arguments)
    assert complaints(report) == []
    assert report["engines"] == {"aba": True, "mujoco": True, "mujoco_warp": True}


def test_a_cad_export_passes_and_its_report_can_be_given_back_as_settings(capsys, tmp_path):
    scene = cad_export(tmp_path / "mes modèles", (0.3, -0.5, 0.7, 0.4), heading=1.0, play="{}_backlash")
    report = check(capsys, scene)
    assert complaints(report) == []
    assert report["robot"]["mass_kg"] == pytest.approx(0.7372432, abs=1e-6)
    assert report["robot"]["imu_axes"] == ["+z", "+y", "-x"]
    again = load(scene, **{key: report["robot"][key] for key in ("joints", "home", "feet", "imu", "mirror")})
    assert again.mirror == load(scene).mirror
    np.testing.assert_allclose(again.home_qpos, load(scene).home_qpos, atol=1e-5)


@pytest.mark.parametrize(
    ("body", "euler", "joint"),
    [
        ("left_shin", "0 0.2 0", "left_knee"),
        ("right_hip_roll_link", "0.2 0 0", "right_hip_roll"),
        ("left_foot", "0 -0.2 0", "left_ankle"),
        ("head_yaw_link", "0 0 0.2", "head_yaw"),
    ],
)
def test_a_shifted_zero_is_named_with_its_angle_and_no_other_joint_is_blamed(capsys, tmp_path, body, euler, joint):
    report = check(capsys, edited(tmp_path, (f'<body name="{body}"', f'<body name="{body}" euler="{euler}"')))
    (shifted,) = (line for line in complaints(report) if "zero" in line)
    assert re.match(f"warning left-right: .*'{joint}'.* 11.5 degrees", shifted)


def test_a_tilted_axis_is_named_once_and_no_zero_below_it_is_blamed(capsys, tmp_path):
    edit = ('<body name="left_shin"', '<body name="left_shin" euler="0.2 0 0.3"')
    found = [line for line in complaints(check(capsys, edited(tmp_path, edit))) if "axes" in line or "zero" in line]
    assert found == ["warning left-right: The axes of 'left_knee' and 'right_knee' are not mirror images."]


@pytest.mark.parametrize(
    ("edit", "complaint"),
    [
        (('name="left_knee"', 'name="left_knee" ref="0.3"'), "warning left-right: .*left_knee.*17.2 degrees"),
        (("-0.4363323 0.5235988", "-0.2363323 0.7235988"), "warning left-right: .*left_hip_yaw.*11.5 degrees apart"),
        (('mass="0.0300246"', 'mass="0.02"'), "warning left-right: .*left_ankle.*20.0 and 30.0 g"),
        (
            WIDE_SOLES,
            "warning overlap: .*'left_foot' and 'right_foot' overlap by .* mm",
        ),
        (('mass="0.199224"', 'mass="199.224"'), "problem mass: .*kilograms"),
        (("1.72925e-05 1.63707e-05 3.12694e-06", "0.0172925 0.0163707 0.00312694"), "problem inertias: Body 'neck'"),
        (("1.72925e-05 1.63707e-05 3.12694e-06", "1e-9 1e-9 1e-9"), "warning inertias: Body 'neck'"),
        (('pos="0 -0.0141665 0.025"', 'pos="0 -14.1665 25"'), "problem inertias: The centre of mass of body 'neck'"),
        (('angle="radian"', 'angle="degree"'), "problem limits: 'left_knee' .*radian"),
        (("-1.570796 1.047198", "-10 10"), "warning limits: No limits on neck_pitch"),
        (("-1.570796 1.047198", "-1e16 1e16"), "warning limits: No limits on neck_pitch"),
        (("-1.570796 1.047198", "-90 90"), "problem limits: 'neck_pitch' .*degrees"),
        (("-1.570796 1.047198", "-90 60"), "problem limits: 'neck_pitch' .*degrees"),
        (("-1.570796 1.047198", "-1.570796 0.2"), "problem limits: 'neck_pitch' .*outside its limits"),
        ((' range="-2.96706 2.96706"', ""), "warning limits: No limits on head_yaw"),
        (('mass="0.188766"', 'mass="6"'), "problem servos: Which servos .* too heavy for the default XL330s"),
        (("<asset>", '<option gravity="0 0 0"/><asset>'), "problem physics: Gravity is 0 0 0"),
        (("<asset>", '<option gravity="0 -9.81 0"/><asset>'), "problem physics: Gravity is 0 -9.81 0"),
        (("<asset>", '<option><flag contact="disable"/></option><asset>'), "problem physics: .*contact="),
        (("<contact>", '<actuator><motor joint="left_knee"/></actuator><contact>'), "problem stance: .*right_foot"),
        (("<asset>", '<option density="1000"/><asset>'), "problem physics: .*density"),
        (('<body name="trunk"', '<body name="trunk" gravcomp="1"'), "problem physics: gravcomp .*trunk"),
        (("<contact>", '<equality><weld body1="trunk"/></equality><contact>'), "problem physics: .*ties 'trunk'"),
        (('priority="1"', 'priority="1" condim="1"'), "problem physics: The sole, geom 'left_sole'"),
        (('pos="-0.0226332 ', 'pos="-0.1 '), "warning servos: .*outside the soles"),
        (
            ("<site size", '<geom contype="0" conaffinity="0"/><site size'),
            "problem stance: It has no feet: no part can touch",
        ),
        (
            ("<contact>", '<tendon><fixed><joint joint="head_yaw" coef="1"/></fixed></tendon><contact>'),
            "warning engines: .*aba cannot",
        ),
    ],
)
def test_a_planted_fault_is_named(capsys, tmp_path, edit, complaint):
    found = complaints(check(capsys, edited(tmp_path, edit)))
    assert any(re.match(complaint, line) for line in found), found


def test_the_text_report_and_a_file_that_cannot_load(capsys, tmp_path):
    assert main(["check", str(edited(tmp_path, ("-1.570796 1.047198", "-90 60")))]) == 1
    assert re.search(r"xl330/m6.*left_knee +-0.005 +-right_knee.*PROBLEM +limits.*FAIL", capsys.readouterr().out, re.S)
    assert main(["check", str(edited(tmp_path, ("</mujoco>", "")))]) == 2
    assert "cannot load" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("edit", "overrides", "cause"),
    [
        (("<asset>", '<option gravity="0 0 0"/><asset>'), [], "Gravity is 0 0 0"),
        (("<site size", '<geom contype="0" conaffinity="0"/><site size'), [], "no feet"),
        (('mass="0.199224"', 'mass="6"'), ["actuator.params=xl330"], r"xl330/m6 at kp 200\) are too weak"),
        (('mass="0.199224"', 'mass="2.5"'), [], "Which servos"),
        (
            ('<geom group="3"/>|<geom material="\\w+"/>', '<geom contype="0" conaffinity="0"/>'),
            ["task=velstand"],
            "only its feet",
        ),
        (
            ('<body name="left_shin"', '<body name="left_shin" euler="0.3 0 0"'),
            ["algorithm.symmetric=true"],
            "left_knee.* degrees",
        ),
    ],
)
def test_what_check_calls_a_problem_stops_training_before_anything_is_written(capsys, tmp_path, edit, overrides, cause):
    file = edited(tmp_path, edit)
    assert any(re.match(f"problem .*{cause}", line) for line in complaints(check(capsys, file, *overrides)))
    assert main(["train", f"robot.path={file}", f"run_dir={tmp_path / 'run'}", *overrides]) == 2
    assert re.fullmatch(f"error: .*{cause}.*\n", capsys.readouterr().err)
    assert not (tmp_path / "run").exists()


@pytest.mark.parametrize(
    ("edit", "reason"),
    [
        (('<body name="left_shin" pos="(\\S+) (\\S+) (\\S+)"', r'<body name="left_shin" pos="\1 \2 -0.025"'), None),
        (('(<body name="left_foot".*?mass=)"0.0300246"', r'\1"0.034"'), None),
        (('(<body name="left_foot".*?mass=)"0.0300246"', r'\1"0.08"'), "'left_hip_yaw' moves 50 g more"),
        (('<body name="left_shin"', '<body name="left_shin" euler="0.3 0 0"'), r"'left_knee' is .* 17.2 degrees"),
    ],
)
def test_networks_are_symmetric_if_the_sides_are_close(capsys, tmp_path, edit, reason):
    report = check(capsys, edited(tmp_path, edit))
    assert report["passed"] and report["robot"]["symmetric"] == (reason is None)
    assert reason is None or re.search(f"{reason}.*plain networks", "".join(complaints(report)))


def test_stall_efforts_are_the_motors():
    kt, resistance, max_pwm = 1.21164135, 2.67616633, 0.97
    stall = stall_efforts(load(QUADRUPED, True), BacklashEncoderBamActuator.parse({"params": "sts3215/m1"}), 7.0)
    np.testing.assert_allclose(stall, kt * 7.0 * max_pwm / resistance, rtol=1e-5)


def test_holding_efforts_are_what_stiff_joints_bear_in_mujoco():
    """On a slippery floor, which pushes straight up as the calculation has it."""
    robot = load(QUADRUPED)
    model, dofs = robot.model, robot.dof_index
    model.opt.timestep, model.geom_condim[:], model.dof_armature[dofs] = 0.001, 1, 0.03
    data = mujoco.MjData(model)
    data.qpos[:] = robot.home_qpos
    for _ in range(1500):
        data.qfrc_applied[dofs] = 500 * (robot.home - data.qpos[robot.qpos_index]) - 5 * data.qvel[dofs]
        mujoco.mj_step(model, data)
    efforts, outside = holding_efforts(robot)
    np.testing.assert_allclose(efforts, data.qfrc_applied[dofs], atol=0.005)
    assert outside < 1e-5
