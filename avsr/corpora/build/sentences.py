"""Splitting the words of a speaker turn into sentences that are short enough to train on."""

import re
from collections.abc import Iterator, Sequence
from itertools import pairwise

from avsr.corpora.lrs.timings import WordTimes, cut_at_pauses
from avsr.search.word_times import Word
from avsr.transcribe.readers.base import between_pauses

_FULL_STOP = re.compile(r"[.!?\u061f\u0964\u3002\uff01\uff1f]\W*$")
_ABBREVIATION = re.compile(r"(?:[A-Z][a-z]{1,2}|(?:\w\.)+\w)\.")  # Dr. and U.S.
_SHORTEST = 1.0  # seconds; less is joined to what follows it without a pause


def sentences(words: Sequence[Word]) -> Iterator[list[Word]]:
    """Split at pauses and full stops, and then cut any sentence that is over 16 s long."""
    for run in between_pauses(list(words)):
        cuts = [0]
        for at, word in enumerate(run[:-1], 1):
            ends = _FULL_STOP.search(word.word) and not _ABBREVIATION.fullmatch(word.word)
            if ends and min(word.end - run[cuts[-1]].start, run[-1].end - word.end) >= _SHORTEST:
                cuts.append(at)
        for first, last in pairwise([*cuts, len(run)]):
            yield from _short_enough(run[first:last])


def _short_enough(words: list[Word]) -> Iterator[list[Word]]:
    starts = [round(1000 * each.start) for each in words]
    ends = [round(1000 * each.end) for each in words]
    ends[:-1] = map(min, ends, starts[1:])
    for piece in cut_at_pauses(WordTimes([each.word for each in words], starts, ends)):
        yield words[piece.words.start : piece.words.stop]
