"""The model's landmark input layer."""

import torch
from torch import Tensor, nn

from avsr.data.batch import Stream
from avsr.data.config import LandmarkConfig
from avsr.data.video_input import CropTransform

UNIT = 32  # pixels of the reference face; the corners of the mouth are at about -0.7 and 0.7

_LIPS = range(48, 68)
_SUBSETS = {20: [*_LIPS], 33: [*range(2, 15), *_LIPS], 68: [*range(68)]}
# fmt: off
_MIRRORED = [  # the index of each landmark's mirror image
    *range(16, -1, -1),  # jaw
    *range(26, 16, -1),  # brows
    27, 28, 29, 30, 35, 34, 33, 32, 31,  # nose
    45, 44, 43, 42, 47, 46, 39, 38, 37, 36, 41, 40,  # eyes
    54, 53, 52, 51, 50, 49, 48, 59, 58, 57, 56, 55,  # outer lips
    64, 63, 62, 61, 60, 67, 66, 65,  # inner lips
]
# fmt: on


class LandmarkInput(nn.Module):
    """Converts (B, T, 68, 2) aligned landmarks to a (B, T, points, 2) subset, in `UNIT`s.

    Frames without a face are zero. `scale` is the mouth crop's scale, which is needed because
    shifts are given in crop pixels.
    """

    points: Tensor
    mirrored: Tensor

    def __init__(self, config: LandmarkConfig, scale: float = 1.0) -> None:
        super().__init__()
        self.scale = scale
        self.shape = (config.points, 2)
        points = torch.tensor(_SUBSETS[config.points])
        self.register_buffer("points", points, persistent=False)
        self.register_buffer("mirrored", torch.tensor(_MIRRORED)[points], persistent=False)

    def forward(self, landmarks: Stream, transform: CropTransform | None = None) -> Stream:
        """With a `transform`, the points move as `VideoInput.resample` moves the pixels."""
        x = landmarks.x.float()
        transform = transform or CropTransform.identity(x.device)
        stretch, shift = transform.scale[:, None, None], transform.shift[:, None, None]
        x = torch.where(stretch[..., :1] < 0, x[:, :, self.mirrored], x[:, :, self.points])
        # The mouth is on the centre of a pixel, half of one past the middle of the crop.
        x = (x + (0.5 - shift) / self.scale) / (stretch * UNIT)
        return landmarks.replace(landmarks.replace(x).zeroed())
