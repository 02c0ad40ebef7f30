"""Measuring how the lips move from one frame to the next, apart from the motion of the head.

Each face is first aligned to a template, the reference face, by its `Anchors`: the centres of its
eyes, nose and mouth.
"""

import numpy as np

from avsr.face.crop import Anchors, crop_window
from avsr.face.spec import CropSpec
from avsr.media.picture import Picture

# The columns of the lip features. Each compares a frame with the previous one.
OPENING = 0  # growth of the gap between the lips, in reference pixels (the eyes are 54 apart)
DARKENING = 1  # fall in brightness of the mouth's darkest pixels, as a share of the patch's mean
MISMATCH = 2  # the optical flow's error at the nose; high for a hand, a flash or a jump cut
FEATURES = 3  # the number of columns

_PATCH = CropSpec(height=48, width=32, scale=0.5)
_PARTS = np.array([[15.5, 7], [15.5, 12], [15.5, 30]], np.float32)  # nose, upper lip, lower lip
_PART_SIZE = 21, 15  # the width and height of the region that is matched around each
_MOUTH = np.s_[18:32, 8:24]
_DARKEST = 45  # the number of the mouth's darkest pixels that are averaged
_LEVEL = 100  # the patch's mean is scaled to this grey level, so that lighting does not matter


class LipFlow:
    """Lucas-Kanade optical flow on a small, aligned patch around one face's mouth.

    It takes a tenth of the time of measuring landmarks on every frame.
    """

    def __init__(self) -> None:
        self._last: tuple[np.ndarray, float] | None = None

    def measure(self, picture: Picture, face: Anchors) -> np.ndarray:
        """The (FEATURES,) lip features of the face's next frame; zeros for its first frame."""
        import cv2

        patch = picture.view(crop_window(face, _PATCH), _PATCH.width, _PATCH.height, colour=False)
        patch = cv2.convertScaleAbs(patch, alpha=_LEVEL / (cv2.mean(patch)[0] + 1))
        dark = int(np.sort(patch[_MOUTH], axis=None)[:_DARKEST].sum()) / _DARKEST / _LEVEL
        last, self._last = self._last, (patch, dark)
        if last is None:
            return np.zeros(FEATURES, np.float32)
        moved, followed, errors = cv2.calcOpticalFlowPyrLK(
            last[0],
            patch,
            _PARTS,
            _PARTS.copy(),
            winSize=_PART_SIZE,
            maxLevel=0,
            criteria=(cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 5, 0.03),
            minEigThreshold=1e-6,
        )
        if not followed.all():
            return np.array([0, 0, 1], np.float32)
        _, upper, lower = (moved - _PARTS)[:, 1] / _PATCH.scale
        return np.array([lower - upper, last[1] - dark, errors[0, 0] / _LEVEL], np.float32)
