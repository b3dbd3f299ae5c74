"""Other robots train through config alone."""

import json
import math

from robot_files import cad_export

from sim2real.cli import main
from sim2real.cli.compose import compose_training
from sim2real.cli.job import plan_job
from sim2real.learn.trainer import Trainer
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
