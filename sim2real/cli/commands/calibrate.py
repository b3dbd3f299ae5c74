"""Find each joint's servo, zero and direction and the IMU's mounting, by hand, with the torque off."""

import argparse
import os
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from sim2real.errors import InputError

if TYPE_CHECKING:
    from sim2real.deploy.hardware.busmap import BusMap
    from sim2real.runtime import Policy


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("policy", metavar="POLICY", help="any policy for this robot: it names the joints")
    add("--port", metavar="DEVICE", help="the serial port, such as /dev/ttyUSB0")
    add("--out", type=Path, metavar="FILE", help="the bus map to write")
    add("--bus", type=Path, metavar="FILE", help="the bus map to start from; default: the policy's, or a draft")
    add("--imu", metavar="NAME[:DEVICE]", help="in place of that map's, such as bno055:/dev/i2c-1 or microduck")
    mode = parser.add_mutually_exclusive_group()
    mode.add_argument("--check", action="store_true", help="only compare the robot with the map; exits 1 if it differs")
    mode.add_argument("--draft", action="store_true", help="only write the map to start from, with no robot")


def run(args: argparse.Namespace) -> int:
    from sim2real.deploy.hardware.calibrate import calibrate, differences
    from sim2real.runtime import Policy

    for option, needed, mode in (("port", not args.draft, "--draft"), ("out", not args.check, "--check")):
        if bool(getattr(args, option)) != needed:
            raise InputError(f"Give --{option}." if needed else f"{mode} has no use for --{option}. Leave it out.")
    if args.out and args.out.exists():
        raise InputError(f"{args.out} already exists. Give --out a new name, or remove it.")
    if args.out and not (args.out.parent.is_dir() and os.access(args.out.parent, os.W_OK)):
        raise InputError(f"Cannot write in the folder {args.out.parent}. Give --out another.")
    policy = Policy.load(args.policy)
    bus_map = _starting_map(policy, args)
    if args.draft:
        replace(bus_map, calibrated=False).save(args.out)
        print(f"Wrote {args.out}. Give it to `sim2real calibrate` on the robot with --bus.")
        return 0

    limits = policy.interface.limits
    measured = calibrate(args.port, bus_map, limits.ranges if limits else {}, _ask, print, any_ids=args.check)
    if args.check:
        problems = differences(bus_map, measured)
        print("\n".join(f"problem: {problem}" for problem in problems) or "The robot is as its bus map says.")
        return int(bool(problems))
    measured.save(args.out)
    print(f"Wrote {args.out}. Give it to `sim2real drive` with --bus.")
    return 0


def _starting_map(policy: "Policy", args: argparse.Namespace) -> "BusMap":
    from sim2real.deploy.hardware.busmap import BusMap, NoBusMap

    try:
        bus_map = BusMap.for_policy(policy, args.bus)
    except NoBusMap:
        if args.check:
            raise
        try:
            from sim2real.deploy.draft import draft_map
            from sim2real.experiments.conditions import conditions_for
        except ModuleNotFoundError:
            raise InputError(
                "A first bus map comes from the robot's model, which needs the full install. There, run "
                f"`sim2real calibrate {args.policy} --draft --out draft.json`, and give that file here with --bus."
            ) from None
        conditions = conditions_for(policy, [])
        bus_map = draft_map(conditions.checked_robot(), conditions.actuator, policy)
    return bus_map.with_imu(*args.imu.split(":", 1)) if args.imu else bus_map


def _ask(instruction: str) -> None:
    try:
        input(f"{instruction} Then press Enter. ")
    except EOFError:
        raise InputError("The input ended before the calibration did. Run it in a terminal.") from None
