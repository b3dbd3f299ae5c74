"""Train a policy, export it and judge it; -m sweeps."""

import argparse
from pathlib import Path


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("overrides", nargs="*", metavar="KEY=VALUE", help="such as seed=1, actuator=pd or resume=RUN")
    parser.add_argument("-m", "--multirun", action="store_true", help="sweep the values listed as KEY=A,B")
    parser.add_argument("--config-dir", type=Path, metavar="DIR", help="a folder of your own configs, by group")
    parser.add_argument("--cfg", nargs="?", const="job", choices=["job"], help="print the config and exit")


def run(args: argparse.Namespace) -> int:
    import yaml

    from sim2real.cli.compose import compose_training, search_path

    overrides = [*args.overrides, *search_path(args.config_dir)]
    if args.multirun and not args.cfg:
        from sim2real.cli.sweep import sweep

        return sweep(overrides)
    values = compose_training(overrides)
    if args.cfg:
        print(yaml.safe_dump(values, sort_keys=False, default_flow_style=None, allow_unicode=True), end="")
        return 0

    from sim2real.cli.job import plan_job, run_job
    from sim2real.learn.session import Interrupted

    try:
        run_job(plan_job(values, overrides))
    except Interrupted as interruption:
        return 128 + interruption.number
    return 0
