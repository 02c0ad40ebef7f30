"""Storing LRS's millions of word timings compactly, and cutting long clips into segments."""

import math
from array import array
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import repeat
from typing import Any, NamedTuple

from avsr.clock import FPS
from avsr.data.directory import TimedWord

LONGEST_FRAMES = 16 * FPS  # the maximum length of a segment (`Piece`), as in Auto-AVSR
_FRAME = 1000 // FPS  # every time here is in milliseconds
_MARGIN = 200  # the most silence that is kept on either side of a piece
_SHORTEST, _SHORTEST_REST = 4000, 1000  # preferred minimum lengths before and after a cut


class WordTimes(NamedTuple):
    """Words in order, with their start and end times in milliseconds. They do not overlap."""

    words: list[str]
    starts: list[int]
    ends: list[int]


class Piece(NamedTuple):
    """A part of a long clip: the indices of its words, and its video frames."""

    words: range
    frames: range


@dataclass(frozen=True, slots=True)
class PackedWords(Sequence[TimedWord]):
    """Timed words stored in 8 bytes each, where a tuple of `TimedWord` takes 170."""

    text: str
    times: bytes  # the starts, then the ends

    @classmethod
    def of(cls, table: WordTimes, piece: Piece) -> "PackedWords":
        """Pack the words of `piece`, with times counted from its start."""
        own, origin = slice(piece.words.start, piece.words.stop), piece.frames.start * _FRAME
        times = [time - origin for time in table.starts[own] + table.ends[own]]
        return cls(" ".join(table.words[own]), array("i", times).tobytes())

    def __len__(self) -> int:
        return len(self.times) // 8

    def __iter__(self) -> Iterator[TimedWord]:
        seconds = [time / 1000 for time in array("i", self.times)]
        rows = zip(self.text.split(), seconds, seconds[len(self) :], strict=False)
        return map(tuple.__new__, repeat(TimedWord), rows)  # without a Python call for each

    def __getitem__(self, index: Any) -> Any:
        return tuple(self)[index]

    def __str__(self) -> str:
        """The text that cache keys are computed from."""
        return self.times.hex()


def cut_at_pauses(table: WordTimes) -> Iterator[Piece]:
    """Cut a clip into pieces of at most 16 s, each ending at the longest pause available.

    A single word that is longer than that is dropped.
    """
    starts, ends, count = table.starts, table.ends, len(table.words)
    # The pause after each word. The last is 0, since the clip may end there.
    pauses = [start - end for start, end in zip(starts[1:], ends, strict=False)] + [0]

    def last_frame(word: int) -> int:
        return math.ceil((ends[word] + min(_MARGIN, pauses[word] // 2)) / _FRAME)

    def score(word: int) -> tuple[bool, int, int]:
        before, after = ends[word] - starts[first], ends[-1] - starts[word + 1]
        return before >= _SHORTEST and after >= _SHORTEST_REST, pauses[word], word

    first = 0
    while first < count:
        silence = pauses[first - 1] // 2 if first else starts[0]
        begin = (starts[first] - min(_MARGIN, silence)) // _FRAME
        reach = bisect_right(range(count), begin + LONGEST_FRAMES, first, key=last_frame)
        if reach == first:
            first += 1
            continue
        last = count - 1 if reach == count else max(range(first, reach), key=score)
        yield Piece(range(first, last + 1), range(begin, max(begin + 1, last_frame(last))))
        first = last + 1
