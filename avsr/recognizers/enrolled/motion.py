"""Where the lips move in a recording, as opposed to the head, the camera or the light."""

from typing import NamedTuple

import cv2
import numpy as np

from avsr.face.spec import CropSpec
from avsr.recognizers.enrolled.features import mouth_views

PAUSE = 20  # frames of stillness that part two phrases
_MARGIN = 8  # still frames that are kept either side, since a phrase may begin with a held shape
_STILL = 0.15  # of a typical phrase's height of movement
_SOON = 13  # frames
_CLEAR = 0.35  # of a gesture's own height; a breath before a phrase is less


class Gesture(NamedTuple):
    """Movement of the lips between two pauses, with a margin."""

    start: int  # frames from the start of the recording
    crops: np.ndarray
    effort: np.ndarray  # (T,): movement above that of rest; 1 at the height of a typical phrase

    @property
    def moving(self) -> tuple[int, int]:
        """From its first clear movement to its last."""
        return _lead_in(self.effort), len(self.effort) - _lead_in(self.effort[::-1])


def _lead_in(effort: np.ndarray) -> int:
    """Frames before the phrase. A recording that begins in movement may begin with the phrase."""
    clear = int((effort >= _CLEAR * effort.max()).argmax())
    return 0 if effort[:_MARGIN].any() and clear < _SOON else clear - 1


def without_gaps(crops: np.ndarray, found: np.ndarray) -> np.ndarray:
    """A frame with no face shows the last that had one, and so passes for a still mouth."""
    return crops[np.maximum.accumulate(np.where(found, np.arange(len(found)), found.argmax()))]


def lip_movement(crops: np.ndarray, spec: CropSpec) -> np.ndarray:
    """(T,): the change about each frame that no shift, zoom, turn or change of light explains."""
    small = (
        cv2.resize(x, (19, 16), interpolation=cv2.INTER_AREA) for x in mouth_views(crops, spec)
    )
    views = np.stack([cv2.GaussianBlur(x, (3, 3), 0.7) for x in small]).astype(float)
    views = np.pad(
        views / (views.mean((1, 2), keepdims=True) + 1), [(1, 1), (0, 0), (0, 0)], "edge"
    )
    mean, change = (views[2:] + views[:-2]) / 2, (views[2:] - views[:-2]).reshape(len(crops), -1, 1)
    down, right = np.gradient(mean, axis=(1, 2))
    y, x = np.mgrid[-1:1:16j, -1:1:19j]
    rigid = [down, right, x * right + y * down, x * down - y * right, mean, mean * x, mean * y]
    causes = np.stack(rigid, -1).reshape(len(crops), -1, len(rigid))
    across = causes.swapaxes(1, 2)
    amounts = np.linalg.solve(across @ causes + 1e-6 * np.eye(len(rigid)), across @ change)
    return (change - causes @ amounts).std((1, 2))


def gestures(crops: np.ndarray, movement: np.ndarray, typical: float) -> list[Gesture]:
    """`typical` is the height of `lip_movement` in this person's phrases."""
    rest, height = np.quantile(movement, 0.1), min(movement.max(), typical)
    still = max(rest + 0.2 * (height - rest), _STILL * typical)
    effort = ((movement - still) / typical).clip(0, 1).astype(np.float32)
    moving = np.flatnonzero(effort)
    found = []
    for run in np.split(moving, 1 + np.flatnonzero(np.diff(moving) > PAUSE)):
        if len(run) > 2:  # a single jump of the picture shows in two frames
            rows = slice(max(0, run[0] - _MARGIN), run[-1] + 1 + _MARGIN)
            found.append(Gesture(int(rows.start), crops[rows], effort[rows]))
    return found
