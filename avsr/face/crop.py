"""From landmarks to the standard mouth crop."""

from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from typing import Generic, TypeVar

import numpy as np

from avsr.face.spec import CropSpec
from avsr.media.picture import Picture

# The eyes, nose and mouth of the 256x256 reference face, as x + iy.
REFERENCE = np.array([102.07 + 94.27j, 156.36 + 93.58j, 129.00 + 135.90j, 129.31 + 157.82j])
SMOOTHING = 6  # frames either side
_PARTS = slice(36, 42), slice(42, 48), slice(31, 36), slice(48, 68)
_JUMP = 0.15  # eye distances; landmarks that move further in one frame are not smoothed together

_WEIGHTS = np.zeros((len(_PARTS), 68))
for _row, _part in enumerate(_PARTS):
    _WEIGHTS[_row, _part] = 1 / (_part.stop - _part.start)
_CENTRED_REFERENCE = (REFERENCE - REFERENCE.mean()).tolist()

Item = TypeVar("Item")
Tracked = tuple[Picture | None, np.ndarray | None]
Anchors = Sequence[complex]  # of one face; on four numbers, Python is quicker than NumPy


def anchors(points: np.ndarray) -> np.ndarray:
    """The centres of the eyes, nose and mouth as x + iy: (..., 68, 2) -> (..., 4)."""
    return (_WEIGHTS @ points).view(complex)[..., 0]


def reference_step(face: Anchors) -> complex:
    """The picture's x + iy for one pixel of the reference, by least squares."""
    centre, spread, overlap = sum(face) / len(face), 0j, 0j
    for anchor, target in zip(face, _CENTRED_REFERENCE, strict=True):
        offset = anchor - centre
        spread += offset.conjugate() * offset
        overlap += offset.conjugate() * target
    return spread / overlap


def crop_window(face: Anchors, spec: CropSpec) -> np.ndarray:
    """The window on the mouth, under the similarity that best takes anchors to the reference."""
    step = reference_step(face) / spec.scale
    corner = face[3] - step * complex(spec.width, spec.height) / 2
    return np.array(
        [[step.real, -step.imag, corner.real], [step.imag, step.real, corner.imag], [0, 0, 1]]
    )


def crop_mouth(picture: Picture, face: Anchors, spec: CropSpec) -> np.ndarray:
    return picture.view(crop_window(face, spec), spec.width, spec.height, spec.colour)


class Smoother(Generic[Item]):
    """Anchors whose shape is averaged over nearby frames, and whose centre is the frame's own.

    An item comes back `SMOOTHING` frames after it was added, or when its track breaks.
    """

    def __init__(self) -> None:
        self._waiting: deque[Item] = deque()
        self._run: deque[Anchors] = deque(maxlen=2 * SMOOTHING + 1)  # one unbroken track

    def add(self, item: Item, points: np.ndarray) -> list[tuple[Item, Anchors]]:
        """Takes the next frame's (68, 2) landmarks, and gives the items that are ready."""
        face = anchors(points).tolist()
        ready = self.flush() if self._run and _jumps(self._run[-1], face) else []
        self._waiting.append(item)
        self._run.append(face)
        return [self._release()] if len(self._waiting) > SMOOTHING else ready

    def flush(self) -> list[tuple[Item, Anchors]]:
        ready = [self._release() for _ in range(len(self._waiting))]
        self._run.clear()
        return ready

    def _release(self) -> tuple[Item, Anchors]:
        run = self._run
        index = len(run) - len(self._waiting)
        reach = min(index, len(self._waiting) - 1)  # the same either side, so that nothing lags
        nearby = islice(run, index - reach, index + reach + 1)
        mean = [sum(places) / len(places) for places in zip(*nearby, strict=True)]
        shift = (sum(run[index]) - sum(mean)) / len(mean)
        return self._waiting.popleft(), [anchor + shift for anchor in mean]


def smooth(
    tracked: Iterable[Tracked],
) -> Iterator[tuple[Picture | None, np.ndarray | None, Anchors | None]]:
    """Add the smoothed anchors of one face, which are never averaged across a cut or a gap."""
    smoother: Smoother[Tracked] = Smoother()
    last = None
    for picture, points in tracked:
        if picture is None or points is None or (picture.cut and picture is not last):
            yield from ((*item, face) for item, face in smoother.flush())
        last = picture
        if picture is None or points is None:
            yield picture, None, None
        else:
            ready = smoother.add((picture, points), points)
            yield from ((*item, face) for item, face in ready)
    yield from ((*item, face) for item, face in smoother.flush())


def _jumps(before: Anchors, after: Anchors) -> bool:
    """Whether anchors moved too far in one frame to be of one track."""
    moved = max([abs(new - old) for old, new in zip(before, after, strict=True)])
    return moved > _JUMP * abs(before[1] - before[0])
