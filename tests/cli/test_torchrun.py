"""One training over two processes, started by torchrun on loopback."""

import re
import shlex
import sys
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import suppress
from ipaddress import ip_address
from pathlib import Path

import psutil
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


def documented_command():
    """The manual's line: its environment variables, and its words with this interpreter's torchrun."""
    manual = (Path(__file__).parents[2] / "docs" / "sweeps.md").read_text().replace("\\\n", " ")
    ((variables, arguments),) = re.findall(r"^((?:\w+=\S+ )*)torchrun (.*)", manual, re.M)
    command = [sys.executable, "-m", "torch.distributed.run", *shlex.split(arguments)]
    return dict(pair.split("=") for pair in variables.split()), command


def listening(pid):
    """The addresses on which a process and its children listen now."""
    found = set()
    with suppress(psutil.Error):  # A process may end at any time.
        for process in [root := psutil.Process(pid), *root.children(recursive=True)]:
            found |= {socket.laddr for socket in process.net_connections() if socket.status == psutil.CONN_LISTEN}
    return found


def torchrun(folder, *arguments):
    """Train to the end. Return every address that was listened on meanwhile."""
    variables, command = documented_command()
    process, addresses = start(folder, "run_dir=run", "logger=none", *arguments, command=command, **variables), set()
    with ThreadPoolExecutor(1) as pool:
        finished = pool.submit(finish, process)
        while not wait([finished], timeout=0.05).done:
            addresses |= listening(process.pid)
    finished.result()
    return addresses


@pytest.mark.parametrize("algorithm", ["ppo", "lstm"])
def test_two_processes_on_loopback_learn_the_same_networks_from_different_robots_and_resume(
    tmp_path, capsys, algorithm
):
    run = RunFolder(tmp_path / "run")
    addresses = torchrun(tmp_path, f"algorithm={algorithm}")
    assert len(addresses) >= 3  # The store's, and one for each process.
    assert all(ip_address(address.ip).is_loopback for address in addresses), addresses
    torchrun(tmp_path, "resume=true", f"max_steps={6 * ITERATION}")
    assert [row["step"] for row in read_metrics(run)] == [ITERATION * k for k in range(1, 7)]
    assert run.scorecard.is_file() and run.read_config()["num_envs"] == 16

    first = load_checkpoint(run.checkpoint("last"))
    second = first["peers"][1]
    for part in ("latest_actor", "critic_state_dict"):
        torch.testing.assert_close(first["learner"][part], second["learner"][part], rtol=0, atol=0)
    rates = {state["learner"]["optimizer_state_dict"]["param_groups"][0]["lr"] for state in (first, second)}
    assert len(rates) == 1 and rates != {run.read_config()["algorithm"]["learning_rate"]}
    ours, theirs = (state["env"]["sim"]["fields"]["env/observations/actor"] for state in (first, second))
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
