"""Write the profile of a robot from its MJCF or URDF, and check it. Exits 1 if the check finds a problem."""

import argparse
import json
import shlex
from pathlib import Path


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", type=Path, metavar="MODEL", help="an MJCF or a URDF; it is never changed")
    parser.add_argument("overrides", nargs="*", metavar="robot.KEY=VALUE", help="what is not to be inferred")
    parser.add_argument("--name", required=True, help="the robot's name, as in robot=NAME")
    parser.add_argument("--out", required=True, type=Path, metavar="DIR", help="the folder to give as --config-dir")
    parser.add_argument(
        "--servo", metavar="NAME", help="such as sts3215 or mx64/m4, a BAM JSON file, or `model` for the MJCF's own"
    )
    parser.add_argument("--voltage", type=float, metavar="V", help="the battery's; by default the servo's usual one")
    parser.add_argument("--kp", type=float, help="the firmware's gain; by default the servo's usual one")
    parser.add_argument("--force", action="store_true", help="replace a profile of this name")
    parser.add_argument("--json", action="store_true", help="print only JSON")


def run(args: argparse.Namespace) -> int:
    from sim2real.evaluate.checks import format_report
    from sim2real.experiments.checking import check
    from sim2real.experiments.compose import search_path
    from sim2real.experiments.importer import import_robot

    options = {key: getattr(args, key) for key in ("servo", "voltage", "kp", "overrides", "force")}
    file = import_robot(args.model, args.name, args.out, **options)
    report = check([f"robot={args.name}", *search_path(args.out)])
    if args.json:
        print(json.dumps(report | {"profile": str(file)}, indent=2))
    else:
        step = "Train it with: sim2real train" if report["passed"] else "Mend the above, then run: sim2real check"
        arguments = shlex.join(["--config-dir", str(args.out), f"robot={args.name}"])
        print(f"{format_report(report)}\n\nWrote {file}.\n{step} {arguments}")
    return 0 if report["passed"] else 1
