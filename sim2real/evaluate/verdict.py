"""Writes a scorecard's result into the policy's own file, so that it travels with the network."""

import json
from collections.abc import Mapping
from typing import Any

import onnx

from sim2real.interface.metadata import METADATA_KEY


def with_verdict(content: bytes, card: Mapping[str, Any] | None) -> bytes:
    """The same ONNX file with its training record's `verdict` set, or removed."""
    if card is None:
        return with_record(content, verdict=None)
    failed = [check["name"] for check in card["checks"] if not check["passed"]]
    return with_record(content, verdict={"passed": card["passed"], "verdict": card["verdict"], "failed": failed})


def with_record(content: bytes, **keys: Any) -> bytes:
    """The same ONNX file with these keys of its training record; None removes one. Another trainer's has no record."""
    model = onnx.load_from_string(content)
    for entry in model.metadata_props:
        if entry.key == METADATA_KEY:
            ours = json.loads(entry.value)
            record = ours["training"] | keys
            ours["training"] = {key: value for key, value in record.items() if value is not None or key not in keys}
            entry.value = json.dumps(ours, allow_nan=False)
            return bytes(model.SerializeToString())
    return content
