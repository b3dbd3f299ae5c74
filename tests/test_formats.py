"""Files in each format, stored as they were written, must open in every later release.

A change that fails here needs a default for the new key, or a new format version with examples of its own, which
`python tests/test_formats.py` writes for the newest. A released version's examples are never written again.
"""

import json
import re
import shutil
import tempfile
from pathlib import Path

import numpy as np
import pytest
from training_cases import refusal

from sim2real.cli import main
from sim2real.deploy.bundle.manifest import manifest
from sim2real.errors import InputError
from sim2real.evaluate import Bench
from sim2real.evaluate.text import format_scorecard
from sim2real.experiments.compose import compose_training
from sim2real.experiments.conditions import conditions_for
from sim2real.experiments.job import plan_job
from sim2real.files import read_json
from sim2real.learn.checkpoints import load_checkpoint, save_checkpoint
from sim2real.learn.export import export_policy
from sim2real.learn.logs import read_metrics
from sim2real.learn.trainer import Trainer
from sim2real.runs.folder import RunFolder
from sim2real.runtime import Policy
from sim2real.runtime.recording import Recording
from sim2real.tasks.velocity import scorecard

# format_2 has version 2 of the config and the policy, with checkpoints of version 1.
NAMES = ("format_1", "format_2", "format_2_checkpoint")
VERSIONS = [RunFolder(Path(__file__).parent / "stored" / name) for name in NAMES]
TRIAL = "trial_000.jsonl"


@pytest.fixture(params=VERSIONS, ids=lambda run: run.path.name)
def stored(request):
    return request.param


def test_the_config_and_the_last_checkpoint_resume(stored):
    overrides = [f"resume={stored.path}"]
    job = plan_job(compose_training(overrides), overrides)
    trainer = Trainer(job.config, job.robot)
    trainer.load_state_dict(load_checkpoint(stored.checkpoint("last")))
    assert np.isfinite(list(trainer.iterate().values())).all()
    assert [row["step"] for row in read_metrics(stored)] + [trainer.steps] == [16, 32, 48]


def test_the_best_checkpoint_exports_as_it_did(stored):
    now, then = Policy(export_policy(load_checkpoint(stored.checkpoint("best"))), "now"), Policy.load(stored.path)
    obs = np.random.default_rng(0).normal(size=(8, 61))
    assert now.interface == then.interface and then(obs).any()
    np.testing.assert_allclose(now(obs), then(obs), atol=1e-6)


def test_the_policys_metadata_gives_its_robot_and_servos(stored):
    policy = Policy.load(stored.path)
    conditions = conditions_for(policy, [])
    assert conditions.checked_robot().joints == policy.interface.joints
    assert (conditions.actuator.params.actuator, policy.interface.control_dt) == ("xl330", 0.02)


def test_the_scorecard_prints_and_makes_a_manifest(stored):
    card = read_json(stored.scorecard)
    assert card["format_version"] == 1 and "FAILED" in format_scorecard(card)
    assert {"command", "achieved", "falls", "chain"} <= set(card["commands"][0])
    assert manifest(Policy.load(stored.path), card)["obs_len"] == 61


def test_the_robots_log_reads(stored):
    log = Recording.load(stored.path / TRIAL)
    assert log.joint_pos.shape == log.targets.shape == (5, 14)
    np.testing.assert_allclose(log.gravity_b[0], (0, 0, -1), atol=0.02)


def test_a_later_format_asks_for_an_upgrade(stored, tmp_path, capsys):
    run = RunFolder(shutil.copytree(stored.path, tmp_path / "run"))
    for file in (run.config, run.policy, run.metrics, run.path / TRIAL):
        content = re.sub(rb'(format_version"?: )\d', rb"\g<1>9", file.read_bytes())
        file.write_bytes(content)
    save_checkpoint(run.checkpoint("best"), {"format_version": 9})
    for command in (
        ["train", f"resume={run.path}"],
        ["eval", run.path],
        ["export", run.checkpoint("best"), "--out", tmp_path / "b"],
    ):
        assert "Upgrade sim2real" in refusal(capsys, *command)
    for read in (lambda: read_metrics(run), lambda: Recording.load(run.path / TRIAL)):
        with pytest.raises(InputError, match="Upgrade sim2real"):
            read()


def write_examples(folder, stored):
    scorecard.SECONDS, scorecard.TRIALS = 2.5, 1
    tiny = ["num_envs=2", "max_steps=32", "algorithm={actor_hidden:[4],critic_hidden:[4],num_mini_batches:2}"]
    assert main(["train", *tiny, "algorithm.num_steps_per_env=8", "logger=none", f"run_dir={folder}"]) == 0
    policy = Policy.load(folder)
    Bench(conditions_for(policy, []), folder).run(policy, lambda _: {}, np.array([False]), 0.1)
    for name in ("config.yaml", "checkpoints/last.pt", "checkpoints/best.pt", "policy.onnx", "metrics.jsonl", TRIAL):
        (stored.path / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(folder / name, stored.path / name)
    shutil.copytree(folder / "model", stored.model, dirs_exist_ok=True)
    stored.scorecard.write_text(json.dumps(read_json(folder / "scorecard.json")) + "\n")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        write_examples(Path(scratch), VERSIONS[-1])
