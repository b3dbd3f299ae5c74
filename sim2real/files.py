"""Reading users' files with one clear message on failure, and writing ours so that a crash loses nothing."""

import errno
import glob
import json
import os
import secrets
from collections import Counter
from pathlib import Path
from typing import Any

from sim2real.errors import InputError

MEGABYTE = 1 << 20
TEXT_LIMIT = 16 * MEGABYTE
_NAME_KEPT = 50  # characters of a file's name in its temporary one, which must fit in 255 bytes


def user_path(name: str | Path) -> Path:
    """With `~` expanded. Unlike `Path.expanduser`, it takes `~name` as it is if there is no such user."""
    return Path(os.path.expanduser(name))  # noqa: PTH111


def read_bytes(path: Path, limit: int) -> bytes:
    pieces = []  # `read(limit)` would allocate the limit, and a pipe does not know its size.
    try:
        with path.open("rb") as file:
            size = os.fstat(file.fileno()).st_size
            while size <= limit and (piece := file.read(MEGABYTE)):
                pieces.append(piece)
                size = max(size, (len(pieces) - 1) * MEGABYTE + len(piece))
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}. Check the path.") from None
    except ValueError:
        raise InputError(f"Cannot read {path}: no file can have that name. Check the path.") from None
    if size > limit:
        raise InputError(f"{path} is over the limit of {limit // MEGABYTE} MB. Check that it is the right file.")
    return b"".join(pieces)


def read_text(path: Path, limit: int = TEXT_LIMIT) -> str:
    """UTF-8, or UTF-16 with a byte-order mark, as Windows tools save it."""
    content = read_bytes(path, limit)
    try:
        return content.decode("utf-16" if content[:2] in (b"\xff\xfe", b"\xfe\xff") else "utf-8-sig")
    except UnicodeDecodeError:
        raise InputError(f"{path} is not a text file. Save it as UTF-8.") from None


def read_json(path: Path, limit: int = TEXT_LIMIT) -> dict[str, Any]:
    return parse_json(read_text(path, limit), str(path))


def parse_json_value(text: str, source: str) -> Any:
    """Any JSON value. A key that an object has twice is an error."""
    try:
        return json.loads(text, object_pairs_hook=_distinct_keys)
    except (ValueError, RecursionError) as error:
        raise InputError(f"{source} is not valid JSON ({error}). Mend it or restore a whole copy.") from None


def parse_json(text: str, source: str) -> dict[str, Any]:
    values = parse_json_value(text, source)
    if not isinstance(values, dict):
        raise InputError(f"{source} must hold one JSON object, {{...}}. Check that it is the right file.")
    return values


def _distinct_keys(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    values = dict(pairs)
    if len(values) < len(pairs):
        (key, _), *_ = Counter(key for key, _ in pairs).most_common(1)
        raise ValueError(f"the key {key[:60]!r} appears twice")
    return values


def check_version(found: Any, newest: int, source: object) -> None:
    """Refuse a stored file that has no format version, or one from a later release."""
    if type(found) is not int or found < 1:
        raise InputError(
            f"{source} has no format version, so sim2real did not write it. Check that it is the right file."
        )
    if found > newest:
        raise InputError(f"{source} has format version {found}, and this release reads {newest}. Upgrade sim2real.")


def write_atomically(path: Path, content: bytes | memoryview | str) -> None:
    """Afterwards `path` holds either its old content or all of the new, even if others write it at the same time."""
    partial = path.with_name(f".{path.name[:_NAME_KEPT]}.{secrets.token_hex(6)}.partial")
    try:
        with partial.open("xb") as file:
            file.write(content.encode() if isinstance(content, str) else content)
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
        _sync_folder(path.parent)
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(path)) from None
    finally:
        partial.unlink(missing_ok=True)


def cut_short(path: Path) -> list[Path]:
    """The temporary files that are left of writing `path`, by processes that were killed or are still at it."""
    return list(path.parent.glob(f".{glob.escape(path.name[:_NAME_KEPT])}.*partial"))


def _sync_folder(folder: Path) -> None:
    """A new name survives a power cut only once its folder is on the disk. Some network drives cannot sync one."""
    try:
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
    except OSError as error:
        if error.errno not in (errno.EACCES, errno.EINVAL, errno.ENOTSUP):
            raise


def write_json(path: Path, values: Any) -> None:
    write_atomically(path, json.dumps(values, indent=2, allow_nan=False) + "\n")
