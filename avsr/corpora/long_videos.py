"""Cutting long unlabelled videos into equal segments that are short enough to train on."""

import math
from dataclasses import replace
from functools import partial
from itertools import chain, pairwise
from pathlib import Path

from avsr.clock import FPS
from avsr.corpora.grouped import map_grouped
from avsr.corpora.lrs.timings import LONGEST_FRAMES
from avsr.data.directory import Segment, Utterance
from avsr.data.manifest import segment_id
from avsr.errors import UserError
from avsr.face.spec import CropSpec
from avsr.io.folders import warn_of
from avsr.media.container import MAX_SECONDS, MediaFile
from avsr.media.video import video_stream

_VIDEOS_PER_JOB = 2000


def cut_long_videos(videos: list[Utterance], cropped: bool, jobs: int | None) -> list[Utterance]:
    """Return `videos`, with each long one replaced by its segments.

    If the corpus is `cropped`, videos that have the size of a mouth crop are treated as crops too.
    """
    cut = map_grouped("opening the videos", partial(_cut, cropped), videos, _VIDEOS_PER_JOB, jobs)
    pieces = sorted(chain.from_iterable(cut), key=lambda each: each.id)
    long = sorted({each.video for each in pieces if each.segment})
    warn_of(f"unlabelled videos cut into pieces of at most {LONGEST_FRAMES // FPS} s", long)
    return pieces


def _cut(cropped: bool, whole: Utterance) -> list[Utterance]:
    try:
        seconds, sizes = measure(whole.video)
    except UserError:
        return [whole]  # stage 1 lists it among the failed clips, with the cause
    if seconds > MAX_SECONDS:
        raise UserError(f"{whole.video}: is over {MAX_SECONDS // 3600} hours long; split it")
    if cropped and sizes == {(CropSpec().height, CropSpec().width)}:
        sound = whole.video.with_suffix(".wav")
        whole = replace(whole, audio=sound if sound.is_file() else None, cropped=True)
    frames = round(seconds * FPS)
    if (count := math.ceil(frames / LONGEST_FRAMES)) <= 1:
        return [whole]
    times = [frames * number // count / FPS for number in range(count + 1)]
    return [
        replace(whole, id=segment_id(whole.id, number), segment=Segment(whole.id, start, end))
        for number, (start, end) in enumerate(pairwise(times), 1)
    ]


def measure(video: Path) -> tuple[float, set[tuple[int, int]]]:
    """Return a video's duration in seconds, and its (height, width) in a set that is empty for
    audio.
    """
    with MediaFile(video, []) as media:
        pictures, seconds = video_stream(media), media.stated_seconds
        if pictures and seconds <= 0:  # a browser's recording does not state its length
            seconds = max((time for time, _ in media.decode(pictures)), default=0) + 1 / FPS
        return seconds, {(pictures.height, pictures.width)} if pictures else set()
