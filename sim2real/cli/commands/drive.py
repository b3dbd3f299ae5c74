"""Run a policy on real servos. Exits 1 after a safety stop, or 3, 4 or 5 if the log, gamepad or terminal failed."""

import argparse
import math
from pathlib import Path
from typing import TYPE_CHECKING

from sim2real.errors import InputError
from sim2real.messages import say

if TYPE_CHECKING:
    from sim2real.runtime import Policy
    from sim2real.runtime.repertoire import Repertoire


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
    source.add_argument(
        "--gamepad",
        nargs="?",
        const="",
        metavar="WHICH",
        help="instead of the keyboard; a name or a device among several",
    )
    source.add_argument(
        "--twist", nargs=3, type=float, metavar=("VX", "VY", "YAW"), help="one command [m/s, rad/s], for --seconds"
    )
    source.add_argument(
        "--routine", action="store_true", help="in place of the policy, play the motions for `sim2real fit`, in the air"
    )
    source.add_argument(
        "--limp", action="store_true", help="leave the torque off, and record a trick that you show by posing the robot"
    )
    parser.add_argument("--seconds", type=float, default=math.inf, help="how long the policy runs at most")
    parser.add_argument(
        "--chain",
        choices=("raw", "daemon"),
        help="the action chain; by default the daemon's if the policies trained on that",
    )
    parser.add_argument(
        "--force", action="store_true", help="run a policy that has not passed, or on a chain that it never trained on"
    )
    parser.add_argument("--record", type=Path, metavar="FILE", help="write a log for `sim2real compare` and `fit`")


def run(args: argparse.Namespace) -> int:
    from sim2real.deploy.hardware.busmap import BusMap
    from sim2real.deploy.hardware.controls import Controls, Keyboard
    from sim2real.deploy.hardware.drive import Options, drive
    from sim2real.deploy.hardware.gamepad import Gamepad
    from sim2real.interface.role import TIMED
    from sim2real.runtime.fitness import shared_chain, trained_chains, unproven
    from sim2real.runtime.repertoire import Repertoire

    repertoire = Repertoire.for_hardware([args.policy, *args.others], _from_model)
    if not args.seconds > 0:
        raise InputError(f"--seconds must be over 0, not {args.seconds:g}.")
    if args.routine or args.limp:
        return _record_only(args, repertoire)
    moves = list(repertoire.moves)
    if repertoire.resting.interface.role.slot in TIMED:
        raise InputError(
            f"Nothing would balance the robot before and after the {moves[0]}. "
            f"Give a walking policy too, as in `sim2real drive velocity --with {args.policy}`."
        )
    chain = args.chain or shared_chain(repertoire.policies)
    if chain not in repertoire.resting.interface.chains:
        raise InputError(
            "The policy's robot has no onboard daemon, and it never trained on that chain. Use --chain raw."
        )
    for policy in repertoire.policies:
        if (doubt := unproven(policy)) and not args.force:
            raise InputError(
                f"{doubt}. Train it further, or judge it with `sim2real export`. --force runs it as it is."
            )
        if chain not in trained_chains(policy) and not args.force:
            raise InputError(f"{policy.name} never trained on the {chain} chain. Leave out --chain, or add --force.")
    bus_map = BusMap.for_policy(repertoire.policies[0], args.bus)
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
    elif args.gamepad is not None:
        controls = Gamepad(args.gamepad, bus_map.max_twist, repertoire)
    else:
        controls = Keyboard(0, bus_map.max_twist, moves)
    for policy in (policy for policy in repertoire.policies if policy.foreign):
        interface = policy.interface
        say(f"{policy.name} says that its role is {interface.role.slot}, at {1 / interface.control_dt:g} Hz.")
    with controls:
        return drive(repertoire, args.port, bus_map, controls, Options(chain == "daemon", args.seconds, args.record))


def _record_only(args: argparse.Namespace, repertoire: "Repertoire") -> int:
    from sim2real.deploy.hardware.busmap import BusMap
    from sim2real.deploy.hardware.controls import Controls
    from sim2real.deploy.hardware.drive import Options, drive
    from sim2real.deploy.hardware.limp import LimpRun
    from sim2real.deploy.hardware.routine import RoutineRun

    flag, kind = ("--limp", LimpRun) if args.limp else ("--routine", RoutineRun)
    if args.others or args.chain or args.force:
        raise InputError(f"With {flag} no policy runs, so --with, --chain and --force do nothing. Leave them out.")
    if not args.record:
        raise InputError(f"{flag} is for its log. Add --record FILE.")
    bus_map, controls = BusMap.for_policy(repertoire.policies[0], args.bus), Controls((0.0, 0.0, 0.0))
    controls.help = (
        "Ctrl-C ends it." if args.limp else "Ctrl-C turns the torque off at once. The robot is limp at the end, too."
    )
    return drive(repertoire, args.port, bus_map, controls, Options(False, args.seconds, args.record), kind)


def _from_model(policy: "Policy") -> "Policy":
    """With what an older file lacks, if this computer has the full install and the robot's model."""
    try:
        from sim2real.experiments.conditions import as_run, conditions_for

        return as_run(policy, conditions_for(policy, []))
    except (ModuleNotFoundError, InputError):
        return policy
