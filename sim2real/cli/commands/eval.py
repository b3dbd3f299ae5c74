"""Judge a policy in the CPU runtime. Exits 0 if it passes and 1 if it fails."""

import argparse
import json
from pathlib import Path


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("policy", metavar="POLICY", help="an ONNX file, a run folder, or a task's name")
    parser.add_argument("overrides", nargs="*", metavar="KEY=VALUE", help="such as randomization.vin_range=[6.5,6.5]")
    parser.add_argument("--config-dir", type=Path, metavar="DIR", help="a folder of your own configs, by group")
    parser.add_argument("--record", type=Path, metavar="DIR", help="write each trial's log there, for `compare`")
    parser.add_argument("--json", action="store_true", help="print only JSON")


def run(args: argparse.Namespace) -> int:
    from sim2real.evaluate import Bench, evaluate
    from sim2real.evaluate.checks import say_servos
    from sim2real.evaluate.text import format_scorecard
    from sim2real.experiments.conditions import conditions_for
    from sim2real.runtime import Policy

    policy = Policy.load(args.policy)
    config = conditions_for(policy, args.overrides, args.config_dir)
    card = evaluate(policy, Bench(config, args.record))
    say_servos(config.robot, config.actuator)
    print(json.dumps(card, indent=2) if args.json else format_scorecard(card))
    return 0 if card["passed"] else 1
