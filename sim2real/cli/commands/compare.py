"""Replay a log in simulation, and plot the gap at each joint."""

import argparse
import json
import math
import os
from pathlib import Path
from typing import Any

from sim2real.errors import InputError

NOMINAL = ("randomization=none", "randomization.vin_min=0.1")  # The log has the voltage, with its sag.


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "log", type=Path, metavar="LOG", help="from `drive --record`, `eval --record` or `robotctl monitor --json`"
    )
    parser.add_argument("overrides", nargs="*", metavar="KEY=VALUE", help="such as actuator.params=my_servo.json")
    parser.add_argument("--config-dir", type=Path, metavar="DIR", help="a folder of your own configs, by group")
    parser.add_argument("--out", type=Path, metavar="FILE", help="the plot: PNG, SVG or PDF; default: LOG as .png")
    parser.add_argument("--json", action="store_true", help="print only JSON")


def run(args: argparse.Namespace) -> int:
    from sim2real.evaluate.gap_plot import FORMATS, plot_gaps
    from sim2real.evaluate.replay import replay
    from sim2real.experiments.conditions import conditions_for, say_conditions
    from sim2real.runtime.recording import Recording

    log = Recording.load(args.log)
    out = args.out or args.log.with_suffix(".png")
    if out.suffix.lower() not in FORMATS or not out.parent.is_dir() or out.resolve() == args.log.resolve():
        raise InputError(
            f"Cannot write the plot to {out}. Give --out a {' or '.join(FORMATS)} file in a folder that exists."
        )
    if not os.access(out.parent, os.W_OK):
        raise InputError(f"Cannot write the plot into {out.parent}, which is read-only. Give --out a file elsewhere.")
    config = conditions_for(log, [*NOMINAL, *args.overrides], args.config_dir)
    if config.randomization.vin_range or config.randomization.daemon_share:
        raise InputError(
            "A replay takes the voltage and the targets from the log. Leave out vin_range and daemon_share."
        )
    comparison = replay(log, config)
    plot_gaps(comparison, out)
    say_conditions(config, log)
    figures = comparison.plain()
    print(json.dumps(figures, indent=2) if args.json else f"{_table(figures)}\nWrote {out}.")
    return 0


def _table(figures: dict[str, Any]) -> str:
    width = max(map(len, ["joint", *figures["joints"]]))
    lines = ["Recorded minus simulated, in degrees:", f"{'joint':<{width}}     rms    mean     max"]
    for name, row in figures["joints"].items():
        lines.append(f"{name:<{width}}" + "".join(f"{math.degrees(value):8.2f}" for value in row.values()))
    lines.append(f"{'all':<{width}}{math.degrees(figures['rms']):8.2f}")
    for name, row in figures["left_out"].items():
        lines.append(f"Left out: {name}, {row['ticks']} ticks with an rms of {math.degrees(row['rms']):.2f}.")
    return "\n".join([*lines, *(f"warning: {warning}" for warning in figures["warnings"])])
