"""Watch and steer a policy in a browser, or record it with --video."""

import argparse
import math
import signal
from contextlib import closing, suppress
from pathlib import Path
from typing import Any

from sim2real.errors import InputError

HOST, PORT = "127.0.0.1", 8080
WALK_SECONDS = 10.0  # in a clip
CLIPS = (".csv", ".tsv", ".txt", ".jsonl")
SAG_FLOOR = 0.25  # of the nominal voltage
MAX_TWIST = 10.0  # [m/s or rad/s]


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("policy", metavar="POLICY", help="an ONNX file, a run folder, a shipped policy's name, or a clip's file")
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
    if Path(args.policy).suffix.lower() in CLIPS:
        return _show_clip(args)

    from sim2real.experiments.conditions import as_run, conditions_for, say_conditions
    from sim2real.play import video
    from sim2real.play.live import LiveRobot
    from sim2real.play.newest import Newest
    from sim2real.play.tour import tour_seconds
    from sim2real.runtime import Policy
    from sim2real.runtime.fitness import shared_chain
    from sim2real.runtime.repertoire import Repertoire

    trailing = [word for word in args.others if "=" in word and not Path(word).exists()]  # --with takes overrides too
    newest = None if args.video else Newest.of(args.policy)
    policies = [(newest and newest.poll()) or Policy.load(args.policy)]
    policies += [Policy.load(word) for word in args.others if word not in trailing]
    overrides = [*args.overrides, *trailing]
    config = conditions_for(policies[0], overrides, args.config_dir)
    if not args.video and not any("vin_min" in word for word in overrides):  # The battery's slider goes far down.
        floor = {"vin_min": min(config.randomization.vin_min or math.inf, SAG_FLOOR * config.robot.battery.voltage)}
        config = config.model_copy(update={"randomization": config.randomization.model_copy(update=floor)})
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

    def newer() -> Policy | None:
        policy = newest.poll() if newest else None
        return as_run(policy, config) if policy else None

    with closing(Viewer(live, *_address(args), newer)) as viewer:
        say_conditions(config, *repertoire.policies)
        return _serve(viewer)


def _show_clip(args: argparse.Namespace) -> int:
    from sim2real.experiments.checking import planned_motion
    from sim2real.experiments.compose import path_override, search_path
    from sim2real.messages import say
    from sim2real.play import motion, video

    if args.others or args.chain or args.twist:
        raise InputError("A clip is shown with no policy, so --with, --chain and --twist do nothing. Leave them out.")
    overrides = [
        "task=imitate",
        path_override("task.clip", args.policy),
        *args.overrides,
        *search_path(args.config_dir),
    ]
    robot, title, qpos, problems = planned_motion(overrides)
    for problem in problems:
        say(f"Problem: {problem}")
    if args.video:
        seconds = len(qpos) * robot.control_dt if args.seconds is None else args.seconds
        motion.film_motion(robot, qpos, args.video, seconds, args.size or video.SIZE)
        print(f"Video: {args.video}")
        return 0
    with closing(motion.MotionViewer(robot, qpos, title, *_address(args))) as viewer:
        return _serve(viewer)


def _address(args: argparse.Namespace) -> tuple[str, int]:
    return args.host or HOST, PORT if args.port is None else args.port


def _serve(viewer: Any) -> int:
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with suppress(KeyboardInterrupt):
        print(f"Open {viewer.url} in a browser. Ctrl-C ends it.", flush=True)
        viewer.run()
    return 0
