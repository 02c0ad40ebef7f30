"""What `avsr check` sees in the videos: faces, and whether the speaking one can be told."""

from collections.abc import Collection, Sequence
from itertools import groupby
from operator import attrgetter
from typing import NamedTuple

import numpy as np

from avsr.corpora.grouped import map_grouped
from avsr.data.directory import Utterance
from avsr.errors import UserError
from avsr.face.spec import CropSpec
from avsr.recipe.roi import read_utterances

_VIDEOS_A_JOB = 16
_SHOWN_FRAMES = 12


class Look(NamedTuple):
    frames: int = 0  # within the video
    faces: int = 0  # frames with one
    shown: np.ndarray | None = None  # a few of its crops
    warnings: Sequence[str] = ()
    failure: str = ""
    doubt: str = ""  # why the cropped mouth may not be the speaker's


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


def _look_at_video(clips: list[tuple[Utterance, bool]]) -> dict[str, Look]:
    """Its clips, each with whether it is shown."""
    try:
        mouths = read_utterances([clip for clip, _ in clips], CropSpec())
    except UserError as error:
        return {clip.id: Look(failure=str(error)) for clip, _ in clips}
    looks = {}
    for clip, shown in clips:
        read = mouths[clip.id]
        few = np.linspace(0, len(read.found) - 1, _SHOWN_FRAMES).astype(int)
        looks[clip.id] = Look(
            len(read.found),
            int(read.found.sum()),
            read.mouth[few] if shown and read.found.any() else None,
            read.warnings,
            doubt=read.doubt,
        )
    return looks
