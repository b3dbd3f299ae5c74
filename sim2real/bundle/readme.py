"""A bundle's README, from its manifest."""

import json
import re
from collections.abc import Mapping
from typing import Any

from sim2real.evaluate.text import format_scorecard

PREVIEW = "media/preview.mp4"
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
        *(_for_daemon(manifest) if "daemon_settings" in manifest else _for_drive()),
        "## Scorecard",
        _fenced(format_scorecard(card)),
        "`manifest.json` has these figures, the conditions of the trials, and what the policy was trained on.",
    ]
    return "\n\n".join(parts) + "\n"


def _for_daemon(manifest: Mapping[str, Any]) -> list[str]:
    slot = manifest.get("slot", "SLOT")
    parts = [
        "## Install",
        "Copy this folder to the robot, set the daemon as below, and run in the folder:",
        _fenced(f'sudo robotctl policy load {slot} "$PWD/policy.onnx"', "sh"),
        f"`sudo robotctl policy reset {slot}` brings the stock policy back."
        + (" The daemon must support `model_api` 2." if manifest["model_api"] == 2 else ""),
        "## Daemon settings",
    ]
    trained = (
        "was" if "randomization" in manifest["training"] else "is from another trainer, so it is taken to have been"
    )
    for k, (chain, values) in enumerate(manifest["daemon_settings"].items()):
        lead = "It was also trained {}:" if k else f"It {trained} trained {{}}. In `/etc/robot/robotd.toml`, that is:"
        lines = ["[policy]", *(f"{key} = {json.dumps(value)}" for key, value in values.items())]
        parts += [lead.format(CHAIN_NAMES[chain]), _fenced("\n".join(lines), "toml")]
    if "gain" not in values:
        parts.append(
            "**Its servos were not simulated at one firmware gain, and the daemon gives all the same `gain`.**"
        )
    return [*parts, "Restart `robotd` after a change. Leave the `stand` slot empty: this policy stands by itself."]


def _for_drive() -> list[str]:
    return [
        "## Install",
        "This policy is not for the Microduck's onboard daemon. Calibrate your robot once, then drive it:",
        _fenced(
            "sim2real calibrate policy.onnx --port DEVICE --out my_robot.json\n"
            "sim2real drive policy.onnx --port DEVICE --bus my_robot.json",
            "sh",
        ),
        "For a robot other than the Microduck, give `calibrate` a map of its servos with `--bus FILE`.",
    ]


def _fenced(text: str, language: str = "text") -> str:
    """Joint names come from users' files, and must not end the block."""
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    return f"{fence}{language}\n{text}\n{fence}"
