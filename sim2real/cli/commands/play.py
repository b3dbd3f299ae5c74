"""Watch and steer a policy in a browser, or record it with --video."""

import argparse
import math
import signal
from contextlib import closing, suppress
from pathlib import Path

from sim2real.errors import InputError

HOST, PORT = "127.0.0.1", 8080
WALK_SECONDS = 10.0  # in a clip
MAX_TWIST = 10.0  # [m/s or rad/s]


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("policy", metavar="POLICY", help="an ONNX file, a run folder, or a task's name")
    add("overrides", nargs="*", metavar="KEY=VALUE", help="as for eval, such as actuator=bam")
    add(
        "--with",
        dest="others",
        nargs="+",
        action="extend",
        default=[],
        metavar="POLICY",
        help="more policies to switch to, such as sitstand",
    )
    add("--config-dir", type=Path, metavar="DIR", help="a folder of your own configs, by group")
    add("--chain", choices=("raw", "daemon"), help="the action chain; by default the daemon's if it trained on that")
    add("--twist", nargs=3, type=float, metavar=("VX", "VY", "YAW"), help="the command in m/s and rad/s")
    add("--host", help=f"the address to listen on; by default {HOST}, which only this machine reaches")
    add("--port", type=int, help=f"by default {PORT}; if it is taken, the next free one")
    add("--video", type=Path, metavar="FILE", help="write an .mp4 or .gif, with no browser or display")
    add("--seconds", type=float, help="of video; by default 10 for a walk, and what each move needs")
    add("--size", nargs=2, type=int, metavar=("WIDTH", "HEIGHT"), help="of the video; by default 640 480")


def run(args: argparse.Namespace) -> int:
    for option in ("host", "port") if args.video else ("seconds", "size"):
        if getattr(args, option) is not None:
            raise InputError(
                f"--{option} would do nothing {'with' if args.video else 'without'} --video. Leave it out."
            )
    if args.twist and not all(math.fabs(value) <= MAX_TWIST for value in args.twist):
        raise InputError(f"--twist is in m/s and rad/s. Give three numbers within {MAX_TWIST:g} of zero.")

    from sim2real.experiments.conditions import as_run, conditions_for, say_conditions
    from sim2real.play import video
    from sim2real.play.live import LiveRobot
    from sim2real.play.tour import tour_seconds
    from sim2real.runtime import Policy
    from sim2real.runtime.fitness import shared_chain
    from sim2real.runtime.repertoire import Repertoire

    trailing = [word for word in args.others if "=" in word and not Path(word).exists()]  # --with takes overrides too
    policies = [Policy.load(source) for source in (args.policy, *(w for w in args.others if w not in trailing))]
    config = conditions_for(policies[0], [*args.overrides, *trailing], args.config_dir)
    repertoire = Repertoire([as_run(policy, config) for policy in policies])
    if any(args.twist or ()) and not repertoire.walker:
        raise InputError("None of the policies walks, so --twist would do nothing. Add a walking one with --with.")
    if args.twist and args.video and repertoire.moves:
        raise InputError(f"A clip that holds --twist would never show the {next(iter(repertoire.moves))}. Drop one.")
    seconds = args.seconds
    if seconds is None:
        seconds = WALK_SECONDS if args.twist else min(tour_seconds(repertoire, WALK_SECONDS), video.MAX_SECONDS)
    size = args.size or video.SIZE
    if args.video:
        video.check_clip(args.video, seconds, size)
    if config.randomization.daemon_share:
        raise InputError("randomization.daemon_share would do nothing: there is one robot. Use --chain.")
    if args.chain == "daemon" and not config.robot.daemon:
        raise InputError("The robot has no onboard daemon, so --chain daemon would not be true of it. Leave it out.")
    live = LiveRobot(
        repertoire, config, bool(config.robot.daemon) and (args.chain or shared_chain(repertoire.policies)) == "daemon"
    )
    live.twist[:] = args.twist or 0.0
    if args.video:
        say_conditions(config, *repertoire.policies)
        video.film(live, args.video, seconds, size, tour=args.twist is None)
        print(f"Video: {args.video}")
        return 0

    from sim2real.play.viewer import Viewer

    with closing(Viewer(live, args.host or HOST, PORT if args.port is None else args.port)) as viewer:
        say_conditions(config, *repertoire.policies)
        signal.signal(signal.SIGTERM, signal.default_int_handler)
        with suppress(KeyboardInterrupt):
            print(f"Open {viewer.url} in a browser. Ctrl-C ends it.", flush=True)
            viewer.run()
    return 0
