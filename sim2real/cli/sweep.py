"""`sim2real train -m`: Hydra's sweeper and launcher, with each job in a folder of its own under the sweep's."""

import json
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import hydra
from hydra._internal.core_plugins.basic_sweeper import BasicSweeper
from hydra.core.hydra_config import HydraConfig
from omegaconf import DictConfig

from sim2real.cli.compose import CONFIG_MODULE, compose_training, lines, parse_overrides, plain
from sim2real.cli.job import plan_job, run_job, unused_folder
from sim2real.errors import InputError
from sim2real.learn.session import Interrupted
from sim2real.runs import RunFolder


def sweep(overrides: Sequence[str]) -> int:
    parsed = parse_overrides(overrides)
    if any(override.key_or_group == "resume" for override in parsed):
        raise InputError("A sweep cannot resume. Resume one of its runs with `sim2real train resume=RUN`.")
    given = [override.value() for override in parsed if override.key_or_group == "run_dir"]
    folder = Path(str(given[-1])).expanduser() if given else unused_folder("sweep")
    RunFolder(folder).check_unused()
    parsed = [override for override in parsed if override.key_or_group != "run_dir"]
    for job in BasicSweeper.split_arguments(parsed, None)[0]:
        plan_job(compose_training(job), job)

    failures: list[str] = []
    arguments = [
        "sim2real",
        "--multirun",
        *lines(parsed),
        f"hydra.sweep.dir={json.dumps(str(folder), ensure_ascii=False)}",
    ]
    entry = hydra.main(f"pkg://{CONFIG_MODULE}", "train", "1.3")(lambda config: _job(config, failures))
    usual, sys.argv = sys.argv, arguments  # Hydra reads its arguments from there only.
    try:
        entry()
    finally:
        sys.argv = usual
    return 1 if failures else 0


def _job(config: DictConfig, failures: list[str]) -> Any:
    folder = HydraConfig.get().runtime.output_dir
    try:
        return run_job(plan_job(plain(config) | {"run_dir": folder}, []))["cost"]
    except Interrupted as interruption:
        raise SystemExit(128 + interruption.number) from None
    except Exception as error:
        print(f"error: the job in {folder} failed: {error}", file=sys.stderr)
        failures.append(folder)
        return None
