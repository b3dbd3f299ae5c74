"""Find each joint's zero and direction and the IMU's mounting, by hand, with the torque off."""

import argparse
import os
from pathlib import Path

from sim2real.errors import InputError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("policy", metavar="POLICY", help="any policy for this robot: it names the joints")
    parser.add_argument("--port", required=True, metavar="DEVICE", help="the serial port, such as /dev/ttyUSB0")
    parser.add_argument("--out", required=True, type=Path, metavar="FILE", help="the bus map to write")
    parser.add_argument("--bus", type=Path, metavar="FILE", help="the bus map to start from; default: the shipped one")


def run(args: argparse.Namespace) -> int:
    from sim2real.deploy.hardware.busmap import BusMap
    from sim2real.deploy.hardware.calibrate import calibrate
    from sim2real.deploy.hardware.robot import BusRobot
    from sim2real.deploy.hardware.safety import before_torque
    from sim2real.runtime import Policy

    bus_map = BusMap.for_policy(Policy.load(args.policy), args.bus)
    if args.out.exists():
        raise InputError(f"{args.out} already exists. Give --out a new name, or remove it.")
    if not (args.out.parent.is_dir() and os.access(args.out.parent, os.W_OK)):
        raise InputError(f"Cannot write in the folder {args.out.parent}. Give --out another.")
    with before_torque(bus_map), BusRobot.open(args.port, bus_map) as robot:
        calibrate(robot, _ask, print).save(args.out)
    print(f"Wrote {args.out}. Give it to `sim2real drive` with --bus.")
    return 0


def _ask(instruction: str) -> None:
    try:
        input(f"{instruction} Then press Enter. ")
    except EOFError:
        raise InputError("The input ended before the calibration did. Run it in a terminal.") from None
