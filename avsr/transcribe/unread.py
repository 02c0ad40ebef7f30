"""Finding the speech of a turn for which the result has no words."""

import math
from collections.abc import Sequence

import numpy as np

from avsr.clock import FPS
from avsr.search.word_times import Word
from avsr.transcribe.turns import Excerpt

_WORD_SLACK = 4  # frames of speech beside a word that are taken for a part of it
# Frames of speech without words that are reported. Less is a breath or an error in word times,
# unless the voice is clear and the turn has no words at all.
_SHORTEST, _SHORTEST_CLEAR = 20, 6


def gaps_between(words: Sequence[Word], start: int, end: int) -> list[tuple[int, int]]:
    """The spans of frames from `start` to `end` that lie outside the words, which are in order."""
    starts = [start, *(max(start, math.ceil(round(each.end * FPS, 3))) for each in words)]
    ends = [*(min(end, math.floor(round(each.start * FPS, 3))) for each in words), end]
    return [(first, last) for first, last in zip(starts, ends, strict=True) if first < last]


def unread_spans(
    excerpt: Excerpt, words: Sequence[Word], start: int, end: int
) -> list[tuple[float, float]]:
    """Seconds of detected speech, between frames `start` and `end`, that the words do not cover.

    `words` are all that were read of the excerpt, also outside those frames.
    """
    spans = []
    for first, last in gaps_between(words, excerpt.own.start, excerpt.own.stop):
        first += _WORD_SLACK * (first > excerpt.own.start)
        last -= _WORD_SLACK * (last < excerpt.own.stop)
        rows = np.arange(first, last) - excerpt.start
        spoken = rows[excerpt.speech[rows]]
        clear = not words and (excerpt.clear[spoken] == 1).sum() >= _SHORTEST_CLEAR
        inside = [x for x in (spoken + excerpt.start).tolist() if start <= x < end]
        if inside and (clear or len(spoken) >= _SHORTEST):
            spans.append((inside[0] / FPS, (inside[-1] + 1) / FPS))
    return spans
