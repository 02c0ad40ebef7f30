"""A second reading of a video's turns, which knows the words that the video uses."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from itertools import islice
from pathlib import Path

import numpy as np
from pydantic import TypeAdapter

from avsr.corpora.build.sound import sounds_at
from avsr.corpora.build.survey import Passage, read_passages
from avsr.io.json_lines import append_line, read_lines
from avsr.media.source import Source
from avsr.search.word_times import Word
from avsr.transcribe.turns import Excerpt

Readings = dict[int, list[Word]]  # by the first frame of a passage
Read = Callable[[Sequence[Excerpt]], list[list[Word]]]

_READINGS = TypeAdapter(Readings)
_BATCH_FRAMES = 3000  # read at a time, and so the most that an interruption loses


def turns_of(journal: Path) -> list[Passage]:
    """The passages in which somebody speaks, without their heads."""
    return [replace(each, heads=[]) for each in read_passages(journal) if each.turn]


def add_readings(journal: Path, readings: Readings) -> None:
    append_line(journal, _READINGS, readings)


def read_readings(journal: Path) -> Readings:
    return {
        start: words for each in read_lines(journal, _READINGS) for start, words in each.items()
    }


def reread(
    source: Source,
    turns: Sequence[Passage],
    read: Read,
    journal: Path,
    advance: Callable[[float], None],
) -> None:
    sounds = sounds_at(source, (range(each.start, each.end) for each in turns))
    for batch in _batches(turns):
        excerpts = list(map(_excerpt, batch, islice(sounds, len(batch))))
        starts = (each.start for each in batch)
        add_readings(journal, dict(zip(starts, read(excerpts), strict=True)))
        advance(len(batch))


def _batches(turns: Sequence[Passage]) -> Iterator[list[Passage]]:
    batch: list[Passage] = []
    for turn in turns:
        if batch and sum(each.end - each.start for each in [*batch, turn]) > _BATCH_FRAMES:
            yield batch
            batch = []
        batch.append(turn)
    if batch:
        yield batch


def _excerpt(passage: Passage, sound: np.ndarray) -> Excerpt:
    assert passage.turn
    frames = np.arange(passage.start, passage.end)
    speech = (passage.turn.start <= frames) & (frames < passage.turn.end)
    own = range(passage.start, passage.end)
    return Excerpt(passage.start, {"audio": sound}, speech, speech, own)
