"""Exceptions for problems that a user can fix, and helpers that word their messages."""

from collections.abc import Iterable
from difflib import get_close_matches


class AvsrError(Exception):
    """Reported without a traceback: the message is one line with the cause and the fix."""


class UserError(AvsrError):
    """Bad input, named in the message. A loop over many files may log it and continue."""


class SetupError(AvsrError):
    """A library is missing or broken. Every file would fail, so a loop must not continue."""


def one_line(error: AvsrError | OSError) -> str:
    message = str(error)
    if isinstance(error, OSError) and error.filename:
        message = f"{error.filename}: {error.strerror}"
    return " ".join(message.splitlines())


def suggest(name: str, valid: Iterable[str]) -> str:
    """The end of a message about an unknown `name`: the nearest valid one, or all of them."""
    names = sorted(valid)
    nearest = get_close_matches(name, names, n=1)
    return f"did you mean '{nearest[0]}'?" if nearest else f"choose from {', '.join(names)}"
