"""For tests that register things: afterwards every registry is as it was."""

import sys
from contextlib import contextmanager

from sim2real import registry

REGISTRIES = [value for value in vars(registry).values() if isinstance(value, registry.Registry)]


@contextmanager
def temporarily():
    for names in REGISTRIES:
        names.get("anything")  # Loads the built-in entries, which register only once.
    before, modules = [dict(names._entries) for names in REGISTRIES], set(sys.modules)
    try:
        yield
    finally:
        for names, entries in zip(REGISTRIES, before, strict=True):
            names._entries = entries
        for name in set(sys.modules) - modules:
            if name.startswith("sim2real_plugin_"):
                del sys.modules[name]


@contextmanager
def scorecard_in_place(scorecard, task="velocity"):
    """As if it were the task's own."""
    owner = registry.TASKS[task]
    usual = vars(owner)["scorecard"]
    owner.scorecard = staticmethod(scorecard)
    try:
        yield
    finally:
        owner.scorecard = usual
