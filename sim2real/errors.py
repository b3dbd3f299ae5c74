"""The error that bad input raises, and the wording of its message."""

import difflib
from collections.abc import Iterable

LONGEST_NAME = 200  # that a message quotes in full


class InputError(ValueError):
    """Bad input from a user. The message names the cause and the remedy; commands print it and exit with 2.

    It may quote a stranger's file, so line breaks and terminal controls in it are written as escapes.
    """

    def __init__(self, message: str) -> None:
        super().__init__("".join(c if c.isprintable() else ascii(c)[1:-1] for c in message))


def unknown(kind: str, name: str, known: Iterable[str]) -> InputError:
    """The error for a name that is not among `known`, with the closest match or else the choices."""
    choices = sorted(known)
    name = name if len(name) <= LONGEST_NAME else f"{name[:LONGEST_NAME]}..."
    closest = difflib.get_close_matches(name, choices, n=1) or difflib.get_close_matches(name.lower(), choices, n=1)
    remedy = f"Closest: '{closest[0]}'." if closest else f"Choose from: {', '.join(choices) or 'nothing'}."
    return InputError(f"Unknown {kind} '{name}'. {remedy}")
