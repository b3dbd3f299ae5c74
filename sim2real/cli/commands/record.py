"""Swing a pendulum with one Dynamixel, and write logs for `identify`."""

import argparse
import os
from itertools import product
from pathlib import Path

from sim2real.errors import InputError
from sim2real.identify.trajectories import TRAJECTORIES


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--port", required=True, metavar="DEVICE", help="the serial port, such as /dev/ttyUSB0")
    add("--out", required=True, type=Path, metavar="LOG_DIR", help="the folder to add the logs to")
    add("--mass", required=True, type=float, metavar="KG", help="of the weight")
    add("--length", required=True, type=float, metavar="M", help="from the servo's axis to the weight's centre")
    add("--arm-mass", required=True, type=float, metavar="KG", help="of the arm without the weight")
    add("--kp", nargs="+", type=int, default=[100, 200, 400], metavar="N", help="position P gains (100 200 400)")
    add("--trajectory", nargs="+", choices=TRAJECTORIES, default=[*TRAJECTORIES], help="default: all four")
    add("--id", type=int, default=1, metavar="N", help="the servo's id (1)")
    add("--baud", type=int, default=1_000_000, metavar="RATE", help="the servo's baud rate (1000000)")
    add("--zero", type=int, default=2048, metavar="COUNTS", help="the servo's position when the arm hangs (2048)")
    add("--yes", action="store_true", help="start without asking")


def run(args: argparse.Namespace) -> int:
    from sim2real.deploy.hardware.busmap import BAUD_RATES, MAX_ID
    from sim2real.deploy.hardware.table import COUNTS_PER_TURN, REGISTERS
    from sim2real.identify.logs import header_number
    from sim2real.identify.record import bench_map, record

    pendulum = {key: header_number(vars(args), key, zero=key != "length") for key in ("mass", "arm_mass", "length")}
    _, max_gain = REGISTERS["position_p_gain"].limits or (0, 0)
    for option, values, least, most in (
        ("kp", args.kp, 1, max_gain),
        ("id", [args.id], 0, MAX_ID),
        ("zero", [args.zero], 0, COUNTS_PER_TURN - 1),
    ):
        if not least <= min(values) <= max(values) <= most:
            raise InputError(f"--{option} must be from {least} to {most}.")
    if args.baud not in BAUD_RATES:
        raise InputError(f"--baud must be one of {', '.join(map(str, BAUD_RATES))}.")
    args.out.mkdir(parents=True, exist_ok=True)
    if not os.access(args.out, os.W_OK):
        raise InputError(f"Cannot write in the folder {args.out}. Give --out another.")

    runs = [(trajectory, kp) for kp, trajectory in product(args.kp, args.trajectory)]
    bus_map = bench_map(args.id, args.zero, args.baud)
    return record(args.port, bus_map, pendulum, runs, args.out, print if args.yes else _confirm, print)


def _confirm(warning: str) -> None:
    try:
        answer = input(f"{warning} Start? [y/N] ")
    except EOFError:
        answer = ""
    if answer.strip().lower() not in ("y", "yes"):
        raise InputError("Not started. Answer y, or give --yes.")
