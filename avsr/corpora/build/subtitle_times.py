"""The words of subtitles, each at the time at which it is heard."""

from bisect import bisect_left
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from math import ceil

import numpy as np

from avsr.clock import FPS
from avsr.corpora.build.rereading import Readings
from avsr.corpora.build.sound import sounds_at
from avsr.corpora.build.survey import Passage
from avsr.corpora.custom.cues import Cue
from avsr.data.example import Example
from avsr.media.source import Source
from avsr.search.word_times import Word
from avsr.transcribe.readers.base import middle_frame, shifted

Align = Callable[[Example, str], list[Word]]

_SLACK = 1.5  # seconds by which a cue may be early or late
_LONGEST = 30 - 2 * _SLACK - 0.1  # seconds of cues that Whisper can hear at once
_MOST_BYTES = 700  # of text, which is then within Whisper's 448 tokens in most scripts


def time_subtitles(
    source: Source,
    cues: Sequence[Cue],
    turns: Sequence[Passage],
    align: Align,
    advance: Callable[[float], None],
) -> Readings:
    """Each turn's words. Those that cannot be placed share their cue's time, with no confidence."""
    groups = list(_groups(cues))
    spans = [_span(group) for group in groups]
    speech = np.zeros(max(each.stop for each in spans), bool)
    for turn in filter(None, (each.turn for each in turns)):
        speech[turn.start : turn.end] = True
    words: list[Word] = []
    for group, span, sound in zip(groups, spans, sounds_at(source, spans), strict=True):
        text = " ".join(word for cue in group for word in cue.text.split())
        example = Example(source.name, {"audio": sound, "speech": speech[span.start : span.stop]})
        # Whisper would not expect capitals throughout.
        placed = align(example, text.capitalize() if text.isupper() else text)
        words += shifted(placed, span.start) or [x for cue in group for x in _spread(cue)]
        advance(len(group))
    words.sort(key=middle_frame)
    index = partial(bisect_left, words, key=middle_frame)
    return {each.start: words[index(each.start) : index(each.end)] for each in turns}


def _groups(cues: Sequence[Cue]) -> Iterator[list[Cue]]:
    """A cue may end in the middle of speech, so its neighbours are heard with it."""
    waiting: list[Cue] = []
    for cue in cues:
        while waiting and not _fits([*waiting, cue]):
            ends = [*waiting[1:], cue]
            gaps = [after.start - before.end for before, after in zip(waiting, ends, strict=True)]
            last = max(range(len(gaps) // 2, len(gaps)), key=lambda at: (round(gaps[at], 1), at))
            yield waiting[: last + 1]
            waiting = waiting[last + 1 :]
        waiting.append(cue)
    if waiting:
        yield waiting


def _fits(cues: list[Cue]) -> bool:
    size = sum(len(each.text.encode()) for each in cues)
    return max(each.end for each in cues) - cues[0].start <= _LONGEST and size <= _MOST_BYTES


def _span(cues: list[Cue]) -> range:
    start, end = cues[0].start, min(max(each.end for each in cues), cues[0].start + _LONGEST)
    return range(max(0, int((start - _SLACK) * FPS)), ceil((end + _SLACK) * FPS))


def _spread(cue: Cue) -> list[Word]:
    words = cue.text.split()
    times = np.linspace(cue.start, cue.end, len(words) + 1).tolist()
    return [Word(word, times[at], times[at + 1], 0.0) for at, word in enumerate(words)]
