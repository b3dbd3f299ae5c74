"""Watch and steer a policy in a browser, or record it with --video."""

import argparse
import math
import signal
from contextlib import closing, suppress
from pathlib import Path

from sim2real.errors import InputError

HOST, PORT = "127.0.0.1", 8080
MAX_TWIST = 10.0  # [m/s or rad/s]


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("policy", metavar="POLICY", help="an ONNX file, a run folder, or a task's name")
    add("overrides", nargs="*", metavar="KEY=VALUE", help="as for eval, such as actuator=bam")
    add("--config-dir", type=Path, metavar="DIR", help="a folder of your own configs, by group")
    add("--chain", choices=("raw", "daemon"), help="the action chain; by default the daemon's if it trained on that")
    add("--twist", nargs=3, type=float, metavar=("VX", "VY", "YAW"), help="the command in m/s and rad/s")
    add("--host", help=f"the address to listen on; by default {HOST}, which only this machine reaches")
    add("--port", type=int, help=f"by default {PORT}; if it is taken, the next free one")
    add("--video", type=Path, metavar="FILE", help="write an .mp4 or .gif, with no browser or display")
    add("--seconds", type=float, help="of video; by default 10")
    add("--size", nargs=2, type=int, metavar=("WIDTH", "HEIGHT"), help="of the video; by default 640 480")


def run(args: argparse.Namespace) -> int:
    for option in ("host", "port") if args.video else ("seconds", "size"):
        if getattr(args, option) is not None:
            raise InputError(
                f"--{option} would do nothing {'with' if args.video else 'without'} --video. Leave it out."
            )
    if args.twist and not all(math.fabs(value) <= MAX_TWIST for value in args.twist):
        raise InputError(f"--twist is in m/s and rad/s. Give three numbers within {MAX_TWIST:g} of zero.")

    from sim2real.bundle.daemon import trained_chains
    from sim2real.cli.conditions import conditions_for
    from sim2real.play import video
    from sim2real.play.live import LiveRobot
    from sim2real.runtime import Policy

    seconds, size = video.SECONDS if args.seconds is None else args.seconds, args.size or video.SIZE
    if args.video:
        video.check_clip(args.video, seconds, size)
    policy = Policy.load(args.policy)
    config = conditions_for(policy, args.overrides, args.config_dir)
    if config.randomization.daemon_share:
        raise InputError("randomization.daemon_share would do nothing: there is one robot. Use --chain.")
    live = LiveRobot(policy, config, (args.chain or trained_chains(policy)[0]) == "daemon")
    live.twist[:] = args.twist or 0.0
    if args.video:
        video.film(live, args.video, seconds, size, tour=args.twist is None)
        print(f"Video: {args.video}")
        return 0

    from sim2real.play.viewer import Viewer

    with closing(Viewer(live, args.host or HOST, PORT if args.port is None else args.port)) as viewer:
        signal.signal(signal.SIGTERM, signal.default_int_handler)
        with suppress(KeyboardInterrupt):
            print(f"Open {viewer.url} in a browser. Ctrl-C ends it.", flush=True)
            viewer.run()
    return 0
