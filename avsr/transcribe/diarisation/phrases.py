"""Divides recognised words into phrases, between which the speaker may change."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from avsr.clock import FPS
from avsr.recognizers.base import Segment
from avsr.search.word_times import Word, ends_clause, ends_sentence, middle_frame
from avsr.transcribe.transcript import Unread

# The terms of the log odds that the speaker changes between two words.
_NO_CUE = -5.5
_PAUSE_FRAMES, _PAUSE_ODDS = (1, 5, 14), (0, 2, 3.5)
_SENTENCE_END, _CLAUSE_END, _CUT, _OTHER_LIPS = 2.5, 1.0, 2.0, 1.5
_HIGHEST = -0.2  # whatever the cues, the same person is a little likelier than any one other
_CANDIDATE = -4.2  # a phrase ends wherever the log odds are above this
_CUT_REACH = 10  # frames by which an editor may cut before or after the change of speaker
_LONGEST = 3 * FPS  # frames of a phrase, so that a change with no cue costs few words
_QUIET = 0.2  # a frame of lower `voicing` is part of a pause


@dataclass(frozen=True)
class Phrase:
    """A few words that one person says, or a span of speech that has no words."""

    source: Segment | Unread  # what it is a part of
    words: list[Word]
    change: float  # the log odds that the phrase before it has another speaker

    @property
    def frames(self) -> tuple[int, int]:
        first, last = (self.words[0], self.words[-1]) if self.words else (self.source,) * 2
        return int(first.start * FPS), max(round(last.end * FPS), int(first.start * FPS) + 1)


def split_into_phrases(
    speech: Sequence[Segment | Unread], cuts: Sequence[int], voicing: np.ndarray, first: int
) -> Iterator[Phrase]:
    """Split at pauses, punctuation, cuts in the video, and changes of the moving mouth.

    `voicing` says, from 0 to 1, how loud each frame is from frame `first` on. It is all zeros
    where there is no sound.
    """
    said = [(each, word) for each in speech for word in _words_of(each)]
    odds = [_HIGHEST, *(_change_odds(*pair, voicing, first) for pair in pairwise(said))]
    gaps = np.array([(before.end, after.start) for (_, before), (_, after) in pairwise(said)]) * FPS
    for cut in cuts if len(gaps) else ():
        distances = np.maximum(gaps[:, 0] - cut, cut - gaps[:, 1]).clip(min=0)
        # Of the gaps near the cut, the likeliest one is taken to be its reason.
        if (distances <= _CUT_REACH).any():
            merits = np.where(distances <= _CUT_REACH, odds[1:] - 0.2 * distances, -np.inf)
            odds[1 + merits.argmax()] += _CUT
    starts = [
        at
        for at, (source, _) in enumerate(said)
        if odds[at] > _CANDIDATE or source is not said[at - 1][0]
    ]
    words = [word for _, word in said]
    for span in pairwise([*starts, len(said)]):
        for start, end in _short_spans(words, odds, *span):
            source = said[start][0]
            own = words[start:end] if isinstance(source, Segment) else []
            yield Phrase(source, own, min(odds[start], _HIGHEST))


def _words_of(speech: Segment | Unread) -> list[Word]:
    return speech.words if isinstance(speech, Segment) else [Word("", speech.start, speech.end, 0)]


def _change_odds(
    earlier: tuple[Segment | Unread, Word],
    later: tuple[Segment | Unread, Word],
    voicing: np.ndarray,
    first: int,
) -> float:
    (before_source, before), (after_source, after) = earlier, later
    # Word times are too rough to show a short pause, so the sound between the words is used.
    between = voicing[slice(*(max(round(middle_frame(x)) - first, 0) for x in (before, after)))]
    gap = (after.start - before.end) * FPS
    pause = max(float(np.sum(between < _QUIET)), gap / 2) if between.any() else gap
    return float(
        _NO_CUE
        + np.interp(pause, _PAUSE_FRAMES, _PAUSE_ODDS)
        + _SENTENCE_END * ends_sentence(before.word)
        + _CLAUSE_END * ends_clause(before.word)
        + _OTHER_LIPS * (before_source.speaker != after_source.speaker)
    )


def _short_spans(
    words: Sequence[Word], odds: Sequence[float], start: int, end: int
) -> list[tuple[int, int]]:
    """Halve a long run of words at its likeliest gap near the middle, until the parts are short."""
    if end - start < 2 or (words[end - 1].end - words[start].start) * FPS <= _LONGEST:
        return [(start, end)]
    middle = (start + end) / 2
    at = max(range(start + 1, end), key=lambda x: odds[x] - 2 * abs(x - middle) / (end - start))
    return _short_spans(words, odds, start, at) + _short_spans(words, odds, at, end)
