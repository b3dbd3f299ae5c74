"""Checkpoint files: tensors and plain values only, written atomically and read without unpickling code."""

import io
import warnings
import zipfile
from pathlib import Path
from typing import Any

import numpy as np
import torch

from sim2real.errors import InputError
from sim2real.files import MEGABYTE, check_version, read_bytes, write_atomically

CHECKPOINT_VERSION = 2
SIZE_LIMIT = 4096 * MEGABYTE
ITEM_LIMIT = 1_000_000  # tensors and plain values
# Version 1 lacks these. They keep the values that a new environment has.
NEW_FIELDS = (
    "harness/height",
    "random/key",
    "random/turn",
    "env/target_low",
    "env/target_high",
    "dropped",
    "aba/load",
    "aba/slack",
)


def _storable(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _storable(item) for key, item in value.items()}
    return torch.from_numpy(value) if isinstance(value, np.ndarray) else value


def save_checkpoint(path: Path, state: dict[str, Any]) -> None:
    content = io.BytesIO()
    torch.save({"format_version": CHECKPOINT_VERSION, **_storable(state)}, content)
    write_atomically(path, content.getbuffer())


def load_checkpoint(path: Path) -> dict[str, Any]:
    content = io.BytesIO(read_bytes(path, SIZE_LIMIT))
    damaged = InputError(f"{path} is not a whole sim2real checkpoint. Use a file from a run's checkpoints/.")
    try:
        _check_archive(content)
        with warnings.catch_warnings(action="ignore"):
            state = torch.load(content, map_location="cpu", weights_only=True)
        _check_size(state)
    except Exception:  # On a damaged file, zipfile and torch raise errors of a dozen kinds.
        raise damaged from None
    check_version(state.get("format_version") if isinstance(state, dict) else None, CHECKPOINT_VERSION, path)
    if state["format_version"] == 1 and "env" in state:
        try:
            for process in (state, *state.get("peers", {}).values()):
                _into_one_store(process["env"])
        except (KeyError, TypeError, AttributeError, IndexError, RuntimeError):
            raise damaged from None
    return state | {"format_version": CHECKPOINT_VERSION}


def _into_one_store(env: dict[str, Any]) -> None:
    """Version 1 kept some of an environment's state beside the fields, and had no `NEW_FIELDS`."""
    sim, lengths = env["sim"], env.pop("episode_length")
    faults = torch.zeros_like(lengths)
    faults[0] = env.pop("faults")
    moved = {f"observations/{group}": values for group, values in env.pop("observations").items()}
    moved |= env.pop("buffers") | {"episode_length": lengths, "faults": faults}
    sim["fields"] = dict.fromkeys(NEW_FIELDS) | sim["fields"] | {f"env/{name}": each for name, each in moved.items()}
    sim["fields"]["next_push"] = sim.pop("next_push")


def _check_archive(content: io.BytesIO) -> None:
    """torch does not verify the checksums, and would load damaged weights."""
    with zipfile.ZipFile(content) as archive:
        if sum(entry.file_size for entry in archive.infolist()) > SIZE_LIMIT or archive.testzip():
            raise ValueError
    content.seek(0)


def _check_size(state: Any) -> None:
    """A few bytes can describe a tensor that repeats one number, or a list that holds itself."""
    pending, items, size = [state], 0, 0
    while pending:
        value = pending.pop()
        if isinstance(value, torch.Tensor):
            size += value.numel() * value.element_size()
        elif isinstance(value, dict | list | tuple):
            pending += value.values() if isinstance(value, dict) else value
            items += len(value)
        if items > ITEM_LIMIT or size > SIZE_LIMIT:
            raise ValueError
