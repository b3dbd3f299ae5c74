"""A bundle's README, from its manifest."""

import json
import re
import shlex
from collections.abc import Mapping
from typing import Any

from sim2real.evaluate.limp import LIES_STILL
from sim2real.evaluate.text import format_scorecard

PREVIEW = "media/preview.mp4"
PREVIEW_LINK = f"[A clip of it in simulation]({PREVIEW})"
OWNERS_CONFIG = "/var/lib/robot/robotd.toml"  # It is laid over /etc/robot/robotd.toml, which an OS update replaces.
STAND_FIRST = "**The daemon starts a move at once, so let the robot stand still first.** From a walk it falls."
CHAIN_NAMES = {"daemon": "with the daemon's filters and voltage scaling", "raw": "with its actions handed on raw"}


def readme(manifest: Mapping[str, Any], preview: bool) -> str:
    card = manifest["eval"]
    result = (
        "It passed its scorecard" if card["passed"] else "**It FAILED its scorecard and was exported with --force**"
    )
    parts = [
        f"# {manifest['name']}",
        f"{'An LSTM' if manifest['model_api'] == 2 else 'A feed-forward'} policy with {manifest['obs_len']} inputs and "
        f"{manifest['action_len']} actions at {manifest['robot']['control_hz']} Hz. {result}. That was in simulation, "
        "and says nothing certain of a physical robot: support yours when you first run it.",
        *([PREVIEW_LINK] if preview else []),
        *(_for_daemon(manifest) if "daemon_settings" in manifest else _for_drive(manifest)),
        *_held(manifest),
        "## Scorecard",
        _fenced(format_scorecard(card)),
        "`manifest.json` has these figures, the conditions of the trials, and what the policy was trained on.",
        *_again(manifest["training"]),
    ]
    return "\n\n".join(parts) + "\n"


def _again(training: Mapping[str, Any]) -> list[str]:
    """A task's documents are its data, and come with the settings that lead to them."""
    if not (documents := training.get("documents")):
        return []
    return [
        "## Judge it, or train it again",
        f"It was trained from {', '.join(f'`{name}`' for name in documents)}, which `policy.onnx` holds too.",
        _fenced(f"sim2real eval policy.onnx\nsim2real train {shlex.join(training['overrides'])}", "sh"),
    ]


def _held(manifest: Mapping[str, Any]) -> list[str]:
    if not (held := manifest["training"].get("held")):
        return []
    return [
        "## Held joints",
        "The policy does not drive these joints. It was trained with their servos on, at these targets [rad], so the "
        "robot's software must hold them there. `sim2real drive` does.",
        _fenced("\n".join(f"{name}: {position}" for name, position in held.items())),
    ]


def _for_daemon(manifest: Mapping[str, Any]) -> list[str]:
    parts = ["## Daemon settings"]
    trained = (
        "was" if "randomization" in manifest["training"] else "is from another trainer, so it is taken to have been"
    )
    for k, (chain, values) in enumerate(manifest["daemon_settings"].items()):
        lead = f"It {trained} trained {CHAIN_NAMES[chain]}. On the robot, run `sudo robotctl configure`, set these keys"
        lead = f"It was also trained {CHAIN_NAMES[chain]}:" if k else f"{lead}, save, and accept the restart:"
        keys = [f"policy.{key} = {json.dumps(value)}" for key, value in values.items() if key != "skill"]
        parts += [lead, _fenced("\n".join(keys), "toml")]
    shared = "The filters, the voltage scaling and the gain apply to all of the robot's policies."
    if manifest.get("slot") != "stand":
        shared += " Leave the `stand` slot empty" + (
            ": this policy stands by itself." if manifest.get("slot") == "walk" else ", as it is by default."
        )
    parts += [f"`robotctl configure --list` shows the keys that differ from their defaults. {shared}", "## Install"]
    parts += _into_slot(manifest) if "slot" in manifest else _as_skill(manifest)
    return parts + ["The daemon must support `model_api` 2."] * (manifest["model_api"] == 2)


def _into_slot(manifest: Mapping[str, Any]) -> list[str]:
    slot = manifest["slot"]
    parts = [
        "Copy this folder to the robot, and run in it:",
        _fenced(f'sudo robotctl policy load {slot} "$PWD/policy.onnx"', "sh"),
        f"`sudo robotctl policy reset {slot}` undoes that.",
    ]
    if slot == "walk" and not manifest["gets_up"]:
        rests = any(check["name"] == LIES_STILL and check["passed"] for check in manifest["eval"]["checks"])
        then = "lies still" if rests else "may strain against the floor"
        parts.append(
            f"**This policy does not get up.** After a fall the daemon hands the robot back to it, and it {then}. "
            "Switch the policy off, with Start on the gamepad. For this slot we recommend `velstand`, which gets up."
        )
    if slot == "sitstand":
        parts.append(
            "`robotctl robot do sit_toggle` sits down or rises. The daemon hands a rising robot to its walker early. "
            "The scorecard's last check does the same, with a walker that can get up."
        )
    if slot == "ground_pick":
        parts.append(f"`robotctl robot do ground_pick` runs it, for {manifest['duration_s']:g} s.")
        if manifest["eval"]["task"] != slot:
            parts.append("It takes the ground pick's place, since that is the daemon's only slot with a clock.")
    if slot in ("sitstand", "ground_pick"):
        parts.append(STAND_FIRST)
    return parts


def _as_skill(manifest: Mapping[str, Any]) -> list[str]:
    name, skill = shlex.quote(manifest["name"]), next(iter(manifest["daemon_settings"].values()))["skill"]
    entry = [
        "[[policy.skill]]",
        f"name = {json.dumps(skill['name'])}",
        'path = "$PWD/policy.onnx"',
        f"duration = {float(skill['duration'])}",
        *(f"params.{key} = {float(value)}" for key, value in skill["params"].items()),
    ]
    lines = [f"sudo tee -a {OWNERS_CONFIG} <<END", "", *entry, "END", "sudo systemctl restart robotd"]
    return [
        f"It is a skill, which runs for {manifest['duration_s']:g} s when asked. `robotctl configure` does not edit "
        "skills. Copy this folder to the robot, hold the robot or lay it down, and run this once in the folder:",
        _fenced("\n".join(lines), "sh"),
        "If you publish the folder on the Hugging Face Hub, and the robot's `allow_community` is not false, this does "
        "the same:",
        _fenced(f"sudo robotctl policy add {name} USER/REPOSITORY", "sh"),
        f"`robotctl robot do {name}` runs it, and `sudo robotctl policy remove {name}` takes it out.",
        STAND_FIRST,
    ]


def _for_drive(manifest: Mapping[str, Any]) -> list[str]:
    gait = manifest["kind"] == "perpetual"
    return [
        "## Install",
        "This policy is not for the Microduck's onboard daemon. Calibrate your robot once, then drive it"
        + (":" if gait else " beside a walking policy:"),
        _fenced(
            "sim2real calibrate policy.onnx --port DEVICE --out my_robot.json\n"
            f"sim2real drive {'' if gait else 'WALKER --with '}policy.onnx --port DEVICE --bus my_robot.json",
            "sh",
        ),
        "For a robot other than the Microduck, give `calibrate` a map of its servos with `--bus FILE`."
        + ("" if manifest["eval"]["passed"] else " `drive` runs this policy only with `--force`."),
    ]


def _fenced(text: str, language: str = "text") -> str:
    """Joint names come from users' files, and must not end the block."""
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    return f"{fence}{language}\n{text}\n{fence}"
