"""Writing a bundle into a folder without losing what is not ours."""

import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from sim2real.deploy.bundle.manifest import EXPORTER, MANIFEST
from sim2real.deploy.bundle.readme import PREVIEW, readme
from sim2real.errors import InputError
from sim2real.files import read_json, write_atomically, write_json
from sim2real.runs.folder import RunFolder
from sim2real.runtime import Policy

FILES = ("policy.onnx", MANIFEST, "README.md", PREVIEW)


def check_replaceable(folder: Path, documents: Iterable[str] = ()) -> None:
    """Refuse a folder in which a bundle with these `documents` would overwrite anything but an earlier bundle."""
    media = (folder / PREVIEW).parent
    for path in (media, *media.parents):
        if path.exists() and not path.is_dir():
            raise InputError(f"{path} is a file, and the bundle needs a folder there. Choose another --out.")
    taken = [name for name in FILES if (folder / name).exists()]
    if taken and (RunFolder(folder).config.exists() or not is_bundle(folder)):
        raise InputError(f"{folder} is not a bundle, and its {taken[0]} would be lost. Choose another --out.")
    for name in documents:
        if (folder / name).exists() and name not in documents_of(folder):
            raise InputError(f"{folder / name} is not part of a bundle, and would be lost. Choose another --out.")


def documents_of(folder: Path) -> list[str]:
    """The names of the files that a bundle has for its task, such as a trick's clip."""
    names = read_json(folder / MANIFEST)["training"].get("documents") if is_bundle(folder) else None
    return [name for name in map(str, names) if re.fullmatch(r"\w[\w.-]*", name)] if isinstance(names, list) else []


def is_bundle(folder: Path) -> bool:
    try:
        training = read_json(folder / MANIFEST).get("training")
    except InputError:
        return False
    return isinstance(training, dict) and str(training.get("exporter")).startswith(EXPORTER)


def write_bundle(
    folder: Path,
    policy: Policy,
    manifest: Mapping[str, Any],
    preview: bytes | None,
    documents: Mapping[str, str] | None = None,
) -> None:
    """An earlier policy is set aside first and the new one comes last, so neither is beside the other's settings."""
    folder.mkdir(parents=True, exist_ok=True)
    file, earlier = folder / "policy.onnx", folder / "policy.onnx.earlier"
    if file.exists():
        file.replace(earlier)
    (folder / PREVIEW).unlink(missing_ok=True)
    if documents:
        manifest = {**manifest, "training": manifest["training"] | {"documents": list(documents)}}
    write_json(folder / MANIFEST, manifest)
    for name, text in (documents or {}).items():
        write_atomically(folder / name, text)
    write_atomically(folder / "README.md", readme(manifest, preview is not None))
    if preview is not None:
        (folder / PREVIEW).parent.mkdir(exist_ok=True)
        write_atomically(folder / PREVIEW, preview)
    write_atomically(file, policy.content)
    earlier.unlink(missing_ok=True)
