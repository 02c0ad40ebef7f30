"""Word timings and Kaldi's CTM files, which have `id channel start duration word` on each line.

A large corpus has millions of such lines, so they are grouped by utterance as text, and an
utterance's numbers are converted only when it is used.
"""

import re
from collections.abc import Iterable, Mapping
from functools import cache
from pathlib import Path
from typing import NamedTuple

from avsr.errors import UserError
from avsr.files import read_text, replacing

_LINES_OF_ONE_ID = re.compile(r"(\S+)[^\n]*+(?:\n\1 [^\n]*+)*+")


class TimedWord(NamedTuple):
    """A word with its start and end time."""

    word: str
    start: float  # seconds from the start of the video, or of the segment if it is one
    end: float


def read_ctm(path: Path) -> dict[str, list[TimedWord]]:
    """Read each utterance's words, in order of time."""
    return {key: parse_ctm_lines(lines, path, key) for key, lines in read_ctm_lines(path).items()}


def read_ctm_lines(path: Path) -> dict[str, str]:
    """Read each utterance's lines as one string, without the id that starts each of them."""
    grouped: dict[str, str] = {}
    for match in _LINES_OF_ONE_ID.finditer(read_text(path)):
        key = match[1]
        lines = match[0][len(key) :].replace(f"\n{key} ", "\n")
        grouped[key] = f"{grouped[key]}\n{lines}" if key in grouped else lines
    return grouped


def parse_ctm_lines(lines: str, path: Path | str, key: str) -> list[TimedWord]:
    """Parse the lines of the utterance `key` from `read_ctm_lines(path)`, in order of time."""
    words = []
    for line in lines.split("\n"):
        try:
            _, start, duration, word = line.split()[:4]
            words.append(TimedWord(word, float(start), round(float(start) + float(duration), 3)))
        except ValueError:
            rows = enumerate(map(str.split, read_text(Path(path)).split("\n")), 1)
            number = next(n for n, fields in rows if fields == [key, *line.split()])
            raise UserError(f"{path}:{number}: expected 'id channel start duration word'") from None
    return sorted(words, key=lambda each: each.start)


def write_ctm(path: Path, words: Mapping[str, Iterable[TimedWord]]) -> None:
    """Write each utterance's words, sorted by utterance id."""
    seconds = cache("{:.3f}".format)  # called millions of times with few distinct values
    with replacing(path) as temporary_path, temporary_path.open("w", encoding="utf-8") as file:
        for key in sorted(words):
            lines = (f"{key} 1 {seconds(a)} {seconds(b - a)} {word}\n" for word, a, b in words[key])
            file.write("".join(lines))
