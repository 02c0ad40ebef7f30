"""Sources of synchronised 25 fps video and 16 kHz audio: a media file, or NumPy arrays."""

from __future__ import annotations

from collections.abc import Generator, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Protocol

import numpy as np

from avsr.clock import FPS, SAMPLE_RATE
from avsr.errors import UserError
from avsr.media.audio import sound_blocks, stream_audio, track_to_read
from avsr.media.container import MAX_SECONDS, MediaFile, check_recording
from avsr.media.libraries import require
from avsr.media.picture import Picture
from avsr.media.video import check_size, mark_cuts, on_clock, read_pictures, video_stream

if TYPE_CHECKING:
    from av import AudioFrame


class Source(Protocol):
    """A recording. Each method reads from its start, in memory that does not grow with length."""

    name: str
    warnings: list[str]  # one-line messages for the user, appended while reading
    seconds: float  # the duration that is known before decoding, as from a header; 0 if unknown

    def pictures(self) -> Generator[Picture | None, None, None]:
        """Yield 25 decoded video frames a second, with None wherever the recording has no video."""

    def sound(self) -> Generator[np.ndarray, None, None]:
        """Yield mono float32 blocks of one second, of which the last may be shorter."""


class FileSource:
    """A `Source` that reads a media file.

    A file that cannot be opened, is a photograph, or is too short or too long is refused at once.
    `audio_track` counts from 1. By default, silent, dubbed and commentary tracks are avoided.
    """

    def __init__(self, path: Path, audio_track: int | None = None) -> None:
        require("cv2")
        self.path = path
        self.name = str(path)
        self.warnings: list[str] = []
        with MediaFile(path, self.warnings) as media:
            self.seconds = max(media.stated_seconds, 0)
            media.check_length(self.seconds)
            check_recording(media)
            video_stream(media)
            self.audio_track = track_to_read(media, audio_track)

    def pictures(self) -> Generator[Picture | None, None, None]:
        return read_pictures(self.path, self.warnings)

    def sound(self) -> Generator[np.ndarray, None, None]:
        return stream_audio(self.path, self.warnings, self.audio_track)


class ArraySource:
    """A `Source` that reads arrays, either of which may be left out.

    `frames` is T uint8 images, as (T, H, W, 3) RGB or (T, H, W) grey. `samples` is N float or int16
    samples, as (N,) or (N, channels). They are resampled from `fps` and `sample_rate`.
    """

    def __init__(
        self,
        frames: np.ndarray | None = None,
        samples: np.ndarray | None = None,
        fps: float = FPS,
        sample_rate: int = SAMPLE_RATE,
    ) -> None:
        require("av", "cv2")
        if not 1 <= fps <= 1000:
            raise UserError(f"fps: {fps} is no frame rate; give frames a second, from 1 to 1000")
        if not 1000 <= sample_rate <= 768_000:
            raise UserError(f"sample_rate: {sample_rate} is no sampling rate; give it in Hz")
        self.name = "the arrays"
        self.warnings: list[str] = []
        self._frames = np.empty(0) if frames is None else checked_frames(frames)
        self._samples = np.empty(0) if samples is None else checked_samples(samples)
        self._fps, self._rate = fps, int(sample_rate)
        self.seconds = max(len(self._frames) / fps, len(self._samples) / sample_rate)
        if not 0 < self.seconds <= MAX_SECONDS:
            raise UserError(
                f"{self.name}: last {self.seconds:.0f} s; give frames, samples or both, "
                f"of at most {MAX_SECONDS // 3600} hours"
            )

    def pictures(self) -> Generator[Picture | None, None, None]:
        timed = ((index / self._fps, picture_of(image)) for index, image in enumerate(self._frames))
        yield from mark_cuts(on_clock(timed))

    def sound(self) -> Generator[np.ndarray, None, None]:
        yield from sound_blocks(self._seconds_of_sound())

    def _seconds_of_sound(self) -> Iterator[tuple[float, AudioFrame]]:
        import av

        for start in range(0, len(self._samples), self._rate):
            part = self._samples[start : start + self._rate]
            part = part / 32768 if part.dtype == np.int16 else part
            if part.shape[1] > 2:  # average, since an array has no loudspeaker layout
                part = part.mean(axis=1, keepdims=True)
            layout = "mono" if part.shape[1] == 1 else "stereo"
            frame = av.AudioFrame.from_ndarray(part.T.astype(np.float32, "C"), "fltp", layout)
            frame.sample_rate = self._rate
            yield start / self._rate, frame


def picture_of(image: np.ndarray) -> Picture:
    """The picture of an RGB or grey uint8 image."""
    import av

    kind = "rgb24" if image.ndim == 3 else "gray"
    frame = av.VideoFrame.from_ndarray(np.ascontiguousarray(image), kind)
    return Picture(frame, (frame.width, frame.height), np.eye(3))


def checked_frames(frames: np.ndarray) -> np.ndarray:
    """The user's frames as one array, if they are of a kind that can be read."""
    try:
        frames = np.asarray(frames)
    except ValueError:
        raise UserError("frames: differ in size; give one array of (T, H, W, 3)") from None
    shaped = frames.ndim == 3 or (frames.ndim == 4 and frames.shape[3] == 3)
    if frames.dtype != np.uint8 or not shaped or min(frames.shape[1:3]) < 8:
        raise UserError(
            f"frames: are {frames.dtype} of shape {frames.shape}; "
            "give uint8, as (T, H, W, 3) RGB or (T, H, W) grey"
        )
    check_size("frames", frames.shape[2], frames.shape[1])
    return frames


def checked_samples(samples: np.ndarray) -> np.ndarray:
    """The user's samples as (N, channels), if they are of a kind that can be read."""
    samples = np.asarray(samples)
    shaped = samples.ndim == 1 or (samples.ndim == 2 and 1 <= samples.shape[1] <= 8)
    if not shaped or not (samples.dtype.kind == "f" or samples.dtype == np.int16):
        raise UserError(
            f"samples: are {samples.dtype} of shape {samples.shape}; "
            "give floats or int16, as (N,) or (N, channels)"
        )
    return samples[:, None] if samples.ndim == 1 else samples
