"""Transcribes a recording of any length in one streaming pass, with word times and speakers."""

from collections.abc import Generator
from contextlib import closing
from os import PathLike
from pathlib import Path

import numpy as np

from avsr.errors import UserError
from avsr.face.spec import CropSpec
from avsr.media.buffering import read_ahead
from avsr.media.source import ArraySource, FileSource, Source
from avsr.recognizers.base import Recognizer, RecognizerSpec, Segment
from avsr.transcribe.checks import allowed_views
from avsr.transcribe.crops_file import read_window
from avsr.transcribe.frames import read_frames
from avsr.transcribe.pipeline import TranscriptionPipeline
from avsr.transcribe.transcript import Stretch, Transcript
from avsr.transcribe.windows import windows

Input = str | PathLike[str] | np.ndarray | Source | None


class Transcriber:
    """A model that transcribes recordings, as `avsr.load` returns it.

    The weights are loaded by `prepare`, or else while the first recording is being decoded.
    """

    def __init__(self, spec: RecognizerSpec) -> None:
        self.spec, self.name, self.crop = spec, spec.name, spec.crop
        self._recognizer: Recognizer | None = None

    def prepare(self) -> Recognizer:
        """Load the recognizer if that has not been done, and return it."""
        self._recognizer = self._recognizer or self.spec.load()
        return self._recognizer

    def transcribe(
        self,
        video: Input = None,
        streams: str | None = None,
        *,
        face: int | None = None,
        samples: np.ndarray | None = None,
        audio_track: int | None = None,
    ) -> Transcript:
        """Transcribe a file, or an array of video frames at 25 a second and `samples` at 16 kHz.

        `streams` is v (video), a (audio) or av (both); by default, all that the model and the
        recording have. `face` is the number, from 1, of the only face to transcribe. `audio_track`
        counts from 1; by default, the main track that has sound is read. The result is a list of
        segments, and its attribute `unread` lists the detected speech that was not transcribed.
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
        """Yield the whole recording as speaker turns and pauses, with their faces, sound and words.

        `crop` asks for mouth crops even though the model does not use them.
        """
        views = allowed_views(self.spec, streams)
        if face is not None and face < 1:
            raise UserError(f"--face {face}: faces are numbered from 1")
        uses_video, uses_audio = views != ["a"], views != ["v"]
        points = uses_video and self.spec.landmarks
        source = opened(video, samples, audio_track)
        if isinstance(source, Path):
            window = read_window(source, self.crop if uses_video else None, points)
            pipeline = TranscriptionPipeline(self.spec, str(source), [], views, face)
            yield from pipeline.run(self.prepare(), [window], whole=True)
            return
        pipeline = TranscriptionPipeline(self.spec, source.name, source.warnings, views, face)
        pipeline.checks.before(source)
        frames = read_frames(source, self.crop if uses_video else crop, points, uses_audio)
        # Prefetch frames, not 20 s windows, since the thread can stop only between two items.
        with read_ahead(frames, 2 * self.spec.batch_frames) as prefetched:
            yield from pipeline.run(self.prepare(), windows(prefetched), whole=False)


def opened(
    video: Input, samples: np.ndarray | None = None, audio_track: int | None = None
) -> Source | Path:
    """Open the user's input as a `Source`. An `.npz` of mouth crops is returned as its path."""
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
