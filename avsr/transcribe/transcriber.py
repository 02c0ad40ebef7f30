"""Transcribes a recording of any length in one streaming pass, with word times and speakers."""

from collections.abc import Generator, Iterable
from contextlib import closing
from dataclasses import replace
from os import PathLike
from pathlib import Path

import numpy as np

from avsr.clock import FPS
from avsr.errors import UserError
from avsr.face.spec import CropSpec
from avsr.media.buffering import read_ahead
from avsr.media.feed import FeedSource, Moment
from avsr.media.source import ArraySource, FileSource, Source
from avsr.recognizers.base import Recognizer, RecognizerSpec, Segment
from avsr.transcribe.checks import allowed_views, report_unread
from avsr.transcribe.crops_file import read_window
from avsr.transcribe.face_boxes import FaceBoxes
from avsr.transcribe.frames import read_frames
from avsr.transcribe.live import Caption, captions
from avsr.transcribe.pipeline import TranscriptionPipeline
from avsr.transcribe.transcript import Stretch, Transcript, only_face
from avsr.transcribe.transcription import Transcription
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
        speakers: int | None = None,
        samples: np.ndarray | None = None,
        audio_track: int | None = None,
    ) -> Transcript:
        """Transcribe a file, or an array of video frames at 25 a second and `samples` at 16 kHz.

        `streams` is v (video), a (audio) or av (both); by default, all that the model and the
        recording have. `face` is the number, from 1, of the only face to transcribe, and `speakers`
        the number of people who speak, if it is known. `audio_track` counts from 1; by default,
        the main track that has sound is read. The result is a list of segments. It also has the
        attributes `language`, `warnings` and `unread`, the detected speech that has no words.
        """
        source = opened(video, samples, audio_track)
        return self.start(source, streams, face=face, speakers=speakers).finished()

    def start(
        self,
        source: Source | Path,
        streams: str | None = None,
        *,
        face: int | None = None,
        speakers: int | None = None,
        boxes: FaceBoxes | None = None,
    ) -> Transcription:
        """A transcription that has not yet been run, for a caller who wants to follow it."""
        if speakers is not None and speakers < 1:
            raise UserError(f"--speakers {speakers}: give the number of people who speak")
        name, seconds = (
            (str(source), 0.0) if isinstance(source, Path) else (source.name, source.seconds)
        )
        stretches = self._stretches(source, streams, face)
        return Transcription(stretches, name, seconds, face=face, speakers=speakers, boxes=boxes)

    def segments(
        self,
        video: Input = None,
        streams: str | None = None,
        *,
        face: int | None = None,
        samples: np.ndarray | None = None,
        audio_track: int | None = None,
    ) -> Generator[Segment, None, None]:
        """Yield each segment as soon as its words are known, with a provisional speaker.

        With `face`, nothing is yielded until the end, when the speakers are final.
        """
        source = opened(video, samples, audio_track)
        if face is not None:
            yield from self.transcribe(source, streams, face=face)
            return
        with closing(self.stretches(source, streams)) as stretches:
            for stretch in stretches:
                yield from stretch.segments

    def prepare_live(self) -> None:
        """Load the recognizer and the face tracker, so that the first caption is not late."""
        for _ in self.live([(np.zeros((64, 64), np.uint8), None)]):
            pass

    def live(
        self, feed: Iterable[Moment], streams: str | None = None
    ) -> Generator[Caption, None, None]:
        """Yield captions while a camera and microphone are running, until `feed` ends.

        `feed` yields a pair for every 40 ms: an (H, W, 3) RGB frame, and 640 samples at 16 kHz.
        Either may be None. It is read on another thread.
        """
        views, recognizer = allowed_views(self.spec, streams), self.prepare().for_live_captions()
        uses_video, uses_audio = views != ["a"], views != ["v"]
        source = FeedSource(feed, uses_audio)
        pipeline = TranscriptionPipeline(self.spec, source.name, source.warnings, views, None)
        crop, points = (self.crop, self.spec.landmarks) if uses_video else (None, False)
        with read_ahead(read_frames(source, crop, points, uses_audio, live=True), FPS) as frames:
            yield from captions(pipeline, recognizer, frames, lambda: source.frames_read)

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

        The speakers and the faces' numbers are provisional. `crop` asks for mouth crops even
        though the model does not use them.
        """
        source, unread = opened(video, samples, audio_track), []
        with closing(self._stretches(source, streams, face, crop)) as stretches:
            for stretch in stretches:
                kept = Transcript(only_face(stretch.in_order, face))
                unread += kept.unread
                yield replace(stretch, segments=list(kept), unread=kept.unread)
        report_unread(str(source) if isinstance(source, Path) else source.name, unread, face)

    def _stretches(
        self,
        source: Source | Path,
        streams: str | None,
        face: int | None,
        crop: CropSpec | None = None,
    ) -> Generator[Stretch, None, None]:
        views = allowed_views(self.spec, streams)
        if face is not None and face < 1:
            raise UserError(f"--face {face}: faces are numbered from 1")
        uses_video, uses_audio = views != ["a"], views != ["v"]
        points = uses_video and self.spec.landmarks
        if isinstance(source, Path):
            window = read_window(source, self.crop if uses_video else None, points)
            pipeline = TranscriptionPipeline(self.spec, str(source), [], views, face)
            yield from pipeline.run(self.prepare(), [window], whole=True)
            return
        pipeline = TranscriptionPipeline(self.spec, source.name, source.warnings, views, face)
        pipeline.checks.before(source)
        frames = read_frames(source, self.crop if uses_video else crop, points, uses_audio)
        # Prefetch frames, not whole windows, since the thread can stop only between two items.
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
