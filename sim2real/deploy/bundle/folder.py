"""Writing a bundle into a folder without losing what is not ours."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from sim2real.deploy.bundle.manifest import EXPORTER, MANIFEST
from sim2real.deploy.bundle.readme import PREVIEW, readme
from sim2real.errors import InputError
from sim2real.files import read_json, write_atomically, write_json
from sim2real.runs.folder import RunFolder
from sim2real.runtime import Policy

FILES = ("policy.onnx", MANIFEST, "README.md", PREVIEW)


def check_replaceable(folder: Path) -> None:
    """Refuse a folder in which a bundle would overwrite anything but an earlier bundle."""
    media = (folder / PREVIEW).parent
    for path in (media, *media.parents):
        if path.exists() and not path.is_dir():
            raise InputError(f"{path} is a file, and the bundle needs a folder there. Choose another --out.")
    taken = [name for name in FILES if (folder / name).exists()]
    if taken and (RunFolder(folder).config.exists() or not _is_bundle(folder)):
        raise InputError(f"{folder} is not a bundle, and its {taken[0]} would be lost. Choose another --out.")


def _is_bundle(folder: Path) -> bool:
    try:
        training = read_json(folder / MANIFEST).get("training")
    except InputError:
        return False
    return isinstance(training, dict) and str(training.get("exporter")).startswith(EXPORTER)


def write_bundle(folder: Path, policy: Policy, manifest: Mapping[str, Any], preview: bytes | None) -> None:
    """An earlier policy is set aside first and the new one comes last, so neither is beside the other's settings."""
    folder.mkdir(parents=True, exist_ok=True)
    file, earlier = folder / "policy.onnx", folder / "policy.onnx.earlier"
    if file.exists():
        file.replace(earlier)
    (folder / PREVIEW).unlink(missing_ok=True)
    write_json(folder / MANIFEST, manifest)
    write_atomically(folder / "README.md", readme(manifest, preview is not None))
    if preview is not None:
        (folder / PREVIEW).parent.mkdir(exist_ok=True)
        write_atomically(folder / PREVIEW, preview)
    write_atomically(file, policy.content)
    earlier.unlink(missing_ok=True)
