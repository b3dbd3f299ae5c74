"""An LSTM's run in format 1, stored as it was written, must resume and export in every later release."""

from pathlib import Path

import numpy as np
import torch

from sim2real.experiments.compose import compose_training
from sim2real.experiments.job import plan_job
from sim2real.learn.checkpoints import load_checkpoint
from sim2real.learn.export import export_policy
from sim2real.learn.trainer import Trainer
from sim2real.runs.folder import RunFolder
from sim2real.runtime import Policy

STORED = RunFolder(Path(__file__).parents[1] / "stored" / "format_1_lstm")


def test_the_last_checkpoint_resumes_with_its_networks_optimizers_and_memory():
    overrides = [f"resume={STORED.path}"]
    job = plan_job(compose_training(overrides), overrides)
    trainer, state = Trainer(job.config, job.robot), load_checkpoint(STORED.checkpoint("last"))
    trainer.load_state_dict(state)
    torch.testing.assert_close(trainer.ppo.save(), state["learner"], rtol=0, atol=0)
    critic = [weight.clone() for weight in trainer.ppo.critic.parameters()]
    assert np.isfinite(list(trainer.iterate().values())).all() and trainer.steps == 48
    assert all((new != old).any() for new, old in zip(trainer.ppo.critic.parameters(), critic, strict=True))


def test_the_best_checkpoint_exports_as_it_did():
    now, then = Policy(export_policy(load_checkpoint(STORED.checkpoint("best"))), "now"), Policy.load(STORED.policy)
    ours, theirs = now.new_memory(8), then.new_memory(8)
    for obs in np.random.default_rng(0).normal(size=(3, 8, 61)):
        np.testing.assert_allclose(now(obs, ours), then(obs, theirs), atol=1e-6)
    assert theirs.any()
