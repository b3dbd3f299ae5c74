"""The data files that come with the package. Reading them needs only the standard library."""

import json
from importlib import resources
from pathlib import Path
from typing import Any


def asset(*parts: str) -> Path:
    """The path of a file or folder shipped under assets/."""
    return Path(str(resources.files("sim2real.assets"))).joinpath(*parts)


# The robot for which configs and scorecards give their figures. A profile that leaves something out has it too.
REFERENCE: dict[str, Any] = json.loads(asset("robots", "reference.json").read_bytes())
