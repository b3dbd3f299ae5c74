"""Other robots train through config alone."""

import json
import math

from robot_files import QUADRUPED, cad_export, edited, load

from sim2real.cli import main
from sim2real.experiments.compose import compose_training
from sim2real.experiments.job import plan_job
from sim2real.learn.trainer import Trainer
from sim2real.robot.kinds import joint_kinds
from sim2real.runtime import Policy

SMALL = ["num_envs=32", "max_steps=256", "logger=none", "physics.threads=1"]


def test_a_cad_export_trains_exports_and_is_judged_from_its_path_alone(tmp_path):
    scene = cad_export(tmp_path / "mon canard à moi", (1, 1, 0, 0), play="passive_{}_backlash")
    run = tmp_path / "run"
    assert main(["train", f"robot.path={scene}", f"run_dir={run}", *SMALL]) == 0
    assert Policy.load(run).interface.layout.size == 61
    assert len(json.loads((run / "scorecard.json").read_text())["commands"]) == 22


def test_the_quadrupeds_experiment_takes_a_learning_step(tmp_path):
    overrides = ["experiment=quadruped", f"run_dir={tmp_path / 'run'}", *SMALL]
    job = plan_job(compose_training(overrides), overrides)
    trainer = Trainer(job.config, job.robot)
    metrics = trainer.iterate()
    assert (trainer.env.sim.engine_name, trainer.env.interface.layout.size) == ("aba", 51)
    assert all(map(math.isfinite, metrics.values()))
    assert metrics["health/faults"] == metrics["task/falls_per_second"] == 0


def test_a_robot_with_names_of_its_own_needs_only_its_path_and_servos(tmp_path):
    names = ("_hip_roll", "_haa"), ("_hip_pitch", "_hfe"), ("_knee", "_kfe")
    overrides = [f"robot.path={edited(tmp_path, *names, source=QUADRUPED)}", "actuator.params=sts3215/m1", *SMALL]
    job = plan_job(compose_training([*overrides, f"run_dir={tmp_path / 'run'}"]), overrides)
    assert list(joint_kinds(job.robot).values()) == ["roll", "pitch", "foot"] * 4
    assert 0 < Trainer(job.config, job.robot).iterate()["reward/posture"] < job.config.task.rewards["posture"].at(0.0)


def test_joint_kinds_do_not_depend_on_the_links_frames(tmp_path):
    for robot in (load(), load(cad_export(tmp_path, (1, 1, 0, 0), heading=1.0))):
        assert list(joint_kinds(robot).values()) == ["yaw", "roll", "pitch", "pitch", "foot"] * 2
