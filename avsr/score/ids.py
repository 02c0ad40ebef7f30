"""Telling utterance ids from the first words of sentences."""

import re
from collections.abc import Sequence

from avsr.score.counts import count_word_errors

_WRITTEN_NUMBER = re.compile(r"\W*\d[\d.,:/]*+(st|nd|rd|th|'?s|am|pm|(-[a-z]+)+)?\W*")
_JOINED_WORDS = re.compile(r"\w[-./]\w|[a-z][A-Z]")
_MANY_LINES = 20  # so many sentences do not all start with different, otherwise unused words
_SORTED_LINES = 5  # so many sentences are in alphabetical order by chance once in 120 times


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
        return len(distinct) > 1 or int(names[0].rstrip(".:)")) <= 1
    if len(distinct) > 1 and all(len(name) == 1 for name in names):
        is_spelling = 2 * sum(len(word) == 1 for word in words) > len(words)
        if _is_run(set(map(ord, names))) or not (is_spelling or distinct <= set("aAiIoO")):
            return True
    if len(distinct) > 1 and all(map(_JOINED_WORDS.search, names)):
        return True
    return len(distinct) == len(names) >= _MANY_LINES and distinct.isdisjoint(words)


def share_ids(references: Sequence[tuple[str, str]], hypotheses: Sequence[tuple[str, str]]) -> bool:
    """Whether two files together show that their first words, such as `ann`, are ids.

    Each line is given as its first word and the rest. The first words must be distinct, and agree
    between the files in a way that those of sentences hardly would.
    """
    ref, hyp = dict(references), dict(hypotheses)
    if len(ref) < len(references) or len(hyp) < len(hypotheses) or hyp.keys() - ref.keys():
        return False
    if any(not text and len(ref[name].split()) > 2 for name, text in hypotheses):
        return True  # an id alone, which is how Kaldi writes an empty hypothesis
    if len(hyp) >= _MANY_LINES or (len(hyp) >= _SORTED_LINES and list(ref) == sorted(ref)):
        return True
    if len(hyp) < len(ref):
        return False
    texts = list(ref.values())
    errors_by_name = count_word_errors(texts, [hyp[name] for name in ref])[:, 0].sum()
    errors_by_line = count_word_errors(texts, list(hyp.values()))[:, 0].sum()
    return bool(errors_by_name < errors_by_line)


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
