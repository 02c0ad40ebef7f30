"""Loading an utterance's mouth crops, landmarks and audio from Kaldi-style ark/scp archives.

A stream is one of these three inputs. T counts video frames, at 25 a second; a frame of 16 kHz
audio is 640 samples. H and W are the height and width of the mouth crop.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

import numpy as np

from avsr.clock import CODEC_PADDING, FPS, SAMPLES_PER_FRAME
from avsr.data.directory import Segment, Utterance
from avsr.data.segments import Segments, UtteranceArchive
from avsr.data.table import Counts
from avsr.errors import UserError

PCM_SCALE = 32767

_ADDRESSES_PER_UTTERANCE = 2**32


class WordSpan(NamedTuple):
    """A word and the frames `start:end` in which it is spoken."""

    word: str
    start: int  # frames
    end: int


@dataclass(frozen=True)
class Example:
    """One loaded utterance. Each array has T rows. A missing stream has no entry in `arrays`."""

    id: str
    # "video" (T, H, W[, 3]), "landmarks" (T, 68, 2) and "audio" (T, 640). With either of the
    # first two comes "found" (T,), which is true where a face was detected.
    arrays: dict[str, np.ndarray]
    text: str = ""
    words: Sequence[WordSpan] = ()
    speaker: str = ""

    def __len__(self) -> int:
        return max(map(len, self.arrays.values()), default=0)


def word_spans(utterance: Utterance) -> list[WordSpan]:
    """Convert word timings to frames, so that words do not overlap and each has at least one."""
    spans, last = [], 0
    for word, start, end in utterance.words:
        first = max(last, round(start * FPS))
        last = max(first + 1, round(end * FPS))
        spans.append(WordSpan(word, first, last))
    return spans


def _within(spans: list[WordSpan], frames: int) -> list[WordSpan]:
    """Move back any last words that `word_spans` pushed past the end of the clip."""
    if spans and len(spans) <= frames < spans[-1].end:
        for at in reversed(range(len(spans))):
            word, start, end = spans[at]
            spans[at] = WordSpan(word, min(start, frames - 1), min(end, frames))
            frames = spans[at].start
    return spans


def framed(samples: np.ndarray, frames: int) -> np.ndarray:
    """Reshape audio samples to (frames, 640), cutting them or padding them with silence."""
    samples = samples[: frames * SAMPLES_PER_FRAME]
    return np.pad(samples, (0, frames * SAMPLES_PER_FRAME - len(samples))).reshape(frames, -1)


def as_pcm(samples: np.ndarray) -> np.ndarray:
    """Convert samples between -1 and 1 to the (N,) 16-bit integers that archives hold."""
    return np.round(samples.ravel().clip(-1, 1) * PCM_SCALE).astype(np.int16)


class _ArraysInMemory(dict[str, np.ndarray]):
    """Arrays by utterance id, with the methods that the store needs of an `UtteranceArchive`."""

    def rows(self, key: str, start: int, stop: int) -> np.ndarray:
        rows = self[key][start:stop]
        return np.pad(rows, [(0, stop - start - len(rows))] + [(0, 0)] * (rows.ndim - 1))


class ExampleStore:
    """Loads examples from the folders of mouth crops, audio and landmarks (`points`).

    A stream whose folder is None is not read. `frames` has each utterance's length, and `failures`
    the cause for each one that could not be read. The store keeps no clip in memory, so processes
    share the one copy in the operating system's file cache.
    """

    def __init__(
        self,
        crops: Path | None,
        audio: Path | None,
        points: Path | None = None,
        segments: Mapping[str, Segment | None] | None = None,
    ) -> None:
        self._segments = Segments.of(segments or {})
        self.frames = Counts.pack({})
        self.failures: dict[str, dict[str, str]] = {}  # by stream, then by id
        self._lengths: dict[str, Counts] = {}  # by stream
        self._arrays: dict[str, UtteranceArchive | _ArraysInMemory] = {}  # by name in an `Example`
        streams = [
            ("audio", audio, "audio.scp", SAMPLES_PER_FRAME),
            ("landmarks", points, "points.scp", 1),
            ("video", crops, "mouth.scp", 1),
        ]
        for stream, folder, index, rows_per_frame in streams:
            if folder:
                archive = UtteranceArchive(folder / index, self._segments, rows_per_frame)
                self._arrays[stream], self.failures[stream] = archive, archive.failures
                self._add_lengths(stream, archive.frames)
        if folder := crops or points:
            self._arrays["found"] = UtteranceArchive(folder / "found.scp", self._segments)

    @classmethod
    def in_memory(cls, examples: Sequence[Example]) -> "ExampleStore":
        """A store of examples that are loaded already, and so need no archives."""
        store = cls(None, None)
        for name in ("audio", "landmarks", "video", "found"):
            arrays = {each.id: each.arrays[name] for each in examples if name in each.arrays}
            store._add_lengths(name, Counts.pack({key: len(x) for key, x in arrays.items()}))
            stored = {key: as_pcm(x) if name == "audio" else x for key, x in arrays.items()}
            store._arrays[name], store.failures[name] = _ArraysInMemory(stored), {}
        return store

    def _add_lengths(self, stream: str, lengths: Counts) -> None:
        """Use the video's length, unless the audio is over `CODEC_PADDING` frames longer."""
        self._lengths[stream], ids = lengths, lengths.ids
        if len(others := self.frames.ids[lengths.rows(self.frames.ids) < 0]):
            ids = np.sort(np.append(ids, others), kind="stable")
        own, sound = lengths.of(ids), self.frames.of(ids)
        self.frames = Counts(ids, np.where((own == 0) | (sound > own + CODEC_PADDING), sound, own))

    def has(self, stream: str, ids: np.ndarray) -> np.ndarray:
        """Whether each of the utterances `ids` has the stream."""
        if stream not in self._lengths:
            return np.zeros(len(ids), bool)
        return self._lengths[stream].rows(ids) >= 0

    @property
    def sounds(self) -> Mapping[str, np.ndarray]:
        """The 16-bit samples of each utterance that has audio."""
        return self._arrays.get("audio", {})

    def samples(self, key: str) -> np.ndarray:
        """The utterance's audio as (N,) float32 samples between -1 and 1."""
        return self.sounds[key].astype(np.float32) / PCM_SCALE

    def sound(self, key: str) -> np.ndarray:
        """The utterance's audio as (T, 640), as long as its other streams."""
        return self._read("audio", key, 0, self.frames[key])

    def load(self, utterance: Utterance) -> Example:
        """Read every stream that the utterance has, padded to one length."""
        return self.read_frames(self.load_addresses(utterance))

    def load_addresses(self, utterance: Utterance) -> Example:
        """The example with an integer address in place of each frame, without reading the disk.

        An address encodes the utterance and the frame's index. Augmentation can cheaply drop,
        repeat or join addresses, and `read_frames` then reads only the frames that remain.
        """
        key = utterance.id
        if utterance.segment and utterance.segment != self._segments.get(key):
            raise UserError(f"data/all/segments: differs from its set about '{key}'; correct one")
        row = self.frames.row(key)
        frames = 0 if row is None else self.frames.at(row)
        addresses = (row or 0) * _ADDRESSES_PER_UTTERANCE + np.arange(frames)
        arrays = {name: addresses for name, stored in self._arrays.items() if key in stored}
        words = _within(word_spans(utterance), frames)
        return Example(key, arrays, utterance.text, words, utterance.speaker)

    def read_frames(self, example: Example) -> Example:
        """Replace the addresses that `load_addresses` gave with the frames at them."""
        names = [name for name in self._arrays if name in example.arrays]
        if not (names and len(example)):
            return example
        rows, frames = np.divmod(example.arrays[names[0]], _ADDRESSES_PER_UTTERANCE)
        joins = np.flatnonzero(rows[1:] != rows[:-1]) + 1
        parts: dict[str, list[np.ndarray]] = {name: [] for name in names}
        for start, stop in pairwise([0, *joins.tolist(), len(rows)]):
            key = self.frames.ids[rows[start]].decode()
            wanted = frames[start:stop]
            first, last = int(wanted.min()), int(wanted.max())
            is_range = np.array_equal(wanted, np.arange(first, last + 1))
            for name in names:
                span = self._read(name, key, first, last + 1)
                parts[name].append(span if is_range else span[wanted - first])
        arrays = {name: np.concatenate(x) if len(x) > 1 else x[0] for name, x in parts.items()}
        return replace(example, arrays=example.arrays | arrays)

    def _read(self, name: str, key: str, start: int, stop: int) -> np.ndarray:
        """The frames `start:stop` of one array of an utterance, with zeros past its end."""
        if name != "audio":
            return self._arrays[name].rows(key, start, stop)
        samples = self._arrays[name].rows(key, start * SAMPLES_PER_FRAME, stop * SAMPLES_PER_FRAME)
        return samples.reshape(-1, SAMPLES_PER_FRAME).astype(np.float32) / PCM_SCALE
