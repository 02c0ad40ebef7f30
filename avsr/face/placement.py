"""Cropping mouths and measuring their landmarks, when the face in each frame is already known."""

from collections.abc import Iterator, Mapping
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from avsr.errors import UserError
from avsr.face.crop import Anchors, align, crop_mouth
from avsr.face.landmarks import measure
from avsr.face.spec import CropSpec
from avsr.media.picture import Picture
from avsr.media.video import read_pictures


@dataclass(frozen=True)
class Placement:
    """Where a mouth is in T consecutive frames of a video. Frames without a face hold NaN."""

    landmarks: np.ndarray  # (T, 68, 2) float32, in upright, square pixels
    anchors: np.ndarray  # (T, 4) complex: the smoothed eyes, nose and mouth that place the crop
    start: int = 0  # the index of the first frame in the video

    @classmethod
    def empty(cls, length: int, start: int = 0) -> "Placement":
        """A placement with no face in any frame."""
        landmarks = np.full((length, 68, 2), np.nan, np.float32)
        return cls(landmarks, np.full((length, 4), np.nan, complex), start)

    @property
    def found(self) -> np.ndarray:
        """(T,) bool: the frames that have a face."""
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
    """The (T, 68, 2) aligned landmarks of each placement, zero where it has no face.

    The tracker interpolates landmarks between keyframes, which smooths away the movements of
    speech, so here they are measured again on every frame.
    """
    points = {key: np.zeros_like(each.landmarks) for key, each in placements.items()}
    for key, row, picture, anchors in _placed_pictures(path, placements):
        points[key][row] = align(measure(picture, placements[key].landmarks[row]), anchors)
    return points


def wrong_video_error(path: Path) -> UserError:
    """The error for saved landmarks that do not fit the video."""
    return UserError(f"{path}: its saved landmarks are of another video; find them again")


def _placed_pictures(
    path: Path, placements: Mapping[str, Placement]
) -> Iterator[tuple[str, int, Picture, Anchors]]:
    """Yield the key, row, picture and anchors of each frame with a face, decoding only once."""
    wanted = sorted(
        (each.start + row, key, row)
        for key, each in placements.items()
        for row in np.flatnonzero(each.found).tolist()
    )
    with closing(read_pictures(path, [])) as pictures:
        picture, next_frame = None, 0
        for frame, key, row in wanted:
            for _ in range(next_frame, frame + 1):
                picture = next(pictures, None)
            next_frame = frame + 1
            if picture is None:
                raise wrong_video_error(path)
            yield key, row, picture, placements[key].anchors[row].tolist()
