"""One training over two processes, started by torchrun on loopback."""

import sys

import pytest
import torch
from sweep_cases import ITERATION, TINY, finish, start

from sim2real.cli import main
from sim2real.errors import InputError
from sim2real.experiments.compose import compose_training
from sim2real.experiments.job import plan_job
from sim2real.learn.checkpoints import load_checkpoint
from sim2real.learn.distributed import own_share
from sim2real.learn.logs import read_metrics
from sim2real.runs.folder import RunFolder


def torchrun(folder, *arguments):
    meeting = ["--rdzv-backend=c10d", "--rdzv-conf=store_type=file", "--local-addr=127.0.0.1"]
    command = [sys.executable, "-m", "torch.distributed.run", *meeting, "--nproc-per-node=2", "-m", "sim2real", "train"]
    finish(
        start(folder, "run_dir=run", "logger=none", *arguments, command=command, TORCH_DISABLE_SHARE_RDZV_TCP_STORE="1")
    )


def test_two_processes_learn_the_same_networks_from_different_robots_and_resume(tmp_path, capsys):
    run = RunFolder(tmp_path / "run")
    torchrun(tmp_path)
    torchrun(tmp_path, "resume=true", f"max_steps={6 * ITERATION}")
    assert [row["step"] for row in read_metrics(run)] == [ITERATION * k for k in range(1, 7)]
    assert run.scorecard.is_file() and run.read_config()["num_envs"] == 16

    first = load_checkpoint(run.checkpoint("last"))
    second = first["peers"][1]
    for part in ("latest_actor", "critic_state_dict"):
        torch.testing.assert_close(first["learner"][part], second["learner"][part], rtol=0, atol=0)
    ours, theirs = (state["env"]["observations"]["actor"] for state in (first, second))
    assert len(ours) == len(theirs) == 8 and not torch.allclose(ours, theirs)

    assert main(["train", f"resume={run.path}"]) == 2
    assert "trained by 2 processes" in capsys.readouterr().err


def test_the_shares_add_up_to_the_config():
    config = plan_job(compose_training(TINY), TINY).config
    shares = [own_share(config, rank, 4, rank, 4) for rank in range(4)]
    assert sum(share.num_envs for share in shares) == 16 and len({share.seed for share in shares}) == 4
    assert sum(share.task.curriculum.steps for share in shares) == config.task.curriculum.steps
    assert own_share(config.model_copy(update={"device": "cuda"}), 3, 4, 1, 2).device == "cuda:1"
    with pytest.raises(InputError, match="does not divide"):
        own_share(config, 0, 3, 0, 3)
