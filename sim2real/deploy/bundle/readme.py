"""A bundle's README, from its manifest."""

import re
import shlex
from collections.abc import Mapping
from typing import Any

import tomli_w

from sim2real.evaluate.text import format_scorecard

PREVIEW = "media/preview.mp4"
CONFIG = "`/etc/robot/robotd.toml`"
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
        *([f"[A clip of it in simulation]({PREVIEW})"] if preview else []),
        *(_for_daemon(manifest) if "daemon_settings" in manifest else _for_drive(manifest)),
        *_held(manifest),
        "## Scorecard",
        _fenced(format_scorecard(card)),
        "`manifest.json` has these figures, the conditions of the trials, and what the policy was trained on.",
    ]
    return "\n\n".join(parts) + "\n"


def _held(manifest: Mapping[str, Any]) -> list[str]:
    if not (held := manifest["training"].get("held")):
        return []
    return [
        "## Held joints",
        "The policy does not drive these joints. It was trained with their servos on, at these targets [rad], so the "
        "robot's software must hold them there. `sim2real drive` does not, and refuses this policy.",
        _fenced("\n".join(f"{name}: {position}" for name, position in held.items())),
    ]


def _for_daemon(manifest: Mapping[str, Any]) -> list[str]:
    parts = ["## Install", *(_into_slot(manifest) if "slot" in manifest else _as_skill(manifest))]
    if manifest["model_api"] == 2:
        parts.append("The daemon must support `model_api` 2.")
    parts.append("## Daemon settings")
    trained = (
        "was" if "randomization" in manifest["training"] else "is from another trainer, so it is taken to have been"
    )
    for k, (chain, values) in enumerate(manifest["daemon_settings"].items()):
        lead = "It was also trained {}:" if k else f"It {trained} trained {{}}. In {CONFIG}, that is:"
        parts += [lead.format(CHAIN_NAMES[chain]), _fenced(_toml(values), "toml")]
    if "gain" not in values:
        parts.append(
            "**Its servos were not simulated at one firmware gain, and the daemon gives all the same `gain`.**"
        )
    shared = "The filters, the voltage scaling and the gain apply to all of the robot's policies."
    if manifest.get("slot") != "stand":
        shared += " Leave the `stand` slot empty" + (
            ": this policy stands by itself." if manifest.get("slot") == "walk" else ", as it is by default."
        )
    return [*parts, f"Restart `robotd` after a change. {shared}"]


def _into_slot(manifest: Mapping[str, Any]) -> list[str]:
    slot = manifest["slot"]
    parts = [
        "Copy this folder to the robot, set the daemon as below, and run in the folder:",
        _fenced(f'sudo robotctl policy load {slot} "$PWD/policy.onnx"', "sh"),
        f"`sudo robotctl policy reset {slot}` undoes that.",
    ]
    if slot == "sitstand":
        parts.append(
            f"`robotctl robot do sit_toggle` sits down or rises. **Give the rise {manifest['unwind_s']:g} s.** The "
            "daemon hands over to the walker after 1 s, unless the sitstand entry of the installed set's manifest, "
            f"`/opt/robot/policies/current/manifest.json`, says otherwise: set its `unwind_s` to "
            f"{manifest['unwind_s']:g}. An update of the set replaces that file."
        )
    if slot == "ground_pick":
        parts.append(f"`robotctl robot do ground_pick` runs it, for {manifest['duration_s']:g} s.")
    return parts


def _as_skill(manifest: Mapping[str, Any]) -> list[str]:
    name = shlex.quote(manifest["name"])
    return [
        f"It is a skill, which runs for {manifest['duration_s']:g} s when asked. Copy this folder to the robot, and "
        "set the daemon as below, with the folder's path for FOLDER. Then, while the robot stands:",
        _fenced(f"robotctl robot do {name}", "sh"),
        "If you publish the folder on the Hugging Face Hub, this writes the skill's entry instead:",
        _fenced(f"sudo robotctl policy add {name} USER/REPOSITORY", "sh"),
    ]


def _toml(settings: Mapping[str, Any]) -> str:
    policy = dict(settings)
    if skill := policy.pop("skill", None):
        policy["skill"] = [{"name": skill["name"], "path": "FOLDER/policy.onnx", **skill}]
    return tomli_w.dumps({"policy": policy}).strip()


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
        "For a robot other than the Microduck, give `calibrate` a map of its servos with `--bus FILE`.",
    ]


def _fenced(text: str, language: str = "text") -> str:
    """Joint names come from users' files, and must not end the block."""
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    return f"{fence}{language}\n{text}\n{fence}"
