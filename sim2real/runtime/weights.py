"""Brings weights that an ONNX file keeps in other files into it, as torch's exporter leaves them in `NAME.data`."""

from pathlib import Path, PurePosixPath

from sim2real.errors import InputError
from sim2real.files import MEGABYTE, read_bytes


def with_weights_inside(content: bytes, path: Path, limit: int) -> bytes:
    """The content of the file at `path`, whole. Only files beside it are read, and at most `limit` bytes in all."""
    try:
        import onnx
        from google.protobuf.message import DecodeError
    except ImportError:  # A robot's light install
        raise InputError(
            f"{path} is not a whole ONNX file with its weights inside. Copy the one that `sim2real export` writes."
        ) from None
    try:
        model = onnx.load_from_string(content)
    except DecodeError:
        return content

    constants = [attribute.t for node in model.graph.node for attribute in node.attribute]
    files: dict[str, bytes] = {}
    size = len(content)
    for tensor in filter(onnx.external_data_helper.uses_external_data, [*model.graph.initializer, *constants]):
        entries = {entry.key: entry.value for entry in tensor.external_data}
        location = entries.get("location", "")
        if location not in files:
            files[location] = read_bytes(_beside(path, location), limit)
        data = _part(files[location], entries.get("offset", "0"), entries.get("length"))
        if data is None:
            raise InputError(f"{path.parent / location} lacks some of the weights of {path}. Copy both files again.")
        size += len(data)
        if max(size, sum(map(len, files.values()))) > limit:
            raise InputError(
                f"{path} with its weights is over the limit of {limit // MEGABYTE} MB. Check that it is the right file."
            )
        tensor.raw_data = data
        tensor.ClearField("external_data")
        tensor.ClearField("data_location")
    return bytes(model.SerializeToString())


def _beside(path: Path, location: str) -> Path:
    """A link counts only if it stays in the folder, or leads where the policy's own does, as in a download cache."""
    file, named = path.parent / location, f"{path} keeps its weights in {location[:80]!r}"
    if location.isprintable() and PurePosixPath(location).parent == PurePosixPath():
        if not file.is_file():
            raise InputError(f"{named}, which is not beside it. Copy that file there too.")
        if file.resolve().parent in (path.parent.resolve(), path.resolve().parent):
            return file
    raise InputError(f"{named}, which is outside its own folder. Export it with its weights inside it or beside it.")


def _part(data: bytes, offset: str, length: str | None) -> bytes | None:
    try:
        start = int(offset)
        end = len(data) if length is None else start + int(length)
    except ValueError:
        return None
    return data[start:end] if 0 <= start <= end <= len(data) else None
