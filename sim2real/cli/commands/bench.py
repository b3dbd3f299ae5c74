"""Measure each engine's speed and memory on this machine."""

import argparse
import json
from pathlib import Path


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "overrides", nargs="*", metavar="KEY=VALUE", help="such as num_envs=4096, engines=[aba,mujoco] or device=cuda"
    )
    parser.add_argument("--config-dir", type=Path, metavar="DIR", help="a folder of your own configs, by group")
    parser.add_argument("--json", action="store_true", help="print only JSON; num_envs is then 4096 by default")


def run(args: argparse.Namespace) -> int:
    from sim2real.experiments.benchmark import Benchmark

    benchmark = Benchmark(args.overrides, args.config_dir, args.plugin, one_size=args.json)
    if args.json:
        print(json.dumps(benchmark.summary(list(benchmark.rows())), indent=2))
    else:
        for line in benchmark.table():
            print(line, flush=True)
    return 0
