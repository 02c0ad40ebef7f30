"""Forced alignment of subtitles with Whisper, which gives each word its time."""

from bisect import bisect_left
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from math import ceil

import numpy as np

from avsr.clock import FPS
from avsr.corpora.build.audio_spans import read_audio_spans
from avsr.corpora.build.first_pass import ScannedChunk
from avsr.corpora.build.second_pass import SecondPass
from avsr.corpora.custom.cues import SubtitleCue
from avsr.data.example import Example
from avsr.media.source import Source
from avsr.search.word_times import Word
from avsr.transcribe.readers.base import middle_frame, shifted

Align = Callable[[Example, str], list[Word]]

_SLACK = 1.5  # seconds by which a cue may be early or late
_LONGEST = 30 - 2 * _SLACK - 0.1  # seconds of cues that Whisper takes at once
_MAX_BYTES = 700  # of text, which is then within Whisper's 448 tokens in most scripts


def time_subtitles(
    source: Source,
    cues: Sequence[SubtitleCue],
    turns: Sequence[ScannedChunk],
    align: Align,
    advance: Callable[[float], None],
) -> SecondPass:
    """Align the cues with the audio, and return the words of each turn.

    Words that cannot be aligned are spread evenly over their cue, with a confidence of 0.
    """
    groups = list(_groups(cues))
    spans = [_span(group) for group in groups]
    speech = np.zeros(max(*(each.stop for each in spans), *(each.end for each in turns), 0))
    for turn in turns:
        speech[turn.start : turn.end] = turn.speech_weights
    words: list[Word] = []
    for group, span, sound in zip(groups, spans, read_audio_spans(source, spans), strict=True):
        text = " ".join(word for cue in group for word in cue.text.split())
        example = Example(source.name, {"audio": sound, "speech": speech[span.start : span.stop]})
        # Whisper would not expect capitals throughout.
        placed = align(example, text.capitalize() if text.isupper() else text)
        words += shifted(placed, span.start) or [x for cue in group for x in _spread(cue)]
        advance(len(group))
    words.sort(key=middle_frame)
    index = partial(bisect_left, words, key=middle_frame)
    return {each.start: words[index(each.start) : index(each.end)] for each in turns}


def _groups(cues: Sequence[SubtitleCue]) -> Iterator[list[SubtitleCue]]:
    """Group neighbouring cues into windows for Whisper, since a cue may end in mid-speech."""
    waiting: list[SubtitleCue] = []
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


def _fits(cues: list[SubtitleCue]) -> bool:
    size = sum(len(each.text.encode()) for each in cues)
    return max(each.end for each in cues) - cues[0].start <= _LONGEST and size <= _MAX_BYTES


def _span(cues: list[SubtitleCue]) -> range:
    start, end = cues[0].start, min(max(each.end for each in cues), cues[0].start + _LONGEST)
    return range(max(0, int((start - _SLACK) * FPS)), ceil((end + _SLACK) * FPS))


def _spread(cue: SubtitleCue) -> list[Word]:
    words = cue.text.split()
    times = np.linspace(cue.start, cue.end, len(words) + 1).tolist()
    return [Word(word, times[at], times[at + 1], 0.0) for at, word in enumerate(words)]
