"""Each launcher and the Optuna sweeper for real, in its local form."""

import json
import tempfile

import pytest
import yaml
from hydra.core.config_store import ConfigStore
from hydra.core.plugins import Plugins
from sweep_cases import TINY, finish, jobs, start

from sim2real.cli import main
from sim2real.compute.batch import available_cores
from sim2real.experiments import launchers
from sim2real.experiments import sweep as sweep_module
from sim2real.experiments.compose import parse_overrides
from sim2real.experiments.sweep_job import SweepJob
from sim2real.report import comparison
from sim2real.runs.folder import RunFolder
from sim2real.runs.jobs import JobRecord


@pytest.mark.parametrize(("launcher", "seeds"), [("joblib", "0,1"), ("submitit_local", "0"), ("ray", "0")])
def test_a_launcher_trains_its_jobs_on_their_share_of_the_cores(tmp_path, launcher, seeds):
    with tempfile.TemporaryDirectory() as short:  # Ray's sockets need a short path.
        finish(start(tmp_path, f"hydra/launcher={launcher}", f"seed={seeds}", "logger=none", RAY_TMPDIR=short))
    records = jobs(tmp_path)
    assert [record["state"] for record in records.values()] == ["finished" for _ in seeds.split(",")]
    for run in records:
        assert RunFolder(run).read_config()["physics"]["threads"] == max(1, available_cores() // len(records))
        assert "PASSED: standing" in (run / "train.log").read_text()


@pytest.mark.parametrize(
    ("overrides", "threads", "expected", "setting"),
    [
        ("joblib", None, 1, "hydra.launcher.n_jobs=8"),
        ("joblib", 4, 4, "hydra.launcher.n_jobs=2"),
        ("joblib hydra.launcher.n_jobs=3", None, 2, "hydra.launcher.n_jobs=3"),
        ("submitit_local", 2, 2, "hydra.sweeper.max_batch_size=4"),
        ("submitit_local hydra/sweeper=optuna hydra.sweeper.n_jobs=20", None, 1, "hydra.sweeper.n_jobs=8"),
        ("submitit_slurm", 16, 16, "hydra.launcher.cpus_per_task=16"),
        ("submitit_slurm hydra.launcher.cpus_per_task=6", None, 6, "hydra.launcher.cpus_per_task=6"),
        ("ray", 4, 4, "++hydra.launcher.ray.remote.num_cpus=4"),
    ],
)
def test_twelve_jobs_share_eight_cores(monkeypatch, overrides, threads, expected, setting):
    monkeypatch.setattr(launchers, "available_cores", lambda: 8)
    master = sweep_module._master_config(parse_overrides(f"hydra/launcher={overrides}".split()))
    plan = launchers.arrange(master, threads, None if "optuna" in overrides else 12)
    assert plan.threads == expected and setting in plan.overrides


@pytest.mark.parametrize(("choice", "extra"), [("launcher=submitit_slurm", "slurm"), ("sweeper=optuna", "optuna")])
def test_a_plugin_that_is_missing_says_what_to_install(monkeypatch, capsys, choice, extra):
    Plugins.instance()
    group, name = choice.split("=")
    monkeypatch.delitem(ConfigStore.instance().repo["hydra"][group], f"{name}.yaml")
    assert main(["train", "-m", f"hydra/{choice}"]) == 2
    assert f"pip install '.[{extra}]'" in capsys.readouterr().err


def test_a_search_maximises_robustness_survives_failures_and_continues(tmp_path, monkeypatch):
    """Training is replaced by a planted score, which peaks at 0.05 s of delay and fails under 0.025 s."""
    trained = []

    def planted(job, order, log):
        order = json.loads(order)
        run, delay = RunFolder(tmp_path / order["folder"]), order["values"]["randomization"]["delay_range"][1]
        if delay < 0.025:
            return 1
        trained.append(delay)
        for file in (run.policy, run.scorecard, run.stress):
            file.write_text(json.dumps({"score": 1 - abs(delay - 0.05)}))
        JobRecord(overrides={}, state="finished").write(run.path)
        return 0

    monkeypatch.setattr(SweepJob, "_run_child", planted)
    monkeypatch.setattr(comparison, "write_comparison", lambda folder: "")
    command = ["train", "-m", "experiment=search", *TINY, f"run_dir={tmp_path}"]
    assert main([*command, "hydra.sweeper.n_trials=4"]) == int(len(trained) < 4)  # 1 if any job failed
    assert main([*command, "hydra.sweeper.n_trials=8"]) == 1
    states = [record["state"] for record in jobs(tmp_path).values()]
    assert len(states) == 8 and states.count("finished") == len(trained) < 8
    best = yaml.safe_load((tmp_path / "optimization_results.yaml").read_text())["best_params"]
    assert best["randomization.delay_range.1"] == min(trained, key=lambda delay: abs(delay - 0.05))
