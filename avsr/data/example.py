"""Loading an utterance's mouth crops, landmarks and audio from the archives of stages 1 and 2."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np

from avsr.clock import CODEC_PADDING, FPS, SAMPLES_PER_FRAME
from avsr.data.cuts import Cuts
from avsr.data.directory import Segment, Utterance
from avsr.data.segments import Segments
from avsr.data.table import Counts, id_array
from avsr.errors import UserError

PCM_SCALE = 32767


class WordSpan(NamedTuple):
    """A word and the frames `start:end` in which it is spoken."""

    word: str
    start: int  # frames
    end: int


@dataclass(frozen=True)
class Example:
    """One loaded utterance. Every array has one row a video frame; a missing stream has none."""

    id: str
    # video (T, H, W[, 3]) and landmarks (T, 68, 2), either with found (T,); audio (T, 640)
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


class ExampleStore:
    """Loads examples from the folders of mouth crops, audio and landmarks (`points`).

    A stream whose folder is None is not read. `frames` has each utterance's length, and `failures`
    the cause for each one that could not be read.
    """

    def __init__(
        self,
        crops: Path | None,
        audio: Path | None,
        points: Path | None = None,
        segments: Mapping[str, Segment | None] | None = None,
    ) -> None:
        self._segments = Segments.of(segments or {})
        self.frames = Counts(id_array([]), np.zeros(0, int))
        self._streams: dict[str, Counts] = {}
        self.failures: dict[str, dict[str, str]] = {}  # by stream, then by id
        self.sounds = self._open("audio", audio, "audio.scp", SAMPLES_PER_FRAME)
        self.points = self._open("landmarks", points, "points.scp")
        self.mouths = self._open("video", crops, "mouth.scp")
        self.found = self._open("video" if crops else "landmarks", crops or points, "found.scp")

    def _open(
        self, stream: str, folder: Path | None, index: str, rows_a_frame: int = 1
    ) -> Mapping[str, np.ndarray]:
        """Open one archive, and add its lengths and failures to those of the store."""
        if folder is None:
            return {}
        cuts = Cuts(folder / index, self._segments, rows_a_frame)
        self.failures[stream], self._streams[stream] = cuts.failures, cuts.frames
        ids = cuts.frames.ids
        if len(others := self.frames.ids[cuts.frames.rows(self.frames.ids) < 0]):
            ids = np.sort(np.append(ids, others), kind="stable")
        own, sound = cuts.frames.of(ids), self.frames.of(ids)
        self.frames = Counts(ids, np.where((own == 0) | (sound > own + CODEC_PADDING), sound, own))
        return cuts

    def has(self, stream: str, ids: np.ndarray) -> np.ndarray:
        """Whether each of the utterances `ids` has the stream."""
        if stream not in self._streams:
            return np.zeros(len(ids), bool)
        return self._streams[stream].rows(ids) >= 0

    def samples(self, key: str) -> np.ndarray:
        """The utterance's audio as (N,) float32 samples between -1 and 1."""
        return self.sounds[key].astype(np.float32) / PCM_SCALE

    def sound(self, key: str) -> np.ndarray:
        """The utterance's audio as (T, 640), as long as its other streams."""
        return framed(self.samples(key), self.frames[key])

    def load(self, utterance: Utterance) -> Example:
        """Read every stream that the utterance has, padded to one length."""
        key, arrays = utterance.id, {}
        if utterance.segment and utterance.segment != self._segments.get(key):
            raise UserError(f"data/all/segments: differs from its set about '{key}'; correct one")
        seen = {"video": self.mouths, "landmarks": self.points, "found": self.found}
        for name, archive in seen.items():
            if key in archive:
                array = archive[key]
                if missing := self.frames[key] - len(array):
                    array = np.pad(array, [(0, missing)] + [(0, 0)] * (array.ndim - 1))
                arrays[name] = array
        if key in self.sounds:
            arrays["audio"] = self.sound(key)
        words = _within(word_spans(utterance), self.frames.get(key, 0))
        return Example(key, arrays, utterance.text, words, utterance.speaker)
