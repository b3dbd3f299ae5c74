"""Progress and warnings for the person at the terminal. Results go to standard output; these do not."""

import sys
from contextlib import suppress


def say(message: str) -> None:
    """Print to standard error. A terminal that is gone must not end a training, or keep a robot from stopping."""
    with suppress(OSError):
        print(message, file=sys.stderr, flush=True)
