"""What `avsr check` sees in the videos: faces, and movement by which a copy is known."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from itertools import groupby
from operator import attrgetter
from typing import NamedTuple

import numpy as np

from avsr.corpora.grouped import map_grouped
from avsr.data.directory import Utterance
from avsr.data.segments import frame_range
from avsr.errors import UserError
from avsr.face.spec import CropSpec

_VIDEOS_A_JOB = 16
_SHOWN_FRAMES = 12
_MOMENTS, _CELLS = 24, 6  # of a clip's movement: along time, and along each side of the crop
_ALIKE = 0.85  # correlation: over 0.94 for converted GRID clips, under 0.65 for different ones


class Look(NamedTuple):
    frames: int = 0  # within the video
    faces: int = 0  # frames with one
    movement: np.ndarray | None = None  # of unit length
    shown: np.ndarray | None = None  # a few of its crops
    warnings: Sequence[str] = ()
    failure: str = ""


def look_at(
    clips: Sequence[Utterance], shown: Collection[str], jobs: int | None
) -> dict[str, Look]:
    video = attrgetter("video")
    videos = [
        [(each, each.id in shown) for each in own]
        for _, own in groupby(sorted(clips, key=video), video)
    ]
    found = map_grouped("looking for faces", _look_at_video, videos, _VIDEOS_A_JOB, jobs)
    return {key: look for own in found for key, look in own.items()}


def lookalikes(
    clips: Sequence[Utterance], looks: dict[str, Look]
) -> Iterator[tuple[Utterance, Utterance]]:
    """Pairs of one text whose lips move alike frame by frame, as a converted copy's do."""
    by_text = defaultdict(list)
    for each in clips:
        if looks[each.id].movement is not None:
            by_text[each.text].append(each)
    for own in by_text.values():
        movements = np.array([looks[each.id].movement for each in own], np.float32)
        frames = np.array([looks[each.id].frames for each in own])
        for at, clip in enumerate(own):
            near = np.abs(frames[:at] - frames[at]) <= 2
            for first in np.flatnonzero(near & (movements[:at] @ movements[at] > _ALIKE)):
                yield own[first], clip


def _look_at_video(clips: list[tuple[Utterance, bool]]) -> dict[str, Look]:
    """Its clips, each with whether it is shown."""
    from avsr.face.clip import read_mouths
    from avsr.face.precropped import read_precropped

    first, _ = clips[0]
    try:
        read = (read_precropped if first.cropped else read_mouths)(first.video, CropSpec())
    except UserError as error:
        return {clip.id: Look(failure=str(error)) for clip, _ in clips}
    looks = {}
    for clip, shown in clips:
        span = frame_range(clip.segment) if clip.segment else range(len(read.found))
        part = slice(max(0, span.start), max(0, span.stop))
        mouths, found = read.mouth[part], read.found[part]
        few = np.linspace(0, len(found) - 1, _SHOWN_FRAMES).astype(int)
        looks[clip.id] = Look(
            len(found),
            int(found.sum()),
            _movement(mouths[found]) if found.sum() > 2 else None,
            mouths[few] if shown and found.any() else None,
            read.warnings,
        )
    return looks


def _movement(mouths: np.ndarray) -> np.ndarray:
    """How each part of the crop brightens and darkens, which the face's own look does not enter."""
    frames, height, width = mouths.shape
    cells = mouths.reshape(frames, _CELLS, height // _CELLS, _CELLS, width // _CELLS).mean((2, 4))
    moments = np.linspace(0, frames - 1, _MOMENTS + 1).round().astype(int)
    changes = np.diff(cells[moments], axis=0).ravel()
    changes = np.sign(changes) * np.sqrt(np.abs(changes))  # or one flash would outweigh the lips
    return (changes / (np.linalg.norm(changes) + 1e-6)).astype(np.float16)
