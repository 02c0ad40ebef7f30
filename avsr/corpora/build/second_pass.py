"""The second pass: decoding a video's speaker turns again, with a prompt or a grammar."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from itertools import islice
from pathlib import Path

import numpy as np
from pydantic import TypeAdapter

from avsr.corpora.build.audio_spans import read_audio_spans
from avsr.corpora.build.first_pass import ScannedChunk, read_chunks
from avsr.io.json_lines import append_line, read_lines
from avsr.media.source import Source
from avsr.search.word_times import Word
from avsr.transcribe.turns import Chunk

SecondPass = dict[int, list[Word]]  # each chunk's words, by its first frame
Decode = Callable[[Sequence[Chunk]], list[list[Word]]]

_SECOND_PASS = TypeAdapter(SecondPass)
_BATCH_FRAMES = 3000  # decoded at a time, which is the most that an interruption can lose


def speech_chunks(results: Path) -> list[ScannedChunk]:
    """Return the first pass's chunks that hold speech, without their faces to save memory."""
    return [replace(each, heads=[]) for each in read_chunks(results) if each.turn]


def append_second_pass(results: Path, words: SecondPass) -> None:
    """Add the words of some chunks to the JSON Lines file `results`."""
    append_line(results, _SECOND_PASS, words)


def read_second_pass(results: Path) -> SecondPass:
    """Return the words of all chunks that have been decoded so far."""
    return {
        start: words for each in read_lines(results, _SECOND_PASS) for start, words in each.items()
    }


def run_second_pass(
    source: Source,
    turns: Sequence[ScannedChunk],
    decode: Decode,
    results: Path,
    advance: Callable[[float], None],
) -> None:
    """Decode `turns` in batches, and append each batch's words to `results`."""
    sounds = read_audio_spans(source, (range(each.start, each.end) for each in turns))
    for batch in _batches(turns):
        inputs = list(map(_model_input, batch, islice(sounds, len(batch))))
        starts = (each.start for each in batch)
        append_second_pass(results, dict(zip(starts, decode(inputs), strict=True)))
        advance(len(batch))


def _batches(turns: Sequence[ScannedChunk]) -> Iterator[list[ScannedChunk]]:
    batch: list[ScannedChunk] = []
    for turn in turns:
        if batch and sum(each.end - each.start for each in [*batch, turn]) > _BATCH_FRAMES:
            yield batch
            batch = []
        batch.append(turn)
    if batch:
        yield batch


def _model_input(chunk: ScannedChunk, sound: np.ndarray) -> Chunk:
    weights, own = chunk.speech_weights, range(chunk.start, chunk.end)
    return Chunk(chunk.start, {"audio": sound}, weights == 1, weights > 0, own, voice=weights)
