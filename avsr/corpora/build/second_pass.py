"""The second transcription pass, which gives a video's speaker turns their final words.

The first pass divides the video into chunks, each with at most one turn (a span of speech by one
person). Whisper now decodes the turns again, with a prompt or a grammar, or force-aligns the
subtitles. A cue is one subtitle with its start and end.
"""

from bisect import bisect_left
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import islice
from math import ceil
from pathlib import Path

import numpy as np
from pydantic import TypeAdapter

from avsr.clock import FPS
from avsr.corpora.build.first_pass import TranscribedChunk
from avsr.corpora.build.videos import read_audio_spans
from avsr.corpora.custom.cues import SubtitleCue
from avsr.data.example import Example
from avsr.io.json_lines import append_line, read_lines
from avsr.media.source import Source
from avsr.recognizers.chunk import Chunk
from avsr.search.word_times import Word, middle_frame, shifted

SecondPass = dict[int, list[Word]]  # each chunk's words, by its first frame
Decode = Callable[[Sequence[Chunk]], list[list[Word]]]

_SECOND_PASS = TypeAdapter(SecondPass)
_BATCH_FRAMES = 3000  # decoded at a time, which is the most that an interruption can lose

Align = Callable[[Example, str], list[Word]]

_MAX_CUE_ERROR = 1.5  # seconds by which a cue may be early or late
_MAX_SECONDS = 30 - 2 * _MAX_CUE_ERROR - 0.1  # seconds of cues that Whisper takes at once
_MAX_BYTES = 700  # of UTF-8 text in a window; it fits Whisper's 448 tokens in most scripts


def append_second_pass(results: Path, words: SecondPass) -> None:
    """Add the words of some chunks to the JSON Lines file `results`."""
    append_line(results, _SECOND_PASS, words)


def read_second_pass(results: Path) -> SecondPass:
    """Return the words of all chunks that have been decoded so far."""
    return {
        start: words for each in read_lines(results, _SECOND_PASS) for start, words in each.items()
    }


def decode_turns(
    source: Source, turns: Sequence[TranscribedChunk], decode: Decode
) -> Iterator[SecondPass]:
    """Decode `turns`, and yield the words of one batch of them at a time."""
    sounds = read_audio_spans(source, (range(each.start, each.end) for each in turns))
    for batch in _batches(turns):
        inputs = list(map(_model_input, batch, islice(sounds, len(batch))))
        yield dict(zip((each.start for each in batch), decode(inputs), strict=True))


def _batches(turns: Sequence[TranscribedChunk]) -> Iterator[list[TranscribedChunk]]:
    batch: list[TranscribedChunk] = []
    for turn in turns:
        if batch and sum(each.end - each.start for each in [*batch, turn]) > _BATCH_FRAMES:
            yield batch
            batch = []
        batch.append(turn)
    if batch:
        yield batch


def _model_input(chunk: TranscribedChunk, sound: np.ndarray) -> Chunk:
    weights, own = chunk.speech_weights, range(chunk.start, chunk.end)
    return Chunk(chunk.start, {"audio": sound}, weights == 1, weights > 0, own, voice=weights)


def align_subtitles(
    source: Source,
    cues: Sequence[SubtitleCue],
    turns: Sequence[TranscribedChunk],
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
        # Text in all capitals is unlike Whisper's own output, so it is put in sentence case.
        placed = align(example, text.capitalize() if text.isupper() else text)
        words += shifted(placed, span.start) or [x for cue in group for x in _spread(cue)]
        advance(len(group))
    words.sort(key=middle_frame)
    index = partial(bisect_left, words, key=middle_frame)
    return {each.start: words[index(each.start) : index(each.end)] for each in turns}


def _groups(cues: Sequence[SubtitleCue]) -> Iterator[list[SubtitleCue]]:
    """Group cues into Whisper's 30 s windows. Breaks are put at long gaps, to avoid mid-speech."""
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
    return max(each.end for each in cues) - cues[0].start <= _MAX_SECONDS and size <= _MAX_BYTES


def _span(cues: list[SubtitleCue]) -> range:
    start, end = cues[0].start, min(max(each.end for each in cues), cues[0].start + _MAX_SECONDS)
    return range(max(0, int((start - _MAX_CUE_ERROR) * FPS)), ceil((end + _MAX_CUE_ERROR) * FPS))


def _spread(cue: SubtitleCue) -> list[Word]:
    words = cue.text.split()
    times = np.linspace(cue.start, cue.end, len(words) + 1).tolist()
    return [Word(word, times[at], times[at + 1], 0.0) for at, word in enumerate(words)]
