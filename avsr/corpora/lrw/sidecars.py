"""Reading the file beside each LRW or LRW-AR clip, which gives the time of its word."""

import csv
import io
import re
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple
from unicodedata import normalize

from avsr.clock import FPS
from avsr.data.directory import TimedWord
from avsr.errors import UserError
from avsr.files import read_text

LRW_FRAMES, LRW_AR_FRAMES = 29, 30

_DURATION = re.compile(r"^\W*duration\s*:\s*(\d*[.,]?\d+)\s*(?:s\w*)?\W*$", re.I | re.M)
_COLUMNS = ("word", "start", "end")


class Sidecar(NamedTuple):
    """A format of such files: its extension, and functions that read and write it."""

    extension: str
    read: Callable[[Path, str], TimedWord]  # given the clip's word; a UserError if it cannot say
    text: Callable[[TimedWord], str]


def _read_duration(path: Path, word: str) -> TimedWord:
    """Read LRW's format, which gives only a duration. The word is in the middle of the clip."""
    found, length = _DURATION.search(read_text(path)), LRW_FRAMES / FPS
    # A few words outlast their clip; ten seconds would be another unit.
    if not found or not 0 < (seconds := _number(found[1])) < 10:
        raise UserError(f"{path}: has no line such as 'Duration: 0.25 seconds'")
    margin = max(0.0, length - seconds) / 2
    return TimedWord(word, round(margin, 3), round(length - margin, 3))


def _read_table(path: Path, word: str) -> TimedWord:
    """Read LRW-AR's format. It may list neighbouring words, and the clip's word more than once."""
    length, spans = LRW_AR_FRAMES / FPS, []
    try:
        for said, first, last in _rows(path):
            if normalize("NFC", said) == word:
                spans.append((_number(first), _number(last)))
    except (ValueError, csv.Error) as error:
        raise UserError(f"{path}: cannot be read as a table of seconds ({error})") from None
    if not spans:
        raise UserError(f"{path}: has no row for '{word}'")
    inside = [(start, end) for start, end in spans if start < end and 0 < start + end < 2 * length]
    if not inside:
        raise UserError(f"{path}: the times of '{word}' lie outside the clip's {length} s")
    start, end = min(inside, key=lambda span: abs(sum(span) - length))
    return TimedWord(word, round(max(start, 0), 3), round(min(end, length), 3))


def _rows(path: Path) -> Iterator[list[str]]:
    """The word, start and end of each row below the header."""
    text = read_text(path)
    for delimiter in ",;\t|":
        table = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True)
        rows = ([cell.strip() for cell in row] for row in table)
        for row in rows:
            header = [cell.lower() for cell in row]
            if set(_COLUMNS) <= set(header):
                places = [header.index(name) for name in _COLUMNS]
                return ([row[i] for i in places] for row in rows if len(row) > max(places))
    raise UserError(f"{path}: has no header such as 'confidence,end,start,word'")


def _number(text: str) -> float:
    return float(text.replace(",", "."))  # no clip lasts a thousand seconds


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
