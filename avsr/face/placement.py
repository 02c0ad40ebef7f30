"""Crops and landmark streams of mouths whose place in each frame is already known."""

from collections.abc import Iterator, Mapping
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from avsr.errors import UserError
from avsr.face.crop import Anchors, crop_mouth
from avsr.face.landmarks import measure
from avsr.face.points import align
from avsr.face.spec import CropSpec
from avsr.media.picture import Picture
from avsr.media.video import read_pictures


@dataclass(frozen=True)
class Placement:
    """Where a mouth is in T consecutive frames of a video. Frames without a face hold NaN."""

    landmarks: np.ndarray  # (T, 68, 2) float32, in upright, square pixels
    anchors: np.ndarray  # (T, 4) complex: the smoothed eyes, nose and mouth that place the crop
    start: int = 0  # the first of the frames

    @classmethod
    def empty(cls, length: int, start: int = 0) -> "Placement":
        landmarks = np.full((length, 68, 2), np.nan, np.float32)
        return cls(landmarks, np.full((length, 4), np.nan, complex), start)

    @property
    def found(self) -> np.ndarray:
        return ~np.isnan(self.anchors[:, 0])


def crop_placed(
    path: Path,
    placements: Mapping[str, Placement],
    spec: CropSpec,
    out: Mapping[str, np.ndarray] | None = None,
) -> dict[str, np.ndarray]:
    """The (T, H, W[, 3]) crops of each placement, black where it has no face.

    If `out` has an array for a placement, the crops are written into it, and its frames without a
    face are left as they are.
    """
    crops = dict(out or {})
    for key, placement in placements.items():
        if key not in crops:
            crops[key] = np.zeros((len(placement.anchors), *spec.shape), np.uint8)
    for key, row, picture, anchors in _placed_pictures(path, placements):
        crops[key][row] = crop_mouth(picture, anchors, spec)
    return crops


def measure_placed(path: Path, placements: Mapping[str, Placement]) -> dict[str, np.ndarray]:
    """The (T, 68, 2) landmark stream of each placement, zero where it has no face.

    The tracker interpolates between keyframes, which hides speech, so every frame is measured.
    """
    points = {key: np.zeros_like(each.landmarks) for key, each in placements.items()}
    for key, row, picture, anchors in _placed_pictures(path, placements):
        points[key][row] = align(measure(picture, placements[key].landmarks[row]), anchors)
    return points


def of_another_video(path: Path) -> UserError:
    return UserError(f"{path}: its saved landmarks are of another video; find them again")


def _placed_pictures(
    path: Path, placements: Mapping[str, Placement]
) -> Iterator[tuple[str, int, Picture, Anchors]]:
    """Each row that has a face, with its picture and anchors, from one reading of the video."""
    wanted = sorted(
        (each.start + row, key, row)
        for key, each in placements.items()
        for row in np.flatnonzero(each.found).tolist()
    )
    with closing(read_pictures(path, [])) as pictures:
        picture, read = None, 0
        for frame, key, row in wanted:
            for _ in range(read, frame + 1):
                picture = next(pictures, None)
            read = frame + 1
            if picture is None:
                raise of_another_video(path)
            yield key, row, picture, placements[key].anchors[row].tolist()
