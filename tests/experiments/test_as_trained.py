"""A run and its policy are judged on the model, the settings and the engine that they were trained with."""

import json
import re
import shutil
from pathlib import Path

import mujoco
import numpy as np
import pytest
from registered import scorecard_in_place, temporarily
from training_cases import SMALL, refusal, standing_scorecard

import sim2real
from sim2real.cli import main
from sim2real.errors import InputError
from sim2real.evaluate import Bench, evaluate
from sim2real.evaluate.scorecard import as_trained
from sim2real.evaluate.verdict import with_verdict
from sim2real.experiments.conditions import conditions_for
from sim2real.learn.export import export_policy
from sim2real.learn.trainer import Trainer
from sim2real.play.live import LiveRobot
from sim2real.robot.copy import ModelFiles
from sim2real.runtime import Policy
from sim2real.runtime.repertoire import Repertoire
from sim2real.shipped import asset
from sim2real.tasks.velocity.scorecard import walking_scorecard

DUCK = asset("robots", "microduck", "microduck.xml").read_text()
TRUNK = float(re.search(r'mass="([^"]*)"', DUCK)[1])
HEAVY = DUCK.replace(re.search(r'mass="[^"]*"', DUCK)[0], f'mass="{3 * TRUNK}"')
CHANGE = f"the mass of body 'trunk' is {3 * TRUNK:.4g}, not {TRUNK:.4g}"
MASS = pytest.approx(0.737, abs=1e-3)


@pytest.fixture(autouse=True)
def quick_scorecard():
    with scorecard_in_place(standing_scorecard):
        yield


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    folder = tmp_path_factory.mktemp("project")
    (folder / "duck.xml").write_text(DUCK)
    with scorecard_in_place(standing_scorecard):
        sim2real.train([*SMALL, f"robot.path={folder / 'duck.xml'}", "max_steps=128", f"run_dir={folder / 'run'}"])
    return folder


@pytest.fixture
def project(trained, tmp_path, monkeypatch):
    """The working directory is a copy of the project. The original's model is what is returned."""
    monkeypatch.chdir(shutil.copytree(trained, tmp_path / "copy"))
    yield trained / "duck.xml"
    (trained / "duck.xml").write_text(DUCK)


def judged(capsys, *arguments):
    capsys.readouterr()
    assert main(["eval", *arguments, "--json"]) == 0
    return json.loads(capsys.readouterr().out)


def test_a_run_keeps_the_model_that_it_trained_on_and_names_a_change(project, capsys):
    project.write_text(HEAVY)
    card = judged(capsys, "run")
    assert card["summary"]["mass"] == MASS and CHANGE in card["warnings"][0]
    assert sim2real.train(["resume=run", "max_steps=256"]).scorecard["summary"]["mass"] == MASS
    assert CHANGE in capsys.readouterr().err
    assert CHANGE in refusal(capsys, "train", "resume=run", f"robot.path={project}")
    card = judged(capsys, "run", f"robot.path={project}")
    assert card["summary"]["mass"] > 1 and card["warnings"] == [
        f"duck.xml is not the model that was trained on: {CHANGE}."
    ]


def test_a_run_that_was_sent_to_someone_else_needs_nothing_beside_it(project, capsys):
    project.unlink()
    Path("duck.xml").rename("same.xml")
    assert judged(capsys, "run")["warnings"] == []
    assert main(["report", "run"]) == main(["export", "run", "--out", "bundle", "--no-preview"]) == 0
    assert sim2real.train(["resume=run", "max_steps=256", "robot.path=same.xml"]).policy.training["steps"] == 256


def test_a_bundle_knows_its_model_by_the_digest(project, capsys):
    assert main(["export", "run", "--out", "bundle", "--no-preview"]) == 0
    assert str(project.parent).encode() not in b"".join(file.read_bytes() for file in Path("bundle").iterdir())
    Path("duck.xml").write_text(DUCK.replace("\n", "\r\n").replace("<worldbody>", "<!-- a note -->  <worldbody>"))
    assert judged(capsys, "bundle")["warnings"] == []
    Path("duck.xml").write_text(HEAVY)
    assert "is not the model that was trained on" in refusal(capsys, "eval", "bundle")


def test_a_pass_on_another_robot_is_not_written_into_the_policy(project):
    policy = Path("run/policy.onnx")
    failed = {"passed": False, "verdict": "falls", "checks": []}
    policy.write_bytes(with_verdict(policy.read_bytes(), failed))
    assert main(["export", "run", "actuator.kp=150", "--out", "bundle", "--no-preview"]) == 0
    assert Policy.load("bundle").training["verdict"]["passed"] is False


def test_a_run_does_not_resume_without_the_plug_in_that_replaced_a_term(tmp_path):
    (plugin := tmp_path / "mine.py").write_text(
        "from sim2real.env import reward\n@reward\ndef progress(env):\n    return env.state.joint_pos[:, 0]"
    )
    with temporarily():
        sim2real.train([*SMALL, "max_steps=128", f"run_dir={tmp_path / 'run'}"], plugins=[plugin])
    with pytest.raises(InputError, match=r"reward term 'progress' of this run .* Add --plugin mine\.py"):
        sim2real.train([f"resume={tmp_path / 'run'}", "max_steps=256"])


def test_a_runs_own_copy_is_checked_too(project, capsys):
    Path("run/model/duck.xml").write_text(HEAVY)
    for command in (["eval", "run"], ["train", "resume=run"]):
        assert "is not the model that was trained on" in refusal(capsys, *command)


@pytest.mark.parametrize(
    "override", ["robot.battery.voltage=8", "robot.servos.kp=100", "robot=quadruped", "robot.control_hz=25"]
)
def test_a_resumed_run_keeps_its_profile(project, override, capsys):
    assert re.search("cannot change|not the model|50 Hz only", refusal(capsys, "train", "resume=run", override))


def test_a_copy_has_every_file_of_a_model_and_compiles_to_the_same_bits(tmp_path):
    corners = "".join(f"v {x} {y} {z}\n" for x, y, z in [(0, 0, 0), (0.1234567891, 0, 0), (0, 0.1, 0), (0, 0, 0.1)])
    files = {
        "cad/part.obj": corners,
        "other & more/part.obj": corners.replace("0.1 ", "0.2 "),
        "robot/parts/body.xml": '<mujoco><worldbody><body><freejoint/><geom type="mesh" mesh="part"/>'
        '<geom type="mesh" mesh="second"/></body></worldbody></mujoco>',
        "robot/scene.xml": f"""<mujoco><compiler meshdir="../cad"/><!-- <include file="old.xml"/> -->
            <asset><mesh file='part.obj'/><mesh name="second" file="{tmp_path}/from/other &amp; more/part.obj"/></asset>
            <include file="parts/body.xml"/></mujoco>""",
    }
    for name, text in files.items():
        (tmp_path / "from" / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "from" / name).write_text(text)
    source = tmp_path / "from" / "robot" / "scene.xml"
    original, kept = mujoco.MjModel.from_xml_path(str(source)), ModelFiles(source)
    (tmp_path / "from" / "cad" / "part.obj").write_text(corners.replace("0.1 ", "0.3 "))
    assert ModelFiles(source).digest != kept.digest
    shutil.rmtree(tmp_path / "from")
    copy = mujoco.MjModel.from_xml_path(str(main_file := kept.write(tmp_path / "to")))
    assert ModelFiles(main_file).digest == kept.digest
    for name in ("mesh_vert", "body_inertia", "body_ipos"):
        np.testing.assert_array_equal(getattr(copy, name), getattr(original, name))


@pytest.mark.parametrize(("engine", "on_aba"), [("auto", 1), ("mujoco", 0)])
def test_checkpoints_are_chosen_on_the_engine_asked_for_and_the_robots_battery(engine, on_aba, tmp_path):
    overrides = [f"physics={engine}", *SMALL, "randomization.vin_range=[11,12.6]", "max_steps=128"]
    (row,) = sim2real.train([*overrides, f"run_dir={tmp_path / 'run'}"]).metrics
    assert row["eval/on_aba"] == on_aba and 10.8 < row["eval/volts"] < 12.6
    options = ["--for", "drive", "--out", str(tmp_path / "bundle"), "--no-preview"]
    assert main(["export", str(tmp_path / "run"), "randomization.vin_range=[12,12]", *options]) == 0


def policy_of(*overrides, difficulty=0.0):
    config = sim2real.compose([*SMALL, "init_from=null", *overrides])
    trainer = Trainer(config, config.checked_robot())
    trainer.env.sim.difficulty = difficulty
    return Policy(export_policy(trainer.networks()), "untrained")


def test_a_policy_records_the_ranges_that_its_curriculum_reached():
    record = policy_of(difficulty=0.5).training
    ranges = record["randomization"]
    assert (record["difficulty"], ranges["push_speed"], ranges["vin_range"]) == (0.5, 0.15, [6.5, 8.2])
    assert ranges["trunk_com_range"] == pytest.approx([-0.015 * 0.65, 0.015 * 0.65])


def test_a_kick_with_the_ball_on_the_left_is_judged_and_played_on_the_left():
    policy, starts = policy_of("task=ball_kick", "task.ball.spot=[0.09,0.042]", "task.duration_s=0.1"), []

    class Watched(Bench):
        def run(self, *arguments, place, **options):
            starts.append(place(np.tile(self.robot.among(options["scenery"]).home_qpos, (200, 1))))
            return super().run(*arguments[:3], 0.1, place=place, **options)

    assert evaluate(policy, Watched(as_trained(policy)))["summary"]["ball_left_m"] == 0.042
    assert (np.abs(starts[0][:, -6] - 0.042) <= 0.015).all()
    live = LiveRobot(Repertoire([policy]), conditions_for(policy, []), daemon=False)
    live.tick()  # The kick starts, and the ball is put before the foot.
    np.testing.assert_allclose(live.qpos[-7:-5], (0.09, 0.042), atol=1e-6)


def test_a_skill_is_judged_with_the_zeros_that_a_robot_sends_it():
    policy, seen = Policy.load("ball_kick"), []
    network = policy._run
    policy._run = lambda obs, memory: (seen.append(obs.copy()), network(obs, memory))[1]
    Bench(as_trained(policy)).run(policy, lambda time: {"twist": np.array([[1 + time, 0, 0]])}, np.array([False]), 0.1)
    assert len(seen) == 5 and not np.concatenate(seen)[:, 48:].any()


def test_a_walker_is_judged_within_the_commands_that_it_trained_on():
    policy = policy_of("task.commands.vx_range=[0,0.2]", "task.commands.vy_range=[0,0]")
    conditions = as_trained(policy)
    bench = Bench(conditions.model_copy(update={"physics": conditions.physics.model_copy(update={"engine": "aba"})}))
    card = walking_scorecard(bench, policy, True)
    assert {tuple(row["command"][:2]) for row in card["commands"]} == {(0, 0), (0.1, 0), (0.2, 0)}
    assert "narrower range" in card["warnings"][0]
