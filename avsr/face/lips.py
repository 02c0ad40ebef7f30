"""How a mouth moves from one frame to the next, apart from the motion of the head."""

import numpy as np

from avsr.face.crop import crop_window
from avsr.face.spec import CropSpec
from avsr.media.picture import Picture

# The columns of a measurement. Lengths are in pixels of the reference face, 54 between the eyes.
OPENING = 0  # how far the lower lip and chin moved away from the upper lip and nose
WIDENING = 1  # how far the corners moved apart
HEAD = 2  # how far the nose moved within the patch
MISMATCH = 3  # what motion does not explain about the nose, as a share of its contrast
FEATURES = 4

_PATCH = CropSpec(height=48, width=40, scale=0.5)
_NOSE = np.s_[4:14, 12:28]
_UPPER = np.s_[14:22, 14:26]
_LOWER = np.s_[25:36, 14:26]
_LEFT, _RIGHT = np.s_[19:29, 7:14], np.s_[19:29, 26:33]


class LipMeter:
    """Optical flow on a small aligned patch: a tenth of the cost of landmarks on every frame."""

    def __init__(self) -> None:
        self._last: np.ndarray | None = None

    def measure(self, picture: Picture, face: np.ndarray) -> np.ndarray:
        patch = picture.view(crop_window(face, _PATCH), _PATCH.width, _PATCH.height, colour=False)
        last, self._last = self._last, patch
        return np.zeros(FEATURES, np.float32) if last is None else _motion(last, patch)


def _motion(before: np.ndarray, after: np.ndarray) -> np.ndarray:
    import cv2

    flow = cv2.calcOpticalFlowFarneback(before, after, None, 0.5, 1, 7, 2, 5, 1.1, 0) / _PATCH.scale
    nose, upper, lower, left, right = (
        np.array(cv2.mean(flow[part])[:2]) for part in (_NOSE, _UPPER, _LOWER, _LEFT, _RIGHT)
    )
    mismatch = np.std(before[_NOSE] - after[_NOSE].astype(float)) / (before[_NOSE].std() + 1)
    return np.array(
        [lower[1] - upper[1], right[0] - left[0], np.hypot(*nose), mismatch], np.float32
    )
