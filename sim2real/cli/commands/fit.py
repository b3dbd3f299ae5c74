"""Fit the simulator to a built robot from its logs, and write its profile. Exits 1 if the fit is no better."""

import argparse
import json
import re
import shlex
from pathlib import Path


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "inputs",
        nargs="+",
        metavar="LOG",
        help="from `drive --record`; then any KEY=VALUE, such as actuator=metal_gears",
    )
    parser.add_argument("--name", required=True, help="the fitted robot's name, as in robot=NAME")
    parser.add_argument("--out", required=True, type=Path, metavar="DIR", help="the folder to give as --config-dir")
    parser.add_argument("--config-dir", type=Path, metavar="DIR", help="a folder of your own configs, by group")
    parser.add_argument("--force", action="store_true", help="replace a profile of this name")
    parser.add_argument("--json", action="store_true", help="print only JSON")


def run(args: argparse.Namespace) -> int:
    from sim2real.experiments.fitted import fit_logs
    from sim2real.files import user_path
    from sim2real.fit.report import summary

    overrides = [text for text in args.inputs if re.match(r"[+~]*[\w.*]+=", text) and not user_path(text).is_file()]
    logs = [user_path(text) for text in args.inputs if text not in overrides]
    done = fit_logs(logs, args.name, args.out, overrides, args.config_dir, args.force)
    if args.json:
        files = {"profile": done.profile and str(done.profile), "report": str(done.report)}
        print(json.dumps(done.fit.plain() | files, indent=2))
    elif done.profile:
        robot = ["--config-dir", str(args.out), f"robot={args.name}"]
        robot += ["actuator.impact_guard=true"] * done.fit.actuator.impact_guard
        print(f"{summary(done.fit)}\n\nWrote {done.profile} and {done.report}.")
        print(f"Judge a policy on it: sim2real eval POLICY {shlex.join(robot)}")
        print(f"Fine-tune one of your own: sim2real train init_from=POLICY {shlex.join(robot)}")
        if done.fit.robot.daemon:
            print(f"Or the shipped walker: sim2real train experiment=finetune {shlex.join(robot)}")
    else:
        print(f"{summary(done.fit)}\n\nThat is no better, so no profile was written. See {done.report}.")
    return 0 if done.profile else 1
