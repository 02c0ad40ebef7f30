"""Aligning a face to a template (the reference face) and cropping its mouth, as Auto-AVSR does.

A face's *anchors* are the centres of its two eyes, nose and mouth, computed from its 68 landmarks.
They are complex numbers x + iy, so that a rotation with a scaling is one multiplication. A *window*
is a (3, 3) affine map from the pixels of a crop to the coordinates of the picture (a decoded video
frame). T counts frames, and H and W are the crop's height and width.
"""

from collections import deque
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass
from itertools import islice
from operator import sub
from pathlib import Path
from typing import Generic, TypeVar

import numpy as np

from avsr.errors import UserError
from avsr.face.landmarks import measure
from avsr.face.spec import CropSpec
from avsr.media.picture import Picture
from avsr.media.video import read_pictures

# The eyes, nose and mouth of the 256x256 reference face, as x + iy.
REFERENCE = np.array([102.07 + 94.27j, 156.36 + 93.58j, 129.00 + 135.90j, 129.31 + 157.82j])
SMOOTHING = 6  # the radius of the moving average, in frames
_PARTS = slice(36, 42), slice(42, 48), slice(31, 36), slice(48, 68)  # landmarks of each anchor
# Anchors that move further than this in one frame are not smoothed together.
_MAX_JUMP = 0.15  # as a share of the distance between the eyes

_WEIGHTS = np.zeros((len(_PARTS), 68))
for _row, _part in enumerate(_PARTS):
    _WEIGHTS[_row, _part] = 1 / (_part.stop - _part.start)
_CENTRED_REFERENCE = (REFERENCE - REFERENCE.mean()).tolist()

Item = TypeVar("Item")
Anchors = Sequence[complex]  # of one face; on four numbers, Python is quicker than NumPy


def anchors(points: np.ndarray) -> np.ndarray:
    """The centres of the eyes, nose and mouth as x + iy: (..., 68, 2) -> (..., 4)."""
    return (_WEIGHTS @ points).view(complex)[..., 0]


def similarity_factor(face: Anchors) -> complex:
    """The rotation and scale from the reference face to this face, fitted by least squares."""
    centre, spread, overlap = sum(face) / len(face), 0j, 0j
    for anchor, target in zip(face, _CENTRED_REFERENCE, strict=True):
        offset = anchor - centre
        spread += offset.conjugate() * offset
        overlap += offset.conjugate() * target
    return spread / overlap


def crop_window(face: Anchors, spec: CropSpec) -> np.ndarray:
    """The window that is centred on the mouth and shows the face aligned to the reference face."""
    step = similarity_factor(face) / spec.scale
    corner = face[3] - step * complex(spec.width, spec.height) / 2
    return np.array(
        [[step.real, -step.imag, corner.real], [step.imag, step.real, corner.imag], [0, 0, 1]]
    )


def crop_mouth(picture: Picture, face: Anchors, spec: CropSpec) -> np.ndarray:
    """The uint8 crop, of `spec.shape`, of the face that has these anchors."""
    return picture.view(crop_window(face, spec), spec.width, spec.height, spec.colour)


def align(points: np.ndarray, face: Anchors) -> np.ndarray:
    """Landmarks (68, 2) as offsets from the mouth anchor of `face`, after alignment.

    The unit is a pixel of the reference face, so a point lies at the crop's pixel
    `(width, height) / 2 + scale * offset`.
    """
    offsets = (points @ [1, 1j] - face[3]) / similarity_factor(face)
    return np.column_stack([offsets.real, offsets.imag]).astype(np.float32)


class Smoother(Generic[Item]):
    """A moving average of one face's anchors, re-centred on each frame's own position.

    This steadies the crop's rotation and scale without lagging behind the head. Each frame is added
    with an item of the caller's, which is returned with the smoothed anchors `SMOOTHING` frames
    later, or sooner if the face jumps or `flush` is called.
    """

    def __init__(self) -> None:
        self._waiting: deque[Item] = deque()
        self._run: deque[Anchors] = deque(maxlen=2 * SMOOTHING + 1)  # the latest frames' anchors

    def add(self, item: Item, points: np.ndarray) -> list[tuple[Item, Anchors]]:
        """Add the next frame's (68, 2) landmarks, and return the items that are now ready."""
        face = anchors(points).tolist()
        ready = self.flush() if self._run and _jumps(self._run[-1], face) else []
        self._waiting.append(item)
        self._run.append(face)
        return [self._release()] if len(self._waiting) > SMOOTHING else ready

    def flush(self) -> list[tuple[Item, Anchors]]:
        """Return all waiting items. Later frames are not averaged with these."""
        ready = [self._release() for _ in range(len(self._waiting))]
        self._run.clear()
        return ready

    def _release(self) -> tuple[Item, Anchors]:
        run = self._run
        index = len(run) - len(self._waiting)
        radius = min(index, len(self._waiting) - 1)  # the same either side, so that nothing lags
        nearby = islice(run, index - radius, index + radius + 1)
        mean = [total / (2 * radius + 1) for total in map(sum, zip(*nearby, strict=True))]
        shift = (sum(run[index]) - sum(mean)) / len(mean)
        return self._waiting.popleft(), [anchor + shift for anchor in mean]


def smooth(landmarks: np.ndarray, cuts: Sequence[bool]) -> np.ndarray:
    """The (T, 4) smoothed anchors of (T, 68, 2) landmarks. Both hold NaN where there is no face.

    Anchors are never averaged across a frame without a face, or across the start of a shot, which
    `cuts` marks.
    """
    smoother, ready = Smoother[int](), []
    for frame, (points, cut) in enumerate(zip(landmarks, cuts, strict=True)):
        has_face = not np.isnan(points).any()
        if cut or not has_face:
            ready += smoother.flush()
        if has_face:
            ready += smoother.add(frame, points)
    smoothed = np.full((len(landmarks), 4), np.nan, complex)
    for frame, face in ready + smoother.flush():
        smoothed[frame] = face
    return smoothed


def _jumps(before: Anchors, after: Anchors) -> bool:
    """Whether the anchors moved too far in one frame to be averaged together."""
    moved = max(map(abs, map(sub, after, before)))
    return moved > _MAX_JUMP * abs(before[1] - before[0])


@dataclass(frozen=True)
class MouthTrack:
    """Where a mouth is in T consecutive frames of a video. Frames without a face hold NaN."""

    landmarks: np.ndarray  # (T, 68, 2) float32, in pixels of the picture as displayed
    anchors: np.ndarray  # (T, 4) complex, smoothed over time; they position the crop
    start: int = 0  # the index of the first frame in the video

    @classmethod
    def empty(cls, length: int, start: int = 0) -> "MouthTrack":
        """A track with no face in any frame."""
        landmarks = np.full((length, 68, 2), np.nan, np.float32)
        return cls(landmarks, np.full((length, 4), np.nan, complex), start)

    @property
    def found(self) -> np.ndarray:
        """(T,) bool: the frames that have a face."""
        return ~np.isnan(self.anchors[:, 0])


def crop_tracks(
    path: Path,
    tracks: Mapping[str, MouthTrack],
    spec: CropSpec,
    out: Mapping[str, np.ndarray] | None = None,
) -> dict[str, np.ndarray]:
    """The (T, H, W[, 3]) crops of each track, black where it has no face.

    If `out` has an array for a track, the crops are written into it, and its frames without a
    face are left as they are.
    """
    crops = dict(out or {})
    for key, track in tracks.items():
        if key not in crops:
            crops[key] = np.zeros((len(track.anchors), *spec.shape), np.uint8)
    for key, row, picture, anchors in _tracked_pictures(path, tracks):
        crops[key][row] = crop_mouth(picture, anchors, spec)
    return crops


def measure_tracks(path: Path, tracks: Mapping[str, MouthTrack]) -> dict[str, np.ndarray]:
    """The (T, 68, 2) aligned landmarks of each track, zero where it has no face.

    The face tracker measures only some frames and interpolates the rest, which smooths away the
    movements of speech, so here the landmarks are measured again on every frame.
    """
    points = {key: np.zeros_like(each.landmarks) for key, each in tracks.items()}
    for key, row, picture, anchors in _tracked_pictures(path, tracks):
        points[key][row] = align(measure(picture, tracks[key].landmarks[row]), anchors)
    return points


def wrong_video_error(path: Path) -> UserError:
    """The error for saved landmarks that do not fit the video."""
    return UserError(f"{path}: its saved landmarks are of another video; find them again")


def _tracked_pictures(
    path: Path, tracks: Mapping[str, MouthTrack]
) -> Iterator[tuple[str, int, Picture, Anchors]]:
    """Yield the key, row, picture and anchors of each frame with a face, decoding only once."""
    wanted = sorted(
        (each.start + row, key, row)
        for key, each in tracks.items()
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
            yield key, row, picture, tracks[key].anchors[row].tolist()
