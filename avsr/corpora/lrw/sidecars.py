"""Reading the file beside each LRW or LRW-AR clip, which gives the time of its word."""

import re
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple
from unicodedata import normalize

from avsr.clock import FPS
from avsr.data.directory import TimedWord
from avsr.errors import UserError
from avsr.files import read_text
from avsr.io.tables import find_delimiter, read_rows

LRW_FRAMES, LRW_AR_FRAMES = 29, 30

_DURATION = re.compile(r"^\W*duration\s*:\s*(\d*[.,]?\d+)\s*(?:s\w*)?\W*$", re.I | re.M)
_COLUMNS = ("word", "start", "end")
_LONGEST_WORD = 10  # seconds; a few words outlast their clip, but more would be another unit


class Sidecar(NamedTuple):
    """A format of such files: its extension, and functions that read and write it."""

    extension: str
    read: Callable[[Path, str], TimedWord]  # given the clip's word; a UserError if it cannot say
    text: Callable[[TimedWord], str]


def _read_duration(path: Path, word: str) -> TimedWord:
    """Read LRW's format, which gives only the word's duration."""
    found = _DURATION.search(read_text(path))
    if not found or not 0 < (seconds := _number(found[1])) < _LONGEST_WORD:
        raise UserError(f"{path}: has no line such as 'Duration: 0.25 seconds'")
    return _centred(word, seconds, LRW_FRAMES / FPS)


def _read_table(path: Path, word: str) -> TimedWord:
    """Read LRW-AR's format. It may list neighbouring words, and the clip's word more than once.

    If all its times lie outside the clip, only the duration in its first row is used. That is
    centred in the clip, as LRW-AR's own code does with every word.
    """
    length = LRW_AR_FRAMES / FPS
    try:
        spans = [
            (_number(start), _number(end))
            for said, start, end in _rows(path)
            if normalize("NFC", said) == word
        ]
    except ValueError as error:
        raise UserError(f"{path}: cannot be read as a table of seconds ({error})") from None
    if not spans:
        raise UserError(f"{path}: has no row for '{word}'")
    if not (spans := [(start, end) for start, end in spans if 0 < end - start < _LONGEST_WORD]):
        raise UserError(f"{path}: the times of '{word}' are not a start and an end in seconds")
    if not (inside := [span for span in spans if 0 < sum(span) / 2 < length]):
        return _centred(word, spans[0][1] - spans[0][0], length)
    start, end = min(inside, key=lambda span: abs(sum(span) - length))
    return TimedWord(word, round(max(start, 0), 3), round(min(end, length), 3))


def _centred(word: str, seconds: float, clip_seconds: float) -> TimedWord:
    margin = max(0.0, clip_seconds - seconds) / 2
    return TimedWord(word, round(margin, 3), round(clip_seconds - margin, 3))


def _rows(path: Path) -> list[list[str]]:
    """The word, start and end of each row below the header."""
    text = read_text(path)
    found = find_delimiter(text, lambda row: set(_COLUMNS) <= set(map(str.lower, row.cells)))
    if not found:
        raise UserError(f"{path}: has no header such as 'confidence,end,start,word'")
    delimiter, header = found
    places = [[cell.lower() for cell in header.cells].index(name) for name in _COLUMNS]
    rows = read_rows(text, delimiter, path, header.line + 1)
    return [[cells[at] for at in places] for _, cells in rows if len(cells) > max(places)]


def _number(text: str) -> float:
    return float(text.replace(",", "."))  # a decimal comma


DURATION = Sidecar(
    "txt",
    _read_duration,
    lambda said: f"Channel: none\nDuration: {said.end - said.start:.2f} seconds\n",
)
TABLE = Sidecar(
    "csv",
    _read_table,
    lambda said: f"confidence,end,start,word\n1.0,{said.end:.2f},{said.start:.2f},{said.word}\n",
)
