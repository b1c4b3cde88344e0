"""What the driver tells the user, and the exit statuses that go with it."""

import difflib
import sys
from collections.abc import Iterable


class DriverError(Exception):
    """Its text is the whole message."""

    status = 1


class InputError(DriverError):
    status = 2


class UnsupportedError(DriverError):
    status = 77


def say(message: str) -> None:
    print(f"matchbench: {message}", file=sys.stderr, flush=True)


def suggest(word: str, valid: Iterable[str]) -> str:
    """The end of a message about an unknown name."""
    nearest = difflib.get_close_matches(word.lower(), list(valid), n=1, cutoff=0)
    return f"; did you mean '{nearest[0]}'?" if nearest else ""
