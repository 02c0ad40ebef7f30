"""Recognising or aligning a set of clips, in batches of similar lengths."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

import numpy as np

from avsr.data.directory import TimedWord, Utterance
from avsr.data.example import Example, ExampleStore
from avsr.data.utterances import Utterances
from avsr.search.word_times import Word

# A recognizer's `recognize` or `align`, with its input (video, audio or both) already chosen.
Recognize = Callable[[Sequence[Example]], list[list[Word]]]


def batches_by_length(
    clips: Sequence[Utterance], store: ExampleStore, frames: int
) -> Iterator[list[Utterance]]:
    """Batch the clips that are in `store`, shortest first.

    A batch has at most `frames` frames, including padding, unless it is a single clip.
    """
    lengths = store.frames.of(Utterances.of(clips).ids)
    batch: list[Utterance] = []
    for row in sorted(np.flatnonzero(lengths).tolist(), key=lengths.item):
        if batch and (len(batch) + 1) * lengths[row] > frames:
            yield batch
            batch = []
        batch.append(clips[row])
    if batch:
        yield batch


def recognize_clips(
    recognize: Recognize, clips: Sequence[Utterance], store: ExampleStore, batch_frames: int
) -> Iterator[tuple[Utterance, list[Word]]]:
    """Yield each clip with its words, shortest first. A clip that `store` lacks has no words."""
    clips = Utterances.of(clips)
    yield from ((clip, []) for clip in clips[store.frames.of(clips.ids) == 0])
    for batch in batches_by_length(clips, store, batch_frames):
        yield from zip(batch, recognize([store.load(each) for each in batch]), strict=True)


def with_timings(clip: Utterance, words: Sequence[Word]) -> Utterance:
    """The clip with the word timings of a forced alignment."""
    return replace(clip, words=tuple(TimedWord(x.word, x.start, x.end) for x in words))
