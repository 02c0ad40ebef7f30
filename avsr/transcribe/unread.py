"""Finding the speech of a turn for which the result has no words."""

import math
from collections.abc import Sequence

import numpy as np

from avsr.clock import FPS
from avsr.search.word_times import Word
from avsr.transcribe.turns import Chunk

_WORD_SLACK = 4  # frames of speech beside a word that are taken for a part of it
# The fewest frames of speech without words that are reported, since less is a breath or an error
# in word times. The second limit applies to clear speech in a turn that has no words at all.
_SHORTEST, _SHORTEST_CLEAR = 20, 6


def gaps_between(words: Sequence[Word], start: int, end: int) -> list[tuple[int, int]]:
    """The spans of frames from `start` to `end` that lie outside the words, which are in order."""
    starts = [start, *(max(start, math.ceil(round(each.end * FPS, 3))) for each in words)]
    ends = [*(min(end, math.floor(round(each.start * FPS, 3))) for each in words), end]
    return [(first, last) for first, last in zip(starts, ends, strict=True) if first < last]


def unread_spans(
    chunk: Chunk, words: Sequence[Word], start: int, end: int
) -> list[tuple[float, float]]:
    """The spans of detected speech, in seconds, that the words do not cover.

    Only spans between frames `start` and `end` are returned. `words` are all the words of the
    chunk, including those outside these frames.
    """
    spans = []
    for first, last in gaps_between(words, chunk.own_frames.start, chunk.own_frames.stop):
        first += _WORD_SLACK * (first > chunk.own_frames.start)
        last -= _WORD_SLACK * (last < chunk.own_frames.stop)
        rows = np.arange(first, last) - chunk.start
        spoken = rows[chunk.speech[rows]]
        clear = not words and (chunk.clarity[spoken] == 1).sum() >= _SHORTEST_CLEAR
        inside = [x for x in (spoken + chunk.start).tolist() if start <= x < end]
        if inside and (clear or len(spoken) >= _SHORTEST):
            spans.append((inside[0] / FPS, (inside[-1] + 1) / FPS))
    return spans
