"""Mistakes that a user can put right."""

from collections.abc import Iterable
from difflib import get_close_matches


class UserError(Exception):
    """Bad input. The message is one line that names the file, the cause and the fix."""


class SetupError(UserError):
    """A library is missing or broken: the fault is the installation's, not an input file's."""


def suggest(name: str, valid: Iterable[str]) -> str:
    """The end of a message about an unknown `name`: the nearest valid one, or all of them."""
    names = sorted(valid)
    nearest = get_close_matches(name, names, n=1)
    return f"did you mean '{nearest[0]}'?" if nearest else f"choose from {', '.join(names)}"
