"""Parsing LRS2 and LRS3 transcripts: `Text:  WORDS`, and for `pretrain` clips, the word times."""

import operator
import re
from functools import lru_cache
from typing import NamedTuple

from avsr.corpora.lrs.timings import WordTimes

HEADER = "WORD START END ASDSCORE"
_TEXT = re.compile(r"^[ \t]*Text:(.*)", re.MULTILINE)
_HEADER = re.compile(r"[ \t]+".join(HEADER.split()))
_MARK = re.compile(r"\{[^{}]*\}")  # such as {LG} for laughter and {NS} for noise
_LONGEST_CLIP = 3_600_000  # milliseconds


class Transcript(NamedTuple):
    """The words of a clip, and their times if the file has them."""

    words: list[str]
    table: WordTimes | None  # None where it is missing or damaged


def spoken_words(text: str) -> list[str]:
    """Return the words in capitals, without non-speech marks such as `{LG}`."""
    return _MARK.sub(" ", text).upper().split()


def parse_transcript(content: str) -> Transcript:
    """Parse the contents of a clip's `.txt` file."""
    head, *rows = _HEADER.split(content, 1)
    line = _TEXT.search(head)
    return Transcript(spoken_words(line[1]) if line else [], _table(rows[0]) if rows else None)


def _table(rows: str) -> WordTimes | None:
    if "{" in rows:
        # Drop the rows of non-speech marks, so that their time counts as a pause.
        rows = re.sub(rf"\n[ \t]*{_MARK.pattern}\s.*", "", rows)
    cells = spoken_words(rows)
    if not cells or len(cells) % 4:
        return None
    try:
        starts, ends = (list(map(_milliseconds, cells[at::4])) for at in (1, 2))
    except (ValueError, OverflowError):
        return None
    in_order = starts == sorted(starts) and all(map(operator.le, starts, ends))
    if not in_order or starts[0] < 0 or max(ends) > _LONGEST_CLIP:
        return None
    if any(map(operator.gt, ends, starts[1:])):
        ends[:-1] = map(min, ends, starts[1:])
    return WordTimes(cells[::4], starts, ends)


@lru_cache(2**16)  # called millions of times with few distinct values
def _milliseconds(seconds: str) -> int:
    return round(float(seconds) * 1000)
