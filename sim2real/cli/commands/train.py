"""Train a policy, export it and judge it; -m sweeps."""

import argparse
import signal
from pathlib import Path


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("overrides", nargs="*", metavar="KEY=VALUE", help="such as seed=1, actuator=pd or resume=RUN")
    parser.add_argument("-m", "--multirun", action="store_true", help="sweep the values listed as KEY=A,B")
    parser.add_argument("--config-dir", type=Path, metavar="DIR", help="a folder of your own configs, by group")
    parser.add_argument("--cfg", nargs="?", const="job", metavar="job", help="print the config and exit")


def run(args: argparse.Namespace) -> int:
    import yaml

    from sim2real.errors import InputError
    from sim2real.experiments.api import train, under_torchrun
    from sim2real.experiments.compose import compose_training, search_path

    swallowed = [args.cfg] if args.cfg not in (None, "job") else []  # as in `--cfg seed=1`
    if swallowed and "=" not in args.cfg:
        raise InputError(f"--cfg prints the whole config, and cannot take '{args.cfg}'. Give --cfg alone.")
    overrides = [*swallowed, *args.overrides, *search_path(args.config_dir)]
    if args.cfg:
        values = compose_training(overrides)
        print(yaml.safe_dump(values, sort_keys=False, default_flow_style=None, allow_unicode=True), end="")
        return 0
    if args.multirun:
        if under_torchrun():
            raise InputError("torchrun spreads one training. For a sweep, leave it out and choose a hydra/launcher.")
        from sim2real.experiments.sweep import sweep

        return sweep(overrides, args.plugin)
    try:
        finished = train(overrides)
    except KeyboardInterrupt as interruption:
        return 128 + getattr(interruption, "number", signal.SIGINT)
    print(finished.summary())
    return 0
