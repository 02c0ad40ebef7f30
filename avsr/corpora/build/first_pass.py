"""The first pass over a video: its speaker turns, words, faces and shot changes.

A turn is a span of speech by one person. A second pass decodes the turns again (`second_pass`).
The results are appended to a JSON Lines file, so that an interrupted pass can resume.
"""

from bisect import bisect_left, bisect_right
from collections.abc import Generator, Iterator
from contextlib import closing
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import numpy as np
from pydantic import TypeAdapter

from avsr.clock import FPS, SAMPLE_RATE, SAMPLES_PER_FRAME
from avsr.io.json_lines import append_line, read_lines
from avsr.media.picture import Picture
from avsr.media.source import Source
from avsr.search.word_times import Word, shifted
from avsr.transcribe.speakers import Turn
from avsr.transcribe.transcript import Stretch


class FacePose(NamedTuple):
    """One face in one frame, in pixels and degrees."""

    frame: int
    person: int  # the number of its face track
    x: float  # of its middle
    y: float
    size: float  # forehead to chin
    yaw: float
    pitch: float


@dataclass(frozen=True)
class TranscribedChunk:
    """The results for one turn or one pause. Face track numbers restart when a pass resumes."""

    start: int  # frames from the start of playback
    end: int
    turn: Turn | None
    words: list[Word]
    language: str
    cuts: list[int]  # frames at which a shot starts
    faces: list[FacePose]  # every face in every frame
    unread: tuple[tuple[float, float], ...] = ()  # (start, end) seconds of untranscribed speech
    speech: tuple[float, ...] = ()  # the probability of speech in each frame, where it is known

    @property
    def speech_weights(self) -> np.ndarray:
        """A weight for each frame: 1 in speech, 0 in pauses or outside the turn, else between."""
        frames = np.arange(self.start, self.end)
        if not self.turn:
            return np.zeros(len(frames))
        in_turn = (self.turn.start <= frames) & (frames < self.turn.end)
        return in_turn * np.array(self.speech or 1.0)


_CHUNK = TypeAdapter(TranscribedChunk)
_FACE_POSE = np.dtype(
    [(name, "i4" if name in ("frame", "person") else "f4") for name in FacePose._fields]
)


def transcribed_chunk(stretch: Stretch, offset: int, language: str) -> TranscribedChunk:
    """Convert a transcribed turn or pause, whose frame 0 is frame `offset` of the video."""
    faces = []
    for scene in stretch.scenes:
        for person, face in scene.faces.items():
            left, top, right, bottom = face.box
            measures = (left + right) / 2, (top + bottom) / 2, face.size, face.yaw, face.pitch
            faces.append(FacePose(offset + scene.frame, person, *(round(x, 1) for x in measures)))
    turn = stretch.turn
    # Faces are numbered anew where the pass is resumed, so no clip may span that frame.
    cuts = [offset + each.frame for each in stretch.scenes if each.cut or not each.frame]
    return TranscribedChunk(
        offset + stretch.start,
        offset + stretch.end,
        turn and replace(turn, start=offset + turn.start, end=offset + turn.end),
        shifted([word for each in stretch.segments for word in each.words], offset),
        language,
        cuts,
        faces,
        tuple((offset / FPS + each.start, offset / FPS + each.end) for each in stretch.unread),
        tuple(stretch.speech.tolist()) if turn and stretch.speech is not None else (),
    )


def read_chunks(results: Path) -> Iterator[TranscribedChunk]:
    """Yield the chunks that the file `results` holds so far."""
    return read_lines(results, _CHUNK)


def append_chunk(results: Path, chunk: TranscribedChunk) -> None:
    """Add a chunk to the file `results`."""
    append_line(results, _CHUNK, chunk)


class ResumedSource:
    """A reader of video and audio that skips the first `frames` frames of `source`."""

    def __init__(self, source: Source, frames: int) -> None:
        self._source, self._frames = source, frames
        self.name, self.warnings = source.name, source.warnings
        self.seconds = max(source.seconds - frames / FPS, 0)

    def pictures(self) -> Generator[Picture | None, None, None]:
        with closing(self._source.pictures()) as pictures:
            yield from islice(pictures, self._frames, None)

    def sound(self) -> Generator[np.ndarray, None, None]:
        seconds, samples = divmod(self._frames * SAMPLES_PER_FRAME, SAMPLE_RATE)
        with closing(self._source.sound()) as blocks:
            held = next(islice(blocks, seconds, None), np.zeros(0, np.float32))[samples:]
            for block in blocks:
                held = np.concatenate([held, block])
                yield held[:SAMPLE_RATE]
                held = held[SAMPLE_RATE:]
            if len(held):
                yield held


class FaceTracks:
    """The face positions and shot changes that the first pass saved in the file `results`."""

    def __init__(self, results: Path) -> None:
        parts, cuts, end = [np.zeros(0, _FACE_POSE)], [], 0
        for chunk in read_chunks(results):
            parts.append(np.array(chunk.faces, _FACE_POSE))
            cuts += chunk.cuts
            end = chunk.end
        self._faces = np.concatenate(parts)
        self._frames = self._faces["frame"].copy()
        self._cuts = sorted({0, *cuts, end})

    def faces(self, frames: range, person: int | None = None) -> np.ndarray:
        """Return the `FacePose` records in `frames`, of everybody or of one `person`."""
        first, last = self._frames.searchsorted(np.array([frames.start, frames.stop], "i4"))
        rows = self._faces[first:last]
        return rows if person is None else rows[rows["person"] == person]

    def has_cut(self, frames: range) -> bool:
        """Whether a shot change, or either end of the video, lies inside `frames`."""
        return bisect_right(self._cuts, frames.start) < bisect_left(self._cuts, frames.stop)

    def widened(self, frames: range, room: range, person: int) -> range:
        """Extend `frames` up to the bounds `room`, while the person is visible in the same shot."""
        seen = set(self.faces(room, person)["frame"].tolist())
        start, end = frames.start, frames.stop
        while start - 1 in seen and not self.has_cut(range(start - 1, start + 1)):
            start -= 1
        while end in seen and not self.has_cut(range(end - 1, end + 1)):
            end += 1
        return range(start, end)
