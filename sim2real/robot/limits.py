"""Refuses an MJCF that is too large before MuJoCo parses it: a few characters can ask for more than fits in memory."""

import math
import os
import re
from pathlib import Path

from sim2real.errors import InputError
from sim2real.files import read_text
from sim2real.robot.urdf import without_comments

LIMITS = {"bodies": 1000, "joints": 512, "geoms": 10_000}
SIZES = {"hfield": 8192, "texture": 16_384, "size": 100_000}  # by element: the most that one of its counts may be
_COUNT = re.compile(r"nrow|ncol|width|height|nkey|nuser\w+")
_TAG = re.compile(r"<(/?)(\w+)([^<>]*)>")
_ATTRIBUTE = re.compile(r"""\b(\w+)\s*=\s*["']([^"']*)""")


def check_text(file: Path, text: str) -> None:
    """It follows includes. NaN is refused here too, since MuJoCo only prints a warning of it."""
    _check(file, text, file.parent, [], {file.resolve()})


def _check(file: Path, text: str, top: Path, repeats: list[float], seen: set[Path]) -> None:
    for end, tag, rest in _TAG.findall(without_comments(text)):
        attributes = dict(_ATTRIBUTE.findall(rest))
        for key, value in attributes.items():
            if key != "name" and "nan" in value.lower().replace("-", " ").split():
                raise InputError(f'{file}: a <{tag}> has {key}="{value:.60}". Give it finite numbers.')
            if tag in SIZES and _COUNT.fullmatch(key) and _product(value) > SIZES[tag]:
                raise InputError(f'{file}: a <{tag}> has {key}="{value:.20}", and the limit is {SIZES[tag]}. Lower it.')
        if tag in ("replicate", "composite", "flexcomp"):
            count = _product(attributes.get("count", ""))
            if count * math.prod(repeats) > LIMITS["geoms"]:
                raise InputError(f"{file}: a <{tag}> makes over {LIMITS['geoms']} parts, the limit. Lower its count.")
            repeats[:] = repeats[:-1] if end else repeats if rest.endswith("/") else [*repeats, count]
        places = [folder / attributes.get("file", "") for folder in (top, file.parent) if tag in ("include", "model")]
        if (included := next(filter(os.path.isfile, places), None)) and included.resolve() not in seen:
            seen.add(included.resolve())
            if included.suffix.lower() == ".xml":
                _check(included, read_text(included), top, repeats, seen)


def _product(counts: str) -> float:
    return math.prod(float(count) for count in re.findall(r"\d+", counts, re.ASCII))
