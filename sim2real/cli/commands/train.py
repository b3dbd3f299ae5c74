"""Train a policy, export it and judge it; -m sweeps."""

import argparse
import os
from collections.abc import Sequence
from pathlib import Path


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("overrides", nargs="*", metavar="KEY=VALUE", help="such as seed=1, actuator=pd or resume=RUN")
    parser.add_argument("-m", "--multirun", action="store_true", help="sweep the values listed as KEY=A,B")
    parser.add_argument("--config-dir", type=Path, metavar="DIR", help="a folder of your own configs, by group")
    parser.add_argument("--cfg", nargs="?", const="job", choices=["job"], help="print the config and exit")


def run(args: argparse.Namespace) -> int:
    import yaml

    from sim2real.errors import InputError
    from sim2real.experiments.compose import compose_training, search_path

    overrides = [*args.overrides, *search_path(args.config_dir)]
    under_torchrun = "TORCHELASTIC_RUN_ID" in os.environ and int(os.environ["WORLD_SIZE"]) > 1
    if args.cfg:
        values = compose_training(overrides)
        print(yaml.safe_dump(values, sort_keys=False, default_flow_style=None, allow_unicode=True), end="")
        return 0
    if args.multirun:
        if under_torchrun:
            raise InputError("torchrun spreads one training. For a sweep, leave it out and choose a hydra/launcher.")
        from sim2real.experiments.sweep import sweep

        return sweep(overrides, args.plugin)
    if not under_torchrun:
        return _train(overrides)

    from sim2real.learn.distributed import follow, joined

    with joined() as rank:
        if rank == 0:
            return _train(overrides, leading=True)
        follow()
        return 0


def _train(overrides: Sequence[str], leading: bool = False) -> int:
    from sim2real.experiments.compose import compose_training
    from sim2real.experiments.sweep import refuse_without_multirun

    values = compose_training(overrides)
    refuse_without_multirun(overrides)

    from sim2real.experiments.job import plan_job, run_job
    from sim2real.learn.distributed import Leader
    from sim2real.learn.session import Interrupted
    from sim2real.learn.trainer import Trainer

    try:
        run_job(plan_job(values, overrides), Leader if leading else Trainer)
    except Interrupted as interruption:
        return 128 + interruption.number
    return 0
