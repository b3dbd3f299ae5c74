"""Checkpoint files: tensors and plain values only, written atomically and read without unpickling code."""

import io
import pickle
import zipfile
from pathlib import Path
from typing import Any

import numpy as np
import torch

from sim2real.errors import InputError
from sim2real.files import MEGABYTE, check_version, read_bytes, write_atomically

CHECKPOINT_VERSION = 1
SIZE_LIMIT = 4096 * MEGABYTE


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
        with zipfile.ZipFile(content) as archive:
            if sum(entry.file_size for entry in archive.infolist()) > SIZE_LIMIT:
                raise ValueError("it unpacks beyond the size limit")
        content.seek(0)
        state = torch.load(content, map_location="cpu", weights_only=True)
    except (zipfile.BadZipFile, pickle.UnpicklingError, RuntimeError, ValueError, EOFError, KeyError):
        raise InputError(f"{path} is not a whole sim2real checkpoint. Use a file from a run's checkpoints/.") from None
    check_version(state.get("format_version") if isinstance(state, dict) else None, CHECKPOINT_VERSION, path)
    return state
