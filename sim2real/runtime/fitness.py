"""What a policy's files say of how it may be run: on which action chain, and whether it passed its scorecard."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from sim2real.errors import InputError
from sim2real.files import read_json
from sim2real.runtime.policy import Policy


def trained_chains(policy: Policy) -> list[str]:
    """The action chains that it trained on, the daemon's first. Other trainers hand actions on raw."""
    match policy.training:
        case {"randomization": {"daemon_share": int() | float() as share}} if 0 <= share <= 1:
            return ["daemon"] * (share > 0) + ["raw"] * (share < 1)
    return ["raw"]


def shared_chain(policies: Sequence[Policy]) -> str:
    """The first that they all trained on."""
    for chain in trained_chains(policies[0]):
        if all(chain in trained_chains(policy) for policy in policies):
            return chain
    raise InputError("The policies were not all trained on one action chain. Choose one with --chain.")


def verdict(policy: Policy) -> dict[str, Any] | None:
    """Its scorecard's `passed` and `verdict`, from its own file or else from its run's or bundle's folder."""
    found, path = [policy.training.get("verdict")], Path(policy.name)
    if path.name == "policy.onnx":
        with suppress(InputError):
            found.append(read_json(path.with_name("scorecard.json")))
        with suppress(InputError):
            found.append(read_json(path.with_name("manifest.json")).get("eval"))
    return next((card for card in found if isinstance(card, dict) and isinstance(card.get("passed"), bool)), None)


def unproven(policy: Policy) -> str | None:
    """Why it must not go to a robot unasked. A file that could not hold a verdict is not blamed for having none."""
    if card := verdict(policy):
        return None if card["passed"] else f"{policy.name} failed its scorecard ({card.get('verdict')!s:.60})"
    if "format_version" in policy.training:
        return f"{policy.name} has not been judged, since its run did not finish"
    return None
