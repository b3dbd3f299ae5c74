"""The error that bad input raises, and the wording of its message."""

import difflib
from collections.abc import Iterable


class InputError(ValueError):
    """Bad input from a user. The message names the cause and the remedy; commands print it and exit with 2."""


def unknown(kind: str, name: str, known: Iterable[str]) -> InputError:
    """The error for a name that is not among `known`, with the closest match or else the choices."""
    choices = sorted(known)
    closest = difflib.get_close_matches(name, choices, n=1)
    remedy = f"Closest: '{closest[0]}'." if closest else f"Choose from: {', '.join(choices) or 'nothing'}."
    return InputError(f"Unknown {kind} '{name}'. {remedy}")
