"""Checking that each clip shows a face, and that the speaking face can be identified."""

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

_VIDEOS_PER_JOB = 16
_SHOWN_FRAMES = 12


class FaceCheck(NamedTuple):
    """The result of tracking the face in one clip."""

    frames: int = 0  # the number of the clip's frames that lie within the video
    faces: int = 0  # the number of frames in which a face was found
    shown: np.ndarray | None = None  # a few mouth crops, for the report's picture of samples
    warnings: Sequence[str] = ()
    failure: str = ""  # the error message, if the video could not be read
    doubt: str = ""  # why the cropped mouth may not be the speaker's


def check_faces(
    clips: Sequence[Utterance], shown: Collection[str], jobs: int | None
) -> dict[str, FaceCheck]:
    """Track every clip's face, and return the results by id. Clips in `shown` keep a few crops."""
    video = attrgetter("video")
    videos = [
        [(each, each.id in shown) for each in own]
        for _, own in groupby(sorted(clips, key=video), video)
    ]
    found = map_grouped("looking for faces", _check_video, videos, _VIDEOS_PER_JOB, jobs)
    return {key: result for own in found for key, result in own.items()}


def _check_video(clips: list[tuple[Utterance, bool]]) -> dict[str, FaceCheck]:
    """Check the clips of one video. Each has a flag for whether to keep crops."""
    try:
        mouths = read_utterances([clip for clip, _ in clips], CropSpec())
    except UserError as error:
        return {clip.id: FaceCheck(failure=str(error)) for clip, _ in clips}
    checks = {}
    for clip, shown in clips:
        read = mouths[clip.id]
        few = np.linspace(0, len(read.found) - 1, _SHOWN_FRAMES).astype(int)
        checks[clip.id] = FaceCheck(
            len(read.found),
            int(read.found.sum()),
            read.mouth[few] if shown and read.found.any() else None,
            read.warnings,
            doubt=read.doubt,
        )
    return checks
