"""The words of subtitles, each at the time at which it is heard."""

from collections.abc import Callable, Iterator, Sequence
from math import ceil

import numpy as np

from avsr.clock import FPS
from avsr.corpora.custom.cues import Cue
from avsr.media.source import Source
from avsr.search.word_times import Word
from avsr.transcribe.readers.base import shifted
from avsr.workflows.harvest.sound import sounds_at

Align = Callable[[np.ndarray, list[str]], list[Word]]

_SLACK = 1.5  # seconds by which a cue may be early or late
_LONGEST = 30 - 2 * _SLACK - 0.1  # seconds of cues that Whisper can hear at once
_MOST_WORDS = 80


def timed_words(source: Source, cues: Sequence[Cue], align: Align) -> list[Word]:
    """Words that cannot be placed share their cues' time, with no confidence."""
    groups = list(_groups(cues))
    spans = [_span(group) for group in groups]
    words = []
    for group, span, sound in zip(groups, spans, sounds_at(source, spans), strict=True):
        placed = align(sound, [word for cue in group for word in cue.text.split()])
        words += shifted(placed, span.start) or [x for cue in group for x in _spread(cue)]
    return words


def sample(source: Source, cues: Sequence[Cue]) -> np.ndarray:
    """Sound that is dense with speech, to tell its language by."""
    [sound] = sounds_at(source, [_span(max(_groups(cues), key=len))])
    return sound


def _groups(cues: Sequence[Cue]) -> Iterator[list[Cue]]:
    """A cue may end in the middle of speech, so its neighbours are heard with it."""
    waiting: list[Cue] = []
    for cue in (each for each in cues if each.text.split()):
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
    words = sum(len(each.text.split()) for each in cues)
    return max(each.end for each in cues) - cues[0].start <= _LONGEST and words <= _MOST_WORDS


def _span(cues: list[Cue]) -> range:
    start, end = cues[0].start, min(max(each.end for each in cues), cues[0].start + _LONGEST)
    return range(max(0, int((start - _SLACK) * FPS)), ceil((end + _SLACK) * FPS))


def _spread(cue: Cue) -> list[Word]:
    words = cue.text.split()
    times = np.linspace(cue.start, cue.end, len(words) + 1).tolist()
    return [Word(word, times[at], times[at + 1], 0.0) for at, word in enumerate(words)]
