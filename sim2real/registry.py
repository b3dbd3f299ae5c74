"""Names that configs and stored files may use, and the code behind them.

A stored file can name only what is registered: by this package, by an installed package's `sim2real.plugins` entry
point, or by a file that the user loads with `--plugin`.
"""

import importlib
import importlib.util
import sys
from collections.abc import Callable
from functools import cache
from importlib.metadata import entry_points
from pathlib import Path
from typing import Any, TypeVar

from sim2real.errors import InputError, unknown

T = TypeVar("T")


class Registry:
    """Things of one kind, by name."""

    def __init__(self, kind: str) -> None:
        self.kind = kind
        self._entries: dict[str, Any] = {}

    def register(self, entry: T, name: str | None = None) -> T:
        """Add a function or class under its own name; usable as a decorator."""
        self._entries[name or entry.__name__] = entry  # type: ignore[attr-defined]
        return entry

    def register_lazily(self, name: str, location: str) -> None:
        """Add `module:attribute`, to be imported when it is first asked for."""
        self._entries[name] = location

    def __getitem__(self, name: str) -> Any:
        _load_installed_plugins()
        matches = [key for key in self._entries if key == name] or [
            k for k in self._entries if k.lower() == name.lower()
        ]
        if not matches:
            raise unknown(self.kind, name, self._entries)
        entry = self._entries[matches[0]]
        if isinstance(entry, str):
            module, attribute = entry.split(":")
            return getattr(importlib.import_module(module), attribute)
        return entry

    def __contains__(self, name: str) -> bool:
        _load_installed_plugins()
        return name.lower() in map(str.lower, self._entries)

    def get(self, name: str) -> Any:
        """The entry, or None."""
        if name not in self:
            return None
        return self[name]

    def named(self, name: str) -> Callable[[T], T]:
        """A decorator that registers under `name`."""
        return lambda entry: self.register(entry, name)


ACTUATORS = Registry("actuator kind")
TASKS = Registry("task")
REWARDS = Registry("reward term")
CRITIC_INPUTS = Registry("critic input")
SCORECARDS = Registry("scorecard")
SCENERIES = Registry("task with scenery")
PROBES = Registry("task with a probe")


@cache
def _load_installed_plugins() -> None:
    for plugin in entry_points(group="sim2real.plugins"):
        plugin.load()


def load_plugin(path: Path) -> None:
    """Run a user's Python file, so that what it registers can be named."""
    name = f"sim2real_plugin_{path.stem}"
    spec = importlib.util.spec_from_file_location(name, path) if path.is_file() else None
    if spec is None or spec.loader is None:
        raise InputError(f"There is no Python file '{path}'. Give --plugin the path of a .py file.")
    if name not in sys.modules:
        sys.modules[name] = module = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(module)
