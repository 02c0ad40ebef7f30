"""Telling utterance ids from the first words of sentences."""

import re
from collections.abc import Sequence

_WRITTEN_NUMBER = re.compile(r"\W*\d[\d.,:/]*+(st|nd|rd|th|'?s|am|pm|(-[a-z]+)+)?\W*")
_JOINED_WORDS = re.compile(r"\w[-./]\w|[a-z][A-Z]")
_MANY_LINES = 20  # so many sentences do not all start with different, otherwise unused words


def has_digit(name: str) -> bool:
    return bool(re.search("[0-9]", name))


def look_like_ids(names: Sequence[str], texts: Sequence[str] = ()) -> bool:
    """Whether `names`, one from each line, are surely ids. `texts` are the rests of the lines."""
    if not names or any(" " in name and not re.search(r"\.\w{3,4}$", name) for name in names):
        return False
    if 2 * sum(map(_is_code, names)) > len(names):
        return True
    distinct, words = set(names), " ".join(texts).split()
    if all(re.fullmatch(r"[0-9]{1,18}[.:)]?", name) for name in names):
        if 2 * sum(map(str.isdecimal, words)) > len(words):  # strings of spoken digits
            return len(distinct) >= _MANY_LINES
        numbers = {int(name.rstrip(".:)")) for name in names}
        return numbers <= {0, 1} or _is_run(numbers) or len(numbers) >= _MANY_LINES // 4
    if all(len(name) == 1 for name in names) and _is_run(set(map(ord, names))):
        return True
    if len(distinct) > 1 and all(map(_JOINED_WORDS.search, names)):
        return True
    return len(distinct) == len(names) >= _MANY_LINES and distinct.isdisjoint(words)


def _is_code(name: str) -> bool:
    """Such as `u1`, `spk_a`, `0007` or `1272-128104-0000`, but not `1999`, `3rd` or `$5`."""
    if re.fullmatch(r"0[0-9]+|[0-9]{5,}", name):
        return True
    # A line of Chinese is one long "word", which may well hold a digit.
    is_text = not name.isascii() and not re.search(r"_|[0-9](\.\w+)?$", name)
    if is_text or name.startswith("(") or _WRITTEN_NUMBER.fullmatch(name):
        return False
    return has_digit(name) or "_" in name


def _is_run(numbers: set[int]) -> bool:
    return 1 < len(numbers) == max(numbers) - min(numbers) + 1
