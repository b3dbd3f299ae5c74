"""Writes a scorecard's result into the policy's own file, so that it travels with the network."""

import json
from collections.abc import Mapping
from typing import Any

import onnx

from sim2real.interface.metadata import METADATA_KEY


def with_verdict(content: bytes, card: Mapping[str, Any] | None) -> bytes:
    """The same ONNX file with its training record's `verdict` set, or removed. Another trainer's stays as it is."""
    model = onnx.load_from_string(content)
    for entry in model.metadata_props:
        if entry.key == METADATA_KEY:
            ours = json.loads(entry.value)
            ours["training"].pop("verdict", None)
            if card is not None:
                failed = [check["name"] for check in card["checks"] if not check["passed"]]
                ours["training"]["verdict"] = {"passed": card["passed"], "verdict": card["verdict"], "failed": failed}
            entry.value = json.dumps(ours, allow_nan=False)
            return bytes(model.SerializeToString())
    return content
