"""Putting the clips of a set through a recognizer, a batch of like lengths at a time."""

from collections.abc import Callable, Iterator, Sequence

import numpy as np

from avsr.data.directory import Utterance
from avsr.data.example import Example, ExampleStore
from avsr.data.utterances import Utterances
from avsr.search.word_times import Word
from avsr.workflows.hypotheses import batches_by_length

Read = Callable[[Sequence[Example]], list[list[Word]]]


def read_stored(
    read: Read, clips: Sequence[Utterance], store: ExampleStore, batch_frames: int
) -> Iterator[tuple[Utterance, list[Word]]]:
    """Each clip with its words, shortest first. One that `store` lacks has none."""
    clips = Utterances.of(clips)
    frames = store.frames.of(clips.ids)
    yield from ((clip, []) for clip in clips[np.flatnonzero(frames == 0)])
    for rows in batches_by_length(np.flatnonzero(frames).tolist(), frames.item, batch_frames):
        batch = [clips[row] for row in rows]
        yield from zip(batch, read([store.load(each) for each in batch]), strict=True)
