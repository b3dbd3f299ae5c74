"""Run a policy on Dynamixel servos. Exits 1 if it had to stop for safety."""

import argparse
import math
from pathlib import Path

from sim2real.errors import InputError
from sim2real.messages import say


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("policy", metavar="POLICY", help="an ONNX file, a run folder, or a task's name")
    parser.add_argument(
        "--with",
        dest="others",
        nargs="+",
        action="extend",
        default=[],
        metavar="POLICY",
        help="more policies to switch to, such as sitstand",
    )
    parser.add_argument("--port", required=True, metavar="DEVICE", help="the serial port, such as /dev/ttyUSB0")
    parser.add_argument("--bus", type=Path, metavar="FILE", help="the bus map that `sim2real calibrate` wrote")
    source = parser.add_mutually_exclusive_group()
    source.add_argument("--gamepad", type=Path, metavar="DEVICE", help="such as /dev/input/js0; default: the keyboard")
    source.add_argument(
        "--twist", nargs=3, type=float, metavar=("VX", "VY", "YAW"), help="one command [m/s, rad/s], for --seconds"
    )
    parser.add_argument("--seconds", type=float, default=math.inf, help="how long the policy runs at most")
    parser.add_argument(
        "--chain",
        choices=("raw", "daemon"),
        default="raw",
        help="daemon: with the onboard software's scale and filters",
    )
    parser.add_argument("--record", type=Path, metavar="FILE", help="write a log for `sim2real compare`")


def run(args: argparse.Namespace) -> int:
    from sim2real.deploy.hardware.busmap import BusMap
    from sim2real.deploy.hardware.controls import Controls, Gamepad, Keyboard
    from sim2real.deploy.hardware.drive import Options, drive
    from sim2real.interface.role import TIMED
    from sim2real.runtime.repertoire import Repertoire

    repertoire = Repertoire.for_hardware([args.policy, *args.others])
    moves = list(repertoire.moves)
    if repertoire.resting.interface.role.slot in TIMED:
        raise InputError(
            f"Nothing would balance the robot before and after the {moves[0]}. "
            f"Give a walking policy too, as in `sim2real drive velocity --with {args.policy}`."
        )
    bus_map = BusMap.for_policy(repertoire.policies[0], args.bus)
    if args.chain not in repertoire.resting.interface.chains:
        raise InputError(
            "The policy's robot has no onboard daemon, and it never trained on that chain. Use --chain raw."
        )
    if not args.seconds > 0:
        raise InputError(f"--seconds must be over 0, not {args.seconds:g}.")
    if args.twist:
        if moves:
            raise InputError(f"With --twist nobody can ask for the {moves[0]}. Use the keyboard or --gamepad.")
        if any(args.twist) and not repertoire.walker:
            raise InputError("None of the policies walks, so --twist must be 0 0 0. Add a walking one with --with.")
        if args.seconds == math.inf:
            raise InputError("With --twist nobody steers, so the run needs an end. Add --seconds.")
        if not all(abs(speed) <= limit for speed, limit in zip(args.twist, bus_map.max_twist, strict=True)):
            raise InputError(
                f"--twist is beyond the bus map's max_twist, {bus_map.max_twist}. Lower it, or raise that."
            )
        controls = Controls(args.twist)
    elif args.gamepad:
        controls = Gamepad(args.gamepad, bus_map.max_twist, moves)
    else:
        controls = Keyboard(0, bus_map.max_twist, moves)
    if repertoire.resting.foreign:
        say(f"It runs at {1 / repertoire.resting.interface.control_dt:g} Hz, as its metadata says.")
    with controls:
        options = Options(args.chain == "daemon", args.seconds, args.record)
        return drive(repertoire, args.port, bus_map, controls, options, say)
