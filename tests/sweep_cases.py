"""Starting small sweeps, and reading what they leave."""

import json
import os
import subprocess
import sys
from pathlib import Path

PLUGIN = ("--plugin", str(Path(__file__).with_name("sweep_plugin.py")))
ITERATION = 16 * 8  # [steps]
TINY = ("num_envs=16", "algorithm.num_steps_per_env=8", "algorithm.num_mini_batches=2", f"max_steps={4 * ITERATION}")


def start(folder, *arguments, command=(sys.executable, "-m", "sim2real", "train", "-m"), **environment):
    wandb = {f"WANDB_{name}_DIR": str(folder / ".wandb") for name in ("DATA", "CACHE", "CONFIG")}
    return subprocess.Popen(
        [*command, *TINY, *arguments, *PLUGIN],
        cwd=folder,
        env=os.environ | wandb | {"WANDB_MODE": "offline", "WANDB_ERROR_REPORTING": "false"} | environment,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    )


def finish(process, status=0):
    output = process.communicate()[0]
    assert process.returncode == status, output
    return output


def jobs(folder):
    """Each job's record, by its folder."""
    return {file.parent: json.loads(file.read_text()) for file in sorted(folder.rglob("job.json"))}
