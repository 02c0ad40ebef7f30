"""Word timings, and the `ctm` file that holds them: one word a line."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np

from avsr.clock import FPS
from avsr.data.table import Lines
from avsr.errors import UserError
from avsr.files import read_text, replacing

_CTM_LINE = "expected 'id channel start duration word'"


class TimedWord(NamedTuple):
    """A word with its start and end time."""

    word: str
    start: float  # seconds from the start of playback, or of the segment
    end: float


def read_ctm(path: Path) -> dict[str, list[TimedWord]]:
    """Read each utterance's words, in order of time."""
    words: dict[str, list[TimedWord]] = defaultdict(list)
    for number, line in enumerate(read_text(path).split("\n"), 1):
        try:
            if fields := line.split():
                words[fields[0]].append(_timed_word(line))
        except ValueError:
            raise UserError(f"{path}:{number}: {_CTM_LINE}") from None
    return {key: sorted(timed, key=lambda each: each.start) for key, timed in words.items()}


def write_ctm(path: Path, words: Mapping[str, Iterable[TimedWord]]) -> None:
    """Write each utterance's words, sorted by utterance id."""
    seconds = cache("{:.3f}".format)  # millions of times, and few values
    with replacing(path) as draft, draft.open("w", encoding="utf-8") as file:
        for key in sorted(words):
            lines = (f"{key} 1 {seconds(a)} {seconds(b - a)} {word}\n" for word, a, b in words[key])
            file.write("".join(lines))


def fewest_frames(last_words: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """The least number of frames that each of N clips needs to hold its word timings.

    `last_words` is (N, 2): the start and end of each clip's last word, in seconds. `counts` is
    (N,): each clip's number of words, each of which takes at least one frame.
    """
    start, end = np.rint(last_words * FPS).T
    return np.max([start + 1, end, counts], axis=0)


class Timings(Lines):
    """A `ctm` file of any size, whose lines are parsed on request. It may be missing."""

    def __init__(self, path: Path | None) -> None:
        super().__init__(path, optional=True)
        self._path = path

    def words(self, key: str, text: str) -> tuple[TimedWord, ...]:
        """The utterance's timed words, or none if they differ from its transcript `text`."""
        try:
            words = [_timed_word(line) for line in self.get(key, "").split("\n")[:-1]]
        except ValueError:
            raise UserError(f"{self._path}: at '{key}', {_CTM_LINE}") from None
        words.sort(key=lambda each: each.start)
        return tuple(words) if [each.word for each in words] == text.split() else ()

    def word_counts(self, ids: np.ndarray) -> np.ndarray:
        """The number of timed words of each utterance in `ids`."""
        return np.append(self.counts, 0)[self.rows(ids)]

    def frames_needed(self, ids: np.ndarray) -> np.ndarray:
        """`fewest_frames` for each utterance in `ids`, or 0 for one without timings."""
        try:
            fields = (field for line in self.last_lines() for field in line.split()[2:4])
            last = np.fromiter(map(float, fields), float).reshape(len(self), 2)
        except ValueError:
            raise UserError(f"{self._path}: {_CTM_LINE} on each line") from None
        return np.append(fewest_frames(last.cumsum(1).round(3), self.counts), 0)[self.rows(ids)]


def _timed_word(line: str) -> TimedWord:
    _, _, start, duration, word = line.split()[:5]
    return TimedWord(word, float(start), round(float(start) + float(duration), 3))
