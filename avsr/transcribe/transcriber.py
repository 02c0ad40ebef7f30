"""Transcribes a recording of any length in one streaming pass, with word times and speakers."""

import os
from collections.abc import Generator, Mapping
from contextlib import closing
from os import PathLike
from pathlib import Path

import numpy as np

from avsr.errors import UserError
from avsr.face.spec import CropSpec
from avsr.media.buffering import read_ahead
from avsr.media.source import ArraySource, FileSource, Source
from avsr.transcribe.checks import allowed_views
from avsr.transcribe.crops_file import read_window
from avsr.transcribe.frames import read_frames
from avsr.transcribe.pipeline import TranscriptionPipeline
from avsr.transcribe.readers.opening import open_turn_recognizer
from avsr.transcribe.segment import Segment, Stretch
from avsr.transcribe.transcript import Transcript
from avsr.transcribe.windows import windows

Input = str | PathLike[str] | np.ndarray | Source | None


class Transcriber:
    """A model that transcribes recordings, as `avsr.load` returns it.

    The weights are loaded by `prepare`, or else while the first recording is being decoded.
    """

    def __init__(
        self,
        model: str | PathLike[str] | None = None,
        allow_plugins: bool = False,
        search: Mapping[str, object] | None = None,
        language: str | None = None,
    ) -> None:
        # Torch shares the cores with decoding and tracking, so its idle threads must not spin.
        # OpenMP reads this when torch is first imported.
        os.environ.setdefault("GOMP_SPINCOUNT", "3000")
        self.recognizer = open_turn_recognizer(model, language, allow_plugins, search or {})
        self.name, self.crop = self.recognizer.name, self.recognizer.crop

    def prepare(self) -> None:
        """Load the weights now."""
        self.recognizer.prepare()

    def transcribe(
        self,
        video: Input = None,
        streams: str | None = None,
        *,
        face: int | None = None,
        samples: np.ndarray | None = None,
        audio_track: int | None = None,
    ) -> Transcript:
        """What is said in a file, or in frames at 25 a second and `samples` at 16 kHz.

        `streams` is v, a or av; by default, all that the model and the recording have. `face`
        keeps the speaker of that number. `audio_track` counts from 1; by default, the main track
        that has sound is read. The result is a list of segments, and its `unread` lists the speech
        that has no words in them.
        """
        source = opened(video, samples, audio_track)
        return Transcript(self.stretches(source, streams, face=face), stated_seconds(source))

    def segments(
        self,
        video: Input = None,
        streams: str | None = None,
        *,
        face: int | None = None,
        samples: np.ndarray | None = None,
        audio_track: int | None = None,
    ) -> Generator[Segment, None, None]:
        """Yield the segments that `transcribe` returns, each as soon as it is finished."""
        source = opened(video, samples, audio_track)
        with closing(self.stretches(source, streams, face=face)) as stretches:
            for stretch in stretches:
                yield from stretch.segments

    def stretches(
        self,
        video: Input = None,
        streams: str | None = None,
        *,
        face: int | None = None,
        samples: np.ndarray | None = None,
        audio_track: int | None = None,
        crop: CropSpec | None = None,
    ) -> Generator[Stretch, None, None]:
        """Yield all of the recording as turns and pauses, with their faces, sound and words.

        `crop` asks for mouth crops even though the model does not use them.
        """
        views = allowed_views(self.recognizer, streams)
        if face is not None and face < 1:
            raise UserError(f"--face {face}: faces are numbered from 1")
        uses_video, uses_audio = views != ["a"], views != ["v"]
        points = uses_video and self.recognizer.landmarks
        source = opened(video, samples, audio_track)
        if isinstance(source, Path):
            window = read_window(source, self.crop if uses_video else None, points)
            yield from TranscriptionPipeline(self.recognizer, str(source), [], views, face).run(
                [window], whole=True
            )
            return
        pipeline = TranscriptionPipeline(self.recognizer, source.name, source.warnings, views, face)
        pipeline.checks.before(source)
        frames = read_frames(source, self.crop if uses_video else crop, points, uses_audio)
        # Frame by frame, since the thread can be stopped only between two items.
        with read_ahead(frames, 2 * self.recognizer.batch_frames) as prefetched:
            yield from pipeline.run(windows(prefetched), whole=False)


def opened(
    video: Input, samples: np.ndarray | None = None, audio_track: int | None = None
) -> Source | Path:
    """Open the user's input as a `Source`. A crops file (`.npz`) is returned as its path."""
    is_array = video is None or isinstance(video, np.ndarray | list | tuple)
    if samples is not None and not is_array:
        raise UserError("samples: go with an array of frames; a file brings its own sound")
    if isinstance(video, str | PathLike) and Path(video).suffix.lower() != ".npz":
        return FileSource(Path(video), audio_track)
    if audio_track is not None:
        raise UserError("--audio-track: only a video or sound file has tracks; leave it out")
    if video is None or isinstance(video, np.ndarray | list | tuple):
        return ArraySource(video, samples)
    return Path(video) if isinstance(video, str | PathLike) else video


def stated_seconds(source: Source | Path) -> float:
    """The length of what `opened` returned, or 0 if it is not known before reading."""
    return 0 if isinstance(source, Path) else source.seconds
