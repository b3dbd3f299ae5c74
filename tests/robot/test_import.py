"""`sim2real import`, and what its profiles can say: which servos, and which joints they only hold."""

import json
import re
import shutil

import mujoco
import numpy as np
import pytest
import yaml
from robot_files import QUADRUPED, edited, humanoid_urdf, load

from sim2real.actuators import BacklashEncoderBamActuator, FrictionDRBamActuator
from sim2real.cli import main
from sim2real.errors import InputError
from sim2real.experiments.api import compose
from sim2real.experiments.compose import compose_training, search_path
from sim2real.experiments.conditions import conditions_for
from sim2real.experiments.job import plan_job
from sim2real.experiments.resuming import resumed
from sim2real.physics import PhysicsConfig, Randomization, Simulation
from sim2real.robot.geometry import floor_geoms, low_points, posed
from sim2real.robot.terrain import Terrain
from sim2real.runs.folder import RunFolder
from sim2real.runtime import Policy

SMALL = ["num_envs=32", "max_steps=256", "logger=none", "physics.threads=1"]
ARMS = [f"{side}_{part}_joint" for side in "lr" for part in ("shoulder", "elbow")]
ONE_THREAD = PhysicsConfig(threads=1)


@pytest.fixture(autouse=True)
def without_mujoco_warp(monkeypatch):
    monkeypatch.setattr("sim2real.evaluate.checks.ENGINES", ("aba", "mujoco"))


def with_actuators(folder, attributes='kp="6" kv="0.05" gear="2" forcerange="-2 2"'):
    joints = load(QUADRUPED).joints
    actuators = "".join(f'<position joint="{name}" {attributes}/>' for name in joints)
    figures = ('<joint name="', '<joint damping="0.3" armature="0.02" frictionloss="0.01" name="')
    return edited(folder, ("<keyframe>", f"<actuator>{actuators}</actuator><keyframe>"), figures, source=QUADRUPED)


def test_a_urdf_is_imported_moved_trained_and_exported_with_its_arms_held(tmp_path, monkeypatch, capsys):
    model = humanoid_urdf(tmp_path / "mes ${modèles}" / "bot")
    before, out = model.read_bytes(), model.parents[2] / "configs"
    assert main(["import", str(model), "--servo", "sts3215", "--name", "Bot", "--out", str(out)]) == 0
    profile = yaml.safe_load((out / "robot" / "Bot.yaml").read_text())
    assert (profile["held"], profile["servos"]) == (ARMS, {"params": "sts3215", "kp": 32})
    assert model.read_bytes() == before and "robot=Bot" in capsys.readouterr().out

    shutil.move(out.parent, moved := tmp_path / "elsewhere")
    monkeypatch.chdir(moved / "bot")
    run = tmp_path / "run"
    assert main(["train", "--config-dir", "../configs", "robot=Bot", f"run_dir={run}", *SMALL]) == 0
    assert re.search(r"15 servos \(4 held\): sts3215/m6 at kp 32.*aba.*mirror-symmetric", capsys.readouterr().err, re.S)
    assert len(Policy.load(run).interface.joints) == 11

    monkeypatch.chdir(tmp_path)
    shutil.rmtree(moved)
    assert main(["train", f"resume={run}"]) == 0
    capsys.readouterr()
    assert main(["export", str(run), "--out", "bundle", "--for", "drive", "--force", "--no-preview"]) == 0
    assert "Servos: sts3215/m6 at kp 32" in capsys.readouterr().err
    assert "l_elbow_joint: 0.0" in (tmp_path / "bundle" / "README.md").read_text()
    assert main(["drive", "bundle", "--port", "no_port"]) == 2
    assert "failed its scorecard" in capsys.readouterr().err


def test_a_servo_brings_its_voltage_unless_one_is_given(tmp_path, capsys):
    arguments = ["import", str(humanoid_urdf(tmp_path, mass=4)), "--name", "bot", "--out", str(tmp_path), "--json"]
    assert main(arguments) == 2
    assert "Which servos" in capsys.readouterr().err and not (tmp_path / "robot").exists()
    for options, volts in (([], 15), (["--voltage", "12", "--force"], 12)):
        assert main([*arguments, "--servo", "MX-64", *options]) == 0
        assert json.loads(capsys.readouterr().out)["robot"]["battery_v"] == volts
    assert main([*arguments, "--servo", "mx106"]) == 2
    assert "--force" in capsys.readouterr().err
    assert compose(["robot=bot"], config_dir=tmp_path).actuator.summary() == "mx64/m6 at kp 32"


def test_the_default_servos_are_only_for_a_model_that_they_suit(tmp_path):
    light, heavy = (f"robot.path={humanoid_urdf(tmp_path / str(mass), mass=mass)}" for mass in (0.8, 3))
    assert compose([light]).actuator.params.actuator == "xl330"
    with pytest.raises(InputError, match=r"At 3 kg .* too heavy for the default XL330s"):
        compose([heavy])
    assert compose([heavy, "actuator.params=sts3215"]).robot.servos["params"]["actuator"] == "sts3215"


def test_the_files_own_actuators_move_it_as_they_do_in_mujoco(tmp_path):
    config = compose([f"robot.path={(file := with_actuators(tmp_path))}"])
    assert config.randomization.kt_scale_range is None and config.randomization.friction_scale_range
    robot = config.checked_robot()
    sim = Simulation(robot, config.actuator, Randomization(delay_range=(0, 0)), 1, ONE_THREAD)
    aloft = robot.home_qpos + 10 * (np.arange(19) == 2)
    sim.reset(np.arange(1), aloft[None])
    sim.actuators.signals.command.write(slice(None), targets := robot.home + 0.1)

    model = mujoco.MjModel.from_xml_path(str(file))
    model.opt.timestep, model.opt.integrator = 0.005, mujoco.mjtIntegrator.mjINT_IMPLICITFAST
    model.opt.disableflags = 0
    data = mujoco.MjData(model)
    data.qpos[:], data.ctrl[:] = aloft, 2 * targets
    for _ in range(15):
        sim.step()
        mujoco.mj_step(model, data, 4)
        np.testing.assert_allclose(sim.arrays.qpos.numpy()[0, 7:], data.qpos[7:], atol=1e-3)
    assert config.actuator.declare(robot.joints)[0].clamps[0].max_effort == 4


def test_a_run_on_the_files_own_actuators_resumes_and_is_judged_on_them(tmp_path):
    assert main(["import", str(with_actuators(tmp_path)), "--name", "dog", "--out", str(tmp_path)]) == 0
    run, named = RunFolder(tmp_path / "run"), ["robot=dog", *search_path(tmp_path)]
    config = plan_job(compose_training([*named, f"run_dir={run.path}"]), named).config
    with run.writing():
        run.write_config(config.plain())
    assert "own position actuators, at 24 N m/rad" in config.actuator.summary()
    for overrides in ([], named):
        assert resumed(run, overrides).comparable() == config.comparable()
    assert conditions_for(Policy.load("velocity"), named[:1], tmp_path).actuator == config.actuator


def test_a_shipped_policy_is_judged_on_a_variant_with_a_geared_jaw(tmp_path):
    jaw = '<body><joint name="jaw"/><geom class="visual" size="0.005"/></body><site name="beak_tip"'
    gear = '<equality><joint joint1="jaw" joint2="head_roll"/></equality><contact>'
    file = edited(tmp_path, ('<site name="beak_tip"', jaw), ("<contact>", gear), ("<keyframe>.*</keyframe>", ""))
    policy = Policy.load("velocity")
    assert conditions_for(policy, [f"robot.path={file}"]).checked_robot().joints == policy.interface.joints


def test_a_range_that_the_files_own_actuators_do_not_feel_is_refused(tmp_path):
    with pytest.raises(InputError, match="kt_scale_range would do nothing"):
        compose([f"robot.path={with_actuators(tmp_path)}", "randomization.kt_scale_range=[0.5,1]"]).checked_robot()


def test_very_stiff_actuators_on_light_links_stand_still(tmp_path):
    file = edited(tmp_path, ('armature="0.02"', ""), source=with_actuators(tmp_path, 'kp="2000" kv="10"'))
    config = compose([f"robot.path={file}"])
    sim = Simulation(config.checked_robot(), config.actuator, Randomization(), 1, ONE_THREAD)
    sim.actuators.signals.command.write(slice(None), sim.robot.home)
    for _ in range(50):
        sim.step()
    assert np.abs(sim.arrays.qvel.numpy()).max() < 0.01


def test_a_held_joint_moves_as_one_that_is_told_to_stay_at_home(tmp_path):
    file, poses = humanoid_urdf(tmp_path), []
    home = dict(zip((usual := load(file)).joints, usual.home.tolist(), strict=True)) | {"*_shoulder_joint": -1.2}
    servos = {"params": "xl330/m1", "joints": {"*_shoulder_joint": {"kp": 20}}}
    for held in (ARMS, []):
        robot = load(file, home=home, held=held)
        sim = Simulation(robot, FrictionDRBamActuator.parse(servos), Randomization(), 1, ONE_THREAD)
        sim.reset(np.arange(1), robot.home_qpos[None])
        sim.actuators.signals.command.write(slice(None), robot.home)
        for _ in range(15):
            sim.step()
        poses.append(sim.arrays.qpos.numpy()[0].copy())
    np.testing.assert_allclose(*poses, atol=1e-5)
    assert 0.02 < poses[0][robot.model.joint("l_shoulder_joint").qposadr[0]] + 1.2 < 0.6


@pytest.mark.parametrize("path", [QUADRUPED, "microduck/microduck.xml"])
def test_no_start_has_a_sole_in_rough_ground(path):
    terrain = Terrain(step_height=0.02, slope=0.2)
    robot = load(path, True).among(terrain)
    servos = BacklashEncoderBamActuator.parse({"params": "sts3215/m1"})
    sim = Simulation(robot, servos, Randomization(start_tilt_range=(0, 0.1)), 256, ONE_THREAD)
    model, gaps = robot.model, []
    soles = [g for g in floor_geoms(model, model.geom("floor").id, 1) if model.geom_bodyid[g] in robot.foot_bodies]
    for qpos in sim.arrays.qpos.numpy():
        mujoco.mj_collision(model, data := posed(model, qpos))
        assert min([contact.dist for contact in data.contact if set(soles) & set(contact.geom)], default=0) > -1e-5
        points = np.concatenate([low_points(model, data, geom) for geom in soles])
        gaps.append((points[:, 2] - terrain.height_under(points)).min())
    assert min(gaps) > -1e-5 and np.median(gaps) < 0.02
