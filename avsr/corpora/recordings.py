"""Probing video files for their duration, their audio, and byte-identical copies."""

from collections import Counter
from collections.abc import Iterable
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

from avsr.clock import FPS
from avsr.corpora.grouped import map_grouped
from avsr.errors import UserError
from avsr.io.folders import content_digest, size_of
from avsr.media.audio import stream_audio
from avsr.media.container import MediaFile
from avsr.media.video import video_stream

HEADERS_PER_JOB = 2000
_FILES_PER_JOB = 250
_SILENT = 1e-4  # peak amplitude; even a microphone's noise floor is louder


class Recording(NamedTuple):
    """The properties of one video file."""

    content: str  # a hash if another file has the same size, else the path; equal for copies
    seconds: float = 0
    audible: bool = False
    failure: str = ""  # why it cannot be read
    warnings: tuple[str, ...] = ()  # about its sound, such as which of several tracks is read


def probe_recordings(videos: Iterable[Path], jobs: int | None) -> dict[Path, Recording]:
    """Open each video, in worker processes, and return its properties."""
    sizes = {video: size_of(video) for video in sorted(set(videos))}
    counts = Counter(sizes.values())
    files = [(video, counts[size] > 1) for video, size in sizes.items()]
    found = map_grouped("opening the videos", _recording, files, _FILES_PER_JOB, jobs)
    return dict(zip(sizes, found, strict=True))


def _recording(file: tuple[Path, bool]) -> Recording:
    """Probe one file. Its bytes are hashed only if another file has the same size."""
    video, compared = file
    warnings: list[str] = []
    try:
        seconds, size = measure(video)
        if not size:
            raise UserError(f"{video}: has no pictures; give a video")
        with closing(stream_audio(video, warnings)) as blocks:
            audible = any(abs(block).max(initial=0) > _SILENT for block in blocks)
    except UserError as error:
        return Recording(str(video), failure=str(error))
    content = content_digest(video) if compared else str(video)
    return Recording(content, seconds, audible, warnings=tuple(warnings))


def measure_durations(videos: Iterable[Path], jobs: int | None) -> dict[Path, float]:
    """Return each video's duration in seconds, as its header states it."""
    files = sorted(set(videos))
    seconds = map_grouped("measuring the videos", _duration, files, HEADERS_PER_JOB, jobs)
    return dict(zip(files, seconds, strict=True))


def _duration(video: Path) -> float:
    """Kaldi rejects a duration of 0, so an unreadable file gets one frame. Cropping reports it."""
    try:
        return max(measure(video)[0], 1 / FPS)
    except UserError:
        return 1 / FPS


def measure(video: Path) -> tuple[float, tuple[int, int] | None]:
    """Return a file's duration in seconds, and its (height, width) or None if it is audio."""
    with MediaFile(video, []) as media:
        pictures, seconds = video_stream(media), media.stated_seconds
        if pictures and seconds <= 0:  # a browser's recording does not state its length
            seconds = max((time for time, _ in media.decode(pictures)), default=0) + 1 / FPS
        return seconds, (pictures.height, pictures.width) if pictures else None
