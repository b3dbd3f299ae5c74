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

CHECKPOINT_VERSION = 1
SIZE_LIMIT = 4096 * MEGABYTE
ITEM_LIMIT = 1_000_000  # tensors and plain values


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
    try:
        _check_archive(content)
        with warnings.catch_warnings(action="ignore"):
            state = torch.load(content, map_location="cpu", weights_only=True)
        _check_size(state)
    except Exception:  # On a damaged file, zipfile and torch raise errors of a dozen kinds.
        raise InputError(f"{path} is not a whole sim2real checkpoint. Use a file from a run's checkpoints/.") from None
    check_version(state.get("format_version") if isinstance(state, dict) else None, CHECKPOINT_VERSION, path)
    return state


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
