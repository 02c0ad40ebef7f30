"""Running a recognizer over archived clips, in batches of similar lengths."""

from collections.abc import Callable, Iterator, Sequence

import numpy as np

from avsr.data.directory import Utterance
from avsr.data.example import Example, ExampleStore
from avsr.data.utterances import Utterances
from avsr.search.word_times import Word

Read = Callable[[Sequence[Example]], list[list[Word]]]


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


def read_stored(
    read: Read, clips: Sequence[Utterance], store: ExampleStore, batch_frames: int
) -> Iterator[tuple[Utterance, list[Word]]]:
    """Yield each clip with the words that `read` gives. A clip that `store` lacks has no words."""
    clips = Utterances.of(clips)
    yield from ((clip, []) for clip in clips[store.frames.of(clips.ids) == 0])
    for batch in batches_by_length(clips, store, batch_frames):
        yield from zip(batch, read([store.load(each) for each in batch]), strict=True)
