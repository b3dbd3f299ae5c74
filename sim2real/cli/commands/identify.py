"""Fit a servo to bench logs, or replay a fit on them."""

import argparse
import json
import math
import os
import shlex
import sys
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from sim2real.errors import InputError
from sim2real.messages import say

if TYPE_CHECKING:
    from sim2real.identify.logs import Log
    from sim2real.identify.study import Study

MODELS = ("m1", "m2", "m3", "m4", "m5", "m6")
RESAMPLES = 32
COUNTS = {  # the least and the most
    "generations": (1, 100_000),
    "starts": (1, 256),
    "folds": (0, 100),
    "resamples": (8, 1000),
    "seed": (0, 2**63),
    "threads": (1, 1024),
}
EFFORT = ("generations", "starts", "folds")
ONLY_FOR_FITTING = (*EFFORT, "servo", "error_gain", "model", "fit", "fix", "uncertainty", "resamples", "seed")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("logs", type=Path, metavar="LOG_DIR", help="a folder of logs from `sim2real record` or BAM, raw or processed")
    goal = parser.add_mutually_exclusive_group(required=True).add_argument
    goal("--out", type=Path, metavar="FILE.json", help="the fit to write, in BAM's format")
    goal("--evaluate", metavar="FILE.json", help="only replay this fit, or a shipped one such as xl330/m6")
    add("--servo", metavar="NAME", help="such as xl330; default: the one that the logs name")
    add("--error-gain", type=float, metavar="X", help="for a new servo: its duty per radian of error and unit of kp")
    add("--model", type=str.lower, choices=(*MODELS, "all"), help="default: the best on left-out logs")
    add("--fit", action="append", metavar="NAME", help="also fit this, such as command_delay or max_current")
    add("--fix", action="append", metavar="NAME=VALUE", help="hold a parameter, such as kt=0.36")
    add("--vin", type=float, metavar="VOLTS", help="the supply of logs that have no 'vin'")
    add("--uncertainty", type=Path, metavar="DIR", help="refit on resampled logs; write a randomization config in DIR")
    add("--resamples", type=int, metavar="N", help=f"how many refits ({RESAMPLES})")
    add("--folds", type=int, metavar="N", help="groups of logs to leave out in turn (4); 0 leaves none out")
    add("--starts", type=int, metavar="N", help="searches for the fit, of which the best counts (8)")
    add("--generations", type=int, metavar="N", help="the most for one search (300)")
    add("--seed", type=int, metavar="N", help="of the search (0)")
    add("--threads", type=int, metavar="N", help="default: one for each core")
    add("--report", type=Path, metavar="FILE.html", help="the page to write; default: beside --out")
    add("--json", action="store_true", help="print only JSON")


def run(args: argparse.Namespace) -> int:
    from sim2real.actuators.fits import ServoFit
    from sim2real.identify.logs import read_logs
    from sim2real.identify.report import is_report, write_report
    from sim2real.identify.study import Study

    _check_options(args)
    page = args.report or (args.out and args.out.with_suffix(".html"))
    if page:
        _check_writable(page, ".html", is_report, "a report")
    logs, notes = read_logs(args.logs, args.vin)
    for note in notes:
        say(note)
    if args.out:
        study, lines = _fit(args, logs)
    else:
        study, lines = Study.of_fit(logs, ServoFit.load(args.evaluate), args.threads), []
    if page:
        write_report(study, page)
        lines.insert(0, f"Report: {page}")
    print(json.dumps(study.plain(), indent=2) if args.json else study.text())
    if lines:
        print("", *lines, sep="\n", file=sys.stderr if args.json else sys.stdout)
    return 0


def _fit(args: argparse.Namespace, logs: "list[Log]") -> "tuple[Study, list[str]]":
    """The study, and what to say of the files that were written."""
    from sim2real.files import write_atomically, write_json
    from sim2real.identify import uncertainty
    from sim2real.identify.fitting import Effort
    from sim2real.identify.servo import Servo
    from sim2real.identify.study import Study

    _check_writable(args.out, ".json", _is_fit, "a servo fit")
    config = args.uncertainty and uncertainty.config_path(args.uncertainty, args.out)
    if config:
        _check_writable(config, ".yaml", uncertainty.is_config, "a config that identify wrote")
    servo = Servo.of(logs, args.servo, args.error_gain, _fixed(args.fix or []), args.fit or [])
    effort = Effort(**{name: getattr(args, name) for name in EFFORT if getattr(args, name) is not None})
    if args.model:
        models = list(MODELS) if args.model == "all" else [args.model]
    else:  # With nothing left out to compare them on, it is the largest.
        models = (servo.models() if min(len(logs), effort.folds) > 1 else []) or ["m6"]
    resamples = (args.resamples or RESAMPLES) if config else 0
    study = Study.by_fitting(logs, servo, models, effort, resamples, args.seed or 0, args.threads, say)

    write_json(args.out, study.chosen.fit.plain())
    from sim2real.experiments.compose import path_override

    lines, train = [f"Fit: {args.out}"], ["sim2real", "train", path_override("actuator.params", args.out)]
    if study.uncertainty:
        write_atomically(config, uncertainty.config_text(study.uncertainty, study.chosen.fit, logs))
        lines.append(f"Randomization: {config}")
        train += [f"randomization={config.stem}", "--config-dir", str(args.uncertainty)]
    return study, [*lines, f"Train on it: {shlex.join(train)}"]


def _check_options(args: argparse.Namespace) -> None:
    for name in ONLY_FOR_FITTING if args.evaluate is not None else ():
        if getattr(args, name) is not None:
            raise InputError(f"--{name.replace('_', '-')} would do nothing with --evaluate. Leave it out.")
    for name, (least, most) in COUNTS.items():
        if (value := getattr(args, name)) is not None and not least <= value <= most:
            raise InputError(f"--{name} must be from {least} to {most}, not {value}.")
    for name in ("error_gain", "vin"):
        if (value := getattr(args, name)) is not None and not 0 < value < math.inf:
            raise InputError(f"--{name.replace('_', '-')} must be a positive number, not {value:g}.")
    if args.folds == 1:
        raise InputError("--folds 1 would leave every log out. Use 2 or more, or 0 for none.")
    if args.resamples and not args.uncertainty:
        raise InputError("--resamples would do nothing without --uncertainty DIR. Add that, or leave it out.")


def _fixed(settings: list[str]) -> dict[str, float]:
    fixed = {}
    for setting in settings:
        name, _, value = (part.strip() for part in setting.partition("="))
        if name in fixed:
            raise InputError(f"--fix has '{name}' twice. Leave one out.")
        try:
            fixed[name] = float(value)
        except ValueError:
            raise InputError(f"Cannot read --fix '{setting}'. Write NAME=NUMBER, such as kt=0.36.") from None
    return fixed


def _check_writable(path: Path, suffix: str, is_ours: Callable[[Path], bool], kind: str) -> None:
    """Before the fit, so that none is wasted. Only a file of the same kind is replaced."""
    if path.suffix.lower() != suffix:
        raise InputError(f"{path} must end in {suffix}. Give it another name.")
    replaceable = not path.exists()
    with suppress(InputError):
        replaceable = replaceable or is_ours(path)
    if not replaceable:
        raise InputError(f"{path} exists and is not {kind}. Move it, or choose another name.")
    path.parent.mkdir(parents=True, exist_ok=True)
    if not os.access(path.parent, os.W_OK):
        raise InputError(f"Cannot write in the folder {path.parent}. Choose another.")


def _is_fit(path: Path) -> bool:
    from sim2real.files import read_json

    return {"kt", "model", "actuator"} <= read_json(path).keys()
