"""Vet a task's reward: what doing nothing earns. Exits 0 if it passes and 1 with a warning."""

import argparse
import json
from pathlib import Path


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("overrides", nargs="*", metavar="KEY=VALUE", help="as for train, such as task=velocity")
    parser.add_argument("--policy", metavar="POLICY", help="one to compare: an ONNX file, a run folder, a task's name")
    parser.add_argument("--config-dir", type=Path, metavar="DIR", help="a folder of your own configs, by group")
    parser.add_argument("--json", action="store_true", help="print only JSON")


def run(args: argparse.Namespace) -> int:
    from sim2real.errors import InputError
    from sim2real.experiments.api import compose
    from sim2real.experiments.compose import parse_overrides

    for override in parse_overrides(args.overrides):
        if override.is_sweep_override():
            raise InputError(f"'{override.input_line}' lists several values. Give one, or a range as [low,high].")
        if override.key_or_group == "resume" and override.value():
            raise InputError("audit does not read a run's settings. Give the run's overrides, and --policy RUN.")
    config = compose(args.overrides, config_dir=args.config_dir)

    from sim2real.evaluate.checks import say_servos
    from sim2real.evaluate.scorecard import finite
    from sim2real.learn.audit.findings import audit
    from sim2real.report.audit import format_audit
    from sim2real.runtime import Policy

    result = finite(audit(config, None if args.policy is None else Policy.load(args.policy)))
    say_servos(config.robot, config.actuator)
    print(json.dumps(result, indent=2) if args.json else format_audit(result))
    return 0 if result["passed"] else 1
