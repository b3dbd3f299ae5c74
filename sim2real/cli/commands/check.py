"""Vet a robot's model before training on it. Exits 0 if it passes and 1 if it has a problem."""

import argparse
import json
from pathlib import Path


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("robot", nargs="?", metavar="MODEL", help="an MJCF or a URDF; by default the configured robot")
    parser.add_argument("overrides", nargs="*", metavar="KEY=VALUE", help="as for train, such as robot.home=STAND")
    parser.add_argument("--config-dir", type=Path, metavar="DIR", help="a folder of your own configs, by group")
    parser.add_argument("--json", action="store_true", help="print only JSON")


def run(args: argparse.Namespace) -> int:
    from sim2real.evaluate.checks import format_report
    from sim2real.experiments.checking import check
    from sim2real.experiments.compose import path_override, search_path

    file, overrides = args.robot, args.overrides
    if file and "=" in file and not Path(file).is_file():
        file, overrides = None, [file, *overrides]
    report = check([*overrides, *([path_override("robot.path", file)] if file else []), *search_path(args.config_dir)])
    print(json.dumps(report, indent=2) if args.json else format_report(report))
    return 0 if report["passed"] else 1
