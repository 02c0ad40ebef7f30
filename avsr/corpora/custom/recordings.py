"""What the video files themselves say: their length, whether they have sound, which are copies."""

import hashlib
from collections import Counter
from collections.abc import Iterable
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

from avsr.console import progress
from avsr.corpora.footage import measure
from avsr.errors import SetupError, UserError
from avsr.media.audio import stream_audio
from avsr.parallel import run_jobs
from avsr.stages import file_state

_FILES_A_JOB = 250
_SILENT = 1e-4  # a microphone's own noise is louder


class Recording(NamedTuple):
    content: str  # the same for files that hold the same bytes
    seconds: float = 0
    audible: bool = False
    failure: str = ""  # why it cannot be read


def survey(videos: Iterable[Path], jobs: int | None) -> dict[Path, Recording]:
    sizes = {video: (file_state(video) or (0,))[0] for video in sorted(set(videos))}
    counts = Counter(sizes.values())
    files = [(video, counts[size] > 1) for video, size in sizes.items()]
    groups = [files[at : at + _FILES_A_JOB] for at in range(0, len(files), _FILES_A_JOB)]
    found: dict[Path, Recording] = {}
    with progress("opening the videos", len(files)) as advance:
        for group in run_jobs(_survey_group, groups, jobs):
            found |= group
            advance(len(group))
    return found


def _survey_group(files: list[tuple[Path, bool]]) -> dict[Path, Recording]:
    return {video: _recording(video, compared) for video, compared in files}


def _recording(video: Path, compared: bool) -> Recording:
    """Only a file that shares its size with another is `compared`, which reads all of it."""
    content = str(video)
    try:
        seconds, sizes = measure(video)
        if not sizes:
            raise UserError(f"{video}: has no pictures; give a video")
        with closing(stream_audio(video, [])) as blocks:
            audible = any(abs(block).max(initial=0) > _SILENT for block in blocks)
    except SetupError:
        raise
    except UserError as error:
        return Recording(content, failure=str(error))
    if compared:
        with video.open("rb") as file:
            content = hashlib.file_digest(file, "sha256").hexdigest()
    return Recording(content, seconds, audible)
