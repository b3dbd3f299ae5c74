"""A model with every file that it names, as one set that can be copied anywhere and told from another by a digest."""

import hashlib
import html
import re
from functools import cached_property
from pathlib import Path

import mujoco
import numpy as np

from sim2real.files import read_bytes, read_text, write_atomically
from sim2real.robot.meshes import ASSET_LIMIT, MISSING, find_asset
from sim2real.robot.mjcf import read_mjcf
from sim2real.robot.urdf import top_element

_COMMENT = re.compile(r"<!--.*?-->", re.S)
_TAG = re.compile(r"""<([\w:]+)(?:[^>"']|"[^"]*"|'[^']*')*>""")
_FILE = re.compile(r"""(?<=\s)(file\w*)\s*=\s*(["'])(.*?)\2""")
_FOLDER = re.compile(r"""\s(meshdir|texturedir|assetdir|strippath)\s*=\s*(["'])(.*?)\2""")
# What a change can be in, by the kind of element: MuJoCo's arrays, and the words for them.
_PHYSICAL = {
    "body": {"mass": "mass", "inertia": "inertia", "ipos": "centre of mass", "pos": "position", "quat": "orientation"},
    "jnt": {"range": "range", "axis": "axis", "pos": "position", "stiffness": "stiffness"},
    "geom": {"size": "size", "pos": "position", "friction": "friction", "contype": "collision mask"},
    "site": {"pos": "position"},
    "key": {"qpos": "pose"},
}


class ModelFiles:
    """The files of the model in `file`, side by side under their own names, with its paths rewritten to suit.

    Numbers stay as they were typed, so a copy compiles to the same bits. A copy of a copy is the same again.
    """

    def __init__(self, file: Path) -> None:
        self.name = file.name
        self._contents: dict[str, bytes] = {}
        self._names: dict[Path, str] = {}
        self._urdf = top_element(read_text(file)) == "robot"
        self._add_model(file, self.name)

    def _add_model(self, file: Path, name: str) -> None:
        texts: dict[Path, str] = {}
        self._names[file.resolve()] = name
        self._read_includes(file, file.parent, texts)
        folders = {found[1]: html.unescape(found[3]) for text in texts.values() for found in _FOLDER.finditer(text)}
        for path, text in texts.items():

            def relocated(tag: re.Match[str], path: Path = path) -> str:
                files = _FILE.sub(
                    lambda found: self._relocate(found, tag[1], (file.parent, path.parent), folders), tag[0]
                )
                return _FOLDER.sub("", files) if tag[1] == "compiler" else files

            self._contents[self._name(path)] = _TAG.sub(relocated, text).encode()

    def _read_includes(self, file: Path, top: Path, texts: dict[Path, str]) -> None:
        texts[file] = _COMMENT.sub("", read_text(file))
        for tag in _TAG.finditer(texts[file]):
            found = _FILE.search(tag[0]) if tag[1] == "include" else None
            included = found and _find(html.unescape(found[3]), (top, file.parent))
            if included and included.resolve() not in map(Path.resolve, texts):
                self._read_includes(included, top, texts)

    def _relocate(self, found: re.Match[str], tag: str, bases: tuple[Path, Path], folders: dict[str, str]) -> str:
        """The attribute `found`, with the file that it names taken into the set."""
        wanted, folder = html.unescape(found[3]), ""
        if tag not in ("include", "model"):
            folder = folders.get("texturedir" if tag == "texture" else "meshdir", folders.get("assetdir", ""))
            wanted = Path(wanted).name if folders.get("strippath") == "true" else wanted
        places, called = (bases[0] / folder, bases[1] / folder, bases[1]), Path(wanted.replace("\\", "/").strip()).name
        is_asset = tag in ("mesh", "texture")
        file = find_asset(wanted.strip(), bases[0], places, self._urdf) if is_asset else _find(wanted, places)
        if file is None:
            return f'{found[1]}="{MISSING}{html.escape(called)}"' if is_asset and called else found[0]
        known, name = file.resolve() in self._names, self._name(file, called)
        if tag == "model" and not known:
            self._add_model(file, name)
        elif tag != "include" and not known:
            self._contents[name] = read_bytes(file, ASSET_LIMIT)
        return f'{found[1]}="{html.escape(name)}"'

    def _name(self, file: Path, called: str = "") -> str:
        """A mesh is called after its file, so a second file of one name goes into a folder."""
        called = called or file.name
        taken = sum(Path(name).name.lower() == called.lower() for name in self._names.values())
        return self._names.setdefault(file.resolve(), f"{taken + 1}/{called}" if taken else called)

    @cached_property
    def digest(self) -> str:
        """It does not depend on where the files lie, on the main file's name, or on comments and spacing."""
        digest = hashlib.sha256()
        for name, content in self._contents.items():
            is_text = name == self.name or name.lower().endswith((".xml", ".obj"))
            digest.update(hashlib.sha256(b" ".join(content.split()) if is_text else content).digest())
        return digest.hexdigest()[:16]

    def write(self, folder: Path) -> Path:
        """Write the files into `folder`, and return the main one. It comes last, so a copy that has it is whole."""
        for name in sorted(self._contents, key=lambda name: name == self.name):
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            write_atomically(folder / name, self._contents[name])
        return folder / self.name


def _find(name: str, folders: tuple[Path, ...]) -> Path | None:
    return next((file for folder in folders if (file := folder / name.replace("\\", "/")).is_file()), None)


def difference(before: Path, after: Path) -> str | None:
    """The first physical difference between two model files, in words; None if the usual places have none."""
    old, new = (read_mjcf(file)[1] for file in (before, after))
    for prefix, fields in _PHYSICAL.items():
        kind = "joint" if prefix == "jnt" else prefix
        for field, words in fields.items():
            was, now = (getattr(model, f"{prefix}_{field}") for model in (old, new))
            if was.shape != now.shape:
                return "it has other parts"
            for index, *_ in np.argwhere(was != now)[:1]:
                name = mujoco.mj_id2name(new, mujoco.mju_str2Type(kind), index) or index
                figures = f"is {now[index]:.4g}, not {was[index]:.4g}" if was.ndim == 1 else "differs"
                return f"the {words} of {kind} '{name}' {figures}"
    return None
