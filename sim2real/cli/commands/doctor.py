"""Find the servos on a port, and name what is wrong. It moves nothing. Exits 1 if something is."""

import argparse
from contextlib import suppress
from pathlib import Path

from sim2real.errors import InputError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("policy", nargs="?", metavar="POLICY", help="the policy to check the servos against")
    parser.add_argument("--port", required=True, metavar="DEVICE", help="the serial port, such as /dev/ttyUSB0")
    parser.add_argument("--bus", type=Path, metavar="FILE", help="the bus map; default: the policy's, if it has one")


def run(args: argparse.Namespace) -> int:
    from sim2real.deploy.hardware.busmap import BusMap, NoBusMap
    from sim2real.deploy.hardware.doctor import examine
    from sim2real.deploy.hardware.port import PortLost
    from sim2real.runtime import Policy

    policy, bus_map = Policy.load(args.policy) if args.policy else None, None
    if policy:
        with suppress(NoBusMap):
            bus_map = BusMap.for_policy(policy, args.bus)
    elif args.bus:
        bus_map = BusMap.named(args.bus)
    try:
        problems = dict.fromkeys(examine(args.port, policy, bus_map, print))
    except PortLost as lost:
        raise InputError(str(lost)) from None
    for problem in problems:
        print(f"problem: {problem}")
    if not problems:
        print("Nothing is wrong." + ("" if bus_map else " `sim2real calibrate` makes the bus map."))
    return int(bool(problems))
