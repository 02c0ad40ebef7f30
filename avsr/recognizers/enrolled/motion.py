"""Finding where the lips move in a recording, ignoring changes of head, camera and light."""

from typing import NamedTuple

import cv2
import numpy as np

from avsr.face.spec import CropSpec
from avsr.recognizers.enrolled.features import mouth_patches

PAUSE = 20  # frames of stillness that separate two phrases
_MARGIN = 8  # still frames that are kept either side, since a phrase may begin with a held shape
_STILL_LEVEL = 0.15  # as a share of a typical phrase's peak movement
_EARLY_ONSET = 13  # frames; an earlier onset may belong to a movement that was already under way
_ONSET_LEVEL = 0.35  # as a share of the gesture's peak; a breath before a phrase is smaller


class Gesture(NamedTuple):
    """One stretch of lip movement between two pauses, with a margin of still frames."""

    start: int  # frames from the start of the recording
    crops: np.ndarray
    activity: np.ndarray  # (frames,) from 0 to 1: movement above rest, relative to a typical peak

    @property
    def moving(self) -> tuple[int, int]:
        """The range of frames from the first clear movement to the last."""
        return _onset(self.activity), len(self.activity) - _onset(self.activity[::-1])


def _onset(activity: np.ndarray) -> int:
    """The number of frames before the first clear movement; 0 if the recording starts in one."""
    clear = int((activity >= _ONSET_LEVEL * activity.max()).argmax())
    return 0 if activity[:_MARGIN].any() and clear < _EARLY_ONSET else clear - 1


def fill_missing_frames(crops: np.ndarray, found: np.ndarray) -> np.ndarray:
    """Repeat the last crop wherever no face was found, so that the gap looks like a still mouth."""
    return crops[np.maximum.accumulate(np.where(found, np.arange(len(found)), found.argmax()))]


def lip_movement(crops: np.ndarray, spec: CropSpec) -> np.ndarray:
    """(T,): for each of T mouth crops, the change between its neighbours that is due to the lips.

    It is the residual after a least-squares fit of shift, zoom, rotation and lighting.
    """
    small = (
        cv2.resize(x, (19, 16), interpolation=cv2.INTER_AREA) for x in mouth_patches(crops, spec)
    )
    patches = np.stack([cv2.GaussianBlur(x, (3, 3), 0.7) for x in small]).astype(float)
    patches = np.pad(
        patches / (patches.mean((1, 2), keepdims=True) + 1), [(1, 1), (0, 0), (0, 0)], "edge"
    )
    mean = (patches[2:] + patches[:-2]) / 2
    change = (patches[2:] - patches[:-2]).reshape(len(crops), -1, 1)
    down, right = np.gradient(mean, axis=(1, 2))
    y, x = np.mgrid[-1:1:16j, -1:1:19j]
    rigid = [down, right, x * right + y * down, x * down - y * right, mean, mean * x, mean * y]
    causes = np.stack(rigid, -1).reshape(len(crops), -1, len(rigid))
    across = causes.swapaxes(1, 2)
    amounts = np.linalg.solve(across @ causes + 1e-6 * np.eye(len(rigid)), across @ change)
    return (change - causes @ amounts).std((1, 2))


def gestures(crops: np.ndarray, movement: np.ndarray, typical: float) -> list[Gesture]:
    """Split a recording at its pauses. `typical` is this person's usual peak of `movement`."""
    rest, height = np.quantile(movement, 0.1), min(movement.max(), typical)
    still = max(rest + 0.2 * (height - rest), _STILL_LEVEL * typical)
    activity = ((movement - still) / typical).clip(0, 1).astype(np.float32)
    moving = np.flatnonzero(activity)
    found = []
    for run in np.split(moving, 1 + np.flatnonzero(np.diff(moving) > PAUSE)):
        if len(run) > 2:  # a single jump of the picture shows in two frames
            rows = slice(max(0, run[0] - _MARGIN), run[-1] + 1 + _MARGIN)
            found.append(Gesture(int(rows.start), crops[rows], activity[rows]))
    return found
