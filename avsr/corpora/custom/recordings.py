"""Probing video files for their duration, their audio, and byte-identical copies."""

from collections import Counter
from collections.abc import Iterable
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

from avsr.corpora.grouped import map_grouped
from avsr.corpora.long_videos import measure
from avsr.errors import UserError
from avsr.io.folders import content_digest, size_of
from avsr.media.audio import stream_audio

_FILES_PER_JOB = 250
_SILENT = 1e-4  # a microphone's own noise is louder


class Recording(NamedTuple):
    """The properties of one video file."""

    content: str  # the same for files that hold the same bytes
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
        seconds, sizes = measure(video)
        if not sizes:
            raise UserError(f"{video}: has no pictures; give a video")
        with closing(stream_audio(video, warnings)) as blocks:
            audible = any(abs(block).max(initial=0) > _SILENT for block in blocks)
    except UserError as error:
        return Recording(str(video), failure=str(error))
    content = content_digest(video) if compared else str(video)
    return Recording(content, seconds, audible, warnings=tuple(warnings))
