"""Judge a policy and bundle it for the robot. Exits 1, with nothing written, if it fails its scorecard."""

import argparse
import re
import sys
import tempfile
from pathlib import Path
from typing import TYPE_CHECKING, Any

from sim2real.errors import InputError
from sim2real.files import user_path

if TYPE_CHECKING:
    from sim2real.evaluate import EvalConfig
    from sim2real.runtime import Policy

PREVIEW_SECONDS, PREVIEW_SIZE = 6.0, (480, 360)  # of a walk; a move takes its own time
# The scorecard's other conditions, and the size that its limits follow, are not the exporter's to ease.
ABOUT_THE_ROBOT = r"(robot(?!\.(scale|daemon))|actuator|physics|randomization\.vin_(range|min))\b"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "run",
        metavar="RUN",
        help="a run folder; a checkpoint; an ONNX file; a shipped policy's name; hf://USER/REPOSITORY",
    )
    add("overrides", nargs="*", metavar="KEY=VALUE", help="the robot to judge it on, such as robot.path=FILE.xml")
    add("--out", metavar="DIR", type=Path, required=True, help="the folder to write the bundle into")
    add("--name", help="the policy's name on the robot; by default its task's or clip's")
    add("--force", action="store_true", help="export it even if it fails its scorecard")
    add(
        "--for",
        dest="runtime",
        choices=("daemon", "drive"),
        default="daemon",
        help="what will run it: the robot's onboard daemon (the default), or `sim2real drive` on any robot",
    )
    add("--no-preview", action="store_true", help="leave out the clip")
    add("--config-dir", type=Path, metavar="DIR", help="a folder of your own configs, by group")


def run(args: argparse.Namespace) -> int:
    from sim2real.deploy.bundle import daemon
    from sim2real.deploy.bundle.complete import completed
    from sim2real.deploy.bundle.folder import check_replaceable, write_bundle
    from sim2real.deploy.bundle.manifest import manifest
    from sim2real.deploy.bundle.rise import with_rise
    from sim2real.evaluate import Bench, evaluate
    from sim2real.evaluate.checks import say_servos
    from sim2real.evaluate.foreign import on_robot
    from sim2real.evaluate.text import format_scorecard
    from sim2real.evaluate.trained import known_settings
    from sim2real.experiments.conditions import conditions_for

    if args.name is not None and not re.fullmatch(r"[A-Za-z0-9][\w.-]{0,63}", args.name, re.ASCII):
        raise InputError(f"{args.name!r} cannot be a policy's name. Use up to 64 letters, digits, '-', '_' and '.'.")
    for override in args.overrides:
        if not re.match(ABOUT_THE_ROBOT, override.lstrip("+")):
            raise InputError(
                f"'{override}' would change the scorecard. Set only the robot's hardware, actuator or physics keys."
            )
    check_replaceable(args.out)
    policy = _policy(args.run)
    conditions = conditions_for(policy, args.overrides, args.config_dir)
    if policy.foreign:
        policy = on_robot(policy, conditions.checked_robot())
    if args.runtime == "daemon" and (objection := daemon.objection(policy, conditions.actuator)):
        raise InputError(
            f"The onboard daemon cannot run this policy: {objection}. For a robot of your own, add --for drive."
        )
    if not daemon.warms_up(policy):
        raise InputError("The policy's first output is not finite, so no robot can run it. Use an earlier checkpoint.")

    policy = completed(policy, conditions, args.runtime == "daemon")
    task = known_settings(policy)
    documents = task.documents(conditions.checked_robot()) if task else {}
    check_replaceable(args.out, documents)
    say_servos(conditions.robot, conditions.actuator)
    print("Judging the policy...", file=sys.stderr)
    card = evaluate(policy, Bench(conditions))
    card = with_rise(card, policy, conditions) if args.runtime == "daemon" else card
    print(format_scorecard(card))
    if not card["passed"] and not args.force:
        print("Not exported: it fails its scorecard. Train it further, or add --force.", file=sys.stderr)
        return 1
    preview = None if args.no_preview else _preview(policy, conditions)
    policy = policy if policy.foreign else _to_travel(policy, card, as_trained=not args.overrides)
    described = manifest(policy, card, args.name, args.runtime == "daemon")
    if documents:
        described["training"]["overrides"] = [f"task={task.name}", *task.overrides("policy.onnx")]
    write_bundle(args.out, policy, described, preview, documents)
    print(f"Bundle: {args.out}. Its README.md has the install line.")
    return 0


def _policy(source: str) -> "Policy":
    from sim2real.runs.folder import RunFolder
    from sim2real.runtime import Policy

    path = user_path(source)
    folder = RunFolder(path)  # One that version 1 left unfinished has checkpoints and no policy.
    candidates = [folder.policy, folder.checkpoint("best"), folder.checkpoint("last")] if path.is_dir() else [path]
    checkpoint = next((file for file in candidates if file.is_file()), None)
    if path.is_dir() and checkpoint is None:
        raise InputError(f"{path} has no checkpoint and no policy.onnx. Give a run folder that has trained.")
    if checkpoint is None or checkpoint.suffix.lower() == ".onnx":
        return Policy.load(source)

    from sim2real.learn.checkpoints import load_checkpoint
    from sim2real.learn.export import export_policy

    return Policy(export_policy(load_checkpoint(checkpoint), checkpoint), str(checkpoint))


def _to_travel(policy: "Policy", card: dict[str, Any], as_trained: bool) -> "Policy":
    """With its verdict, and the settings that version 1 kept only in the run's folder.

    The record describes the robot that was trained on, so a pass on another one does not go into it. A failure does.
    """
    from sim2real.evaluate.trained import own_settings
    from sim2real.evaluate.verdict import with_record, with_verdict
    from sim2real.runtime import Policy

    content = with_record(policy.content, task_settings=own_settings(policy))
    return Policy(with_verdict(content, card) if as_trained or not card["passed"] else content, policy.name)


def _preview(policy: "Policy", conditions: "EvalConfig") -> bytes | None:
    """A machine that cannot render or encode can still export."""
    from sim2real.play.live import LiveRobot
    from sim2real.play.tour import tour_seconds
    from sim2real.play.video import MAX_SECONDS, film
    from sim2real.runtime.fitness import trained_chains
    from sim2real.runtime.repertoire import Repertoire

    print("Filming the preview...", file=sys.stderr)
    live = LiveRobot(Repertoire([policy]), conditions, trained_chains(policy)[0] == "daemon")
    with tempfile.TemporaryDirectory() as folder:
        clip = Path(folder) / "preview.mp4"
        try:
            film(live, clip, min(tour_seconds(live.repertoire, PREVIEW_SECONDS), MAX_SECONDS), PREVIEW_SIZE)
        except (InputError, OSError) as error:
            print(f"Warning: the bundle has no preview. {error}", file=sys.stderr)
            return None
        return clip.read_bytes()
