"""Swing a pendulum with one Dynamixel or Feetech servo, and write logs for `identify`."""

import argparse
import os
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
    add("--kp", nargs="+", type=int, metavar="N", help="position P gains (Dynamixel: 100 200 400; Feetech: 8 16 32)")
    add("--trajectory", nargs="+", choices=TRAJECTORIES, default=[*TRAJECTORIES], help="default: all four")
    add("--id", type=int, default=1, metavar="N", help="the servo's id (1)")
    add("--baud", type=int, default=1_000_000, metavar="RATE", help="the servo's baud rate (1000000)")
    add("--zero", type=int, default=2048, metavar="COUNTS", help="the servo's position when the arm hangs (2048)")
    add("--yes", action="store_true", help="start without asking")


def run(args: argparse.Namespace) -> int:
    from sim2real.deploy.hardware.busmap import FAMILIES
    from sim2real.deploy.hardware.table import COUNTS_PER_TURN
    from sim2real.identify.logs import header_number
    from sim2real.identify.record import bench_map, record

    pendulum = {key: header_number(vars(args), key, zero=key != "length") for key in ("mass", "arm_mass", "length")}
    families = FAMILIES.values()
    _check_range("kp", args.kp or [1], 1, max(family.max_gain for family in families))
    _check_range("id", [args.id], 0, max(family.max_id for family in families))
    _check_range("zero", [args.zero], 0, COUNTS_PER_TURN - 1)
    if args.baud not in (rates := sorted({rate for family in families for rate in family.baud_rates})):
        raise InputError(f"--baud must be one of {', '.join(map(str, rates))}.")
    args.out.mkdir(parents=True, exist_ok=True)
    if not os.access(args.out, os.W_OK):
        raise InputError(f"Cannot write in the folder {args.out}. Give --out another.")

    bus_map = bench_map(args.port, args.id, args.zero, args.baud)
    gains = args.kp or list(bus_map.table.bench_gains)
    _check_range("kp", gains, 1, bus_map.table.max_gain)
    confirm = print if args.yes else _confirm
    return record(args.port, bus_map, pendulum, gains, args.trajectory, args.out, confirm, print)


def _check_range(option: str, values: list[int], least: int, most: int) -> None:
    if not least <= min(values) <= max(values) <= most:
        raise InputError(f"--{option} must be from {least} to {most}.")


def _confirm(warning: str) -> None:
    try:
        answer = input(f"{warning} Start? [y/N] ")
    except EOFError:
        answer = ""
    if answer.strip().lower() not in ("y", "yes"):
        raise InputError("Not started. Answer y, or give --yes.")
