"""Names that configs and stored files may use, and the code behind them.

A stored file can name only what is registered: by this package, by an installed package's `sim2real.plugins` entry
point, or by a file that the user loads with `--plugin`. A user's entry takes the place of a built-in one of its name,
whichever was loaded first, and that is said. Two users' entries of one name are an error.
"""

import hashlib
import importlib
import importlib.util
import inspect
import sys
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from importlib.metadata import entry_points
from pathlib import Path
from typing import Any, TypeVar

from sim2real.errors import InputError, unknown
from sim2real.files import user_path
from sim2real.messages import say

T = TypeVar("T")


@dataclass(frozen=True)
class _Entry:
    value: Any  # or `module:attribute`
    module: str

    @property
    def built_in(self) -> bool:
        return self.module.partition(".")[0] == "sim2real"

    @property
    def origin(self) -> str:
        """What a user must load to have it: a file's name, or a module's."""
        file = getattr(sys.modules.get(self.module), "__file__", None)
        return Path(file).name if file and "." not in self.module else self.module


class Registry:
    """Things of one kind, by name."""

    def __init__(self, kind: str) -> None:
        self.kind = kind
        self._entries: dict[str, _Entry] = {}
        self._deferred: list[str] = []

    def register(self, entry: T, name: str | None = None, author: Any = None) -> T:
        """Add a function or class under its own name; usable as a decorator.

        Args:
            author: For a decorator that registers on a user's behalf, the function that it decorates.
        """
        module = author.__module__ if author else _calling_module()
        self._add(name or entry.__name__, _Entry(entry, module))  # type: ignore[attr-defined]
        return entry

    def register_lazily(self, name: str, location: str) -> None:
        """Add `module:attribute`, to be imported when it is first asked for."""
        self._add(name, _Entry(location, location.partition(":")[0]))

    def defer(self, *modules: str) -> None:
        """Import these modules, which register entries, when this registry is first read."""
        self._deferred += modules

    def _add(self, name: str, new: _Entry) -> None:
        if not new.built_in:
            _load_installed_plugins()
        old = self._entries.get(name, new)
        if old.module != new.module:
            if old.built_in == new.built_in:
                raise InputError(f"{old.origin} and {new.origin} both define the {self.kind} '{name}'. Rename one.")
            new = old if new.built_in else new
            say(f"The {self.kind} '{name}' of {new.origin} takes the place of the built-in one.")
        self._entries[name] = new

    def _find(self, name: str) -> _Entry | None:
        _load_installed_plugins()
        while self._deferred:
            importlib.import_module(self._deferred.pop(0))
        alike = (entry for key, entry in self._entries.items() if key.lower() == name.lower())
        return self._entries.get(name) or next(alike, None)

    def __getitem__(self, name: str) -> Any:
        if (entry := self._find(name)) is None:
            raise unknown(self.kind, name, self._entries)
        if isinstance(entry.value, str):
            module, attribute = entry.value.split(":")
            return getattr(importlib.import_module(module), attribute)
        return entry.value

    def __contains__(self, name: str) -> bool:
        return self._find(name) is not None

    def get(self, name: str) -> Any:
        """The entry, or None."""
        if name not in self:
            return None
        return self[name]

    def named(self, name: str) -> Callable[[T], T]:
        """A decorator that registers under `name`."""
        return lambda entry: self.register(entry, name)

    def plugin_of(self, name: str) -> str | None:
        """The user's file or module that an entry came from; None if it is built in, or not there."""
        entry = self._find(name)
        return None if entry is None or entry.built_in else entry.origin


class TaskParts(Registry):
    """One part of each task, by the task's name. It is the task's own `attribute`, unless another is registered."""

    def __init__(self, kind: str, attribute: str) -> None:
        super().__init__(kind)
        self._attribute = attribute

    def _own(self, name: str) -> _Entry | None:
        task = TASKS._find(name)
        part = task and getattr(TASKS[name], self._attribute, None)
        return _Entry(part, task.module) if task and part else None

    def _add(self, name: str, new: _Entry) -> None:
        if name not in self._entries and (own := self._own(name)):
            self._entries[name] = own
        super()._add(name, new)

    def _find(self, name: str) -> _Entry | None:
        return super()._find(name) or self._own(name)


def _calling_module() -> str:
    frame = inspect.currentframe()
    while frame and frame.f_globals is globals():
        frame = frame.f_back
    return str(frame.f_globals.get("__name__")) if frame else __name__


ACTUATORS = Registry("actuator kind")
TASKS = Registry("task")
REWARDS = Registry("reward term")
TERMINATIONS = Registry("termination term")
OBSERVATIONS = Registry("observation term")
CRITIC_INPUTS = Registry("critic input")
SCORECARDS = TaskParts("scorecard", "scorecard")
PROBES = TaskParts("probe", "probe")
IMUS = Registry("IMU")
IMUS.register_lazily("bno055", "sim2real.deploy.hardware.bno055:Bno055")


def fusable(piece: T) -> T:
    """Let training compile a term of yours, or a `Task` subclass, into its kernels.

    It is then run only once, on symbolic values. So it may depend on nothing that changes but tensors from `env.state`
    and `env.buffer`, `env.rng` and `env.sim.difficulty`. A subclass needs its own mark.
    """
    piece.is_fusable = True  # type: ignore[attr-defined]
    return piece


def needs_plugin(source: object, what: str, plugin: object) -> InputError:
    """The error for a stored file that names something which only a plug-in has."""
    remedy = f"Add --plugin {plugin}" if str(plugin).endswith(".py") else f"Install or import {plugin}"
    return InputError(f"The {what} of {source} is from a plug-in that is not loaded. {remedy}.")


@cache
def _installed() -> list[Any]:
    return list(entry_points(group="sim2real.plugins"))


def _load_installed_plugins() -> None:
    """Each once. A plug-in that registers something comes back here while it loads."""
    pending = _installed()
    while pending:
        pending.pop(0).load()


def load_plugin(path: str | Path) -> None:
    """Run a user's Python file, so that what it registers can be named."""
    path = user_path(path)
    if not path.is_file() or path.suffix != ".py":
        raise InputError(f"There is no Python file '{path}'. Give --plugin the path of a .py file.")
    name = f"sim2real_plugin_{hashlib.sha256(bytes(path.resolve())).hexdigest()[:12]}"
    spec = importlib.util.spec_from_file_location(name, path)
    assert spec and spec.loader
    if name not in sys.modules:
        sys.modules[name] = module = importlib.util.module_from_spec(spec)
        try:
            spec.loader.exec_module(module)
        except BaseException:
            del sys.modules[name]
            raise
