"""The input layer of models that read facial landmarks (the 68 iBUG points) instead of pixels."""

import torch
from torch import Tensor, nn

from avsr.data.batch import Stream
from avsr.data.config import LandmarkConfig
from avsr.data.video_input import CropTransform

UNIT = 32  # pixels in one output unit; this puts the mouth's corners at about -0.7 and 0.7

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
    """Selects and scales landmarks: (batch, frames, 68, 2) -> (batch, frames, points, 2).

    The input is offsets from the mouth's centre, in pixels of the 256x256 template that faces are
    aligned to. The output is in `UNIT`s, and zero in frames without a face. `scale` is the number
    of mouth-crop pixels to a template pixel, needed because shifts are in crop pixels.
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
        """`transform` is the zoom, shift and flip that augmentation also applies to the video."""
        x = landmarks.x.float()
        transform = transform or CropTransform.identity(x.device)
        stretch, shift = transform.scale[:, None, None], transform.shift[:, None, None]
        x = torch.where(stretch[..., :1] < 0, x[:, :, self.mirrored], x[:, :, self.points])
        # The 0.5 is there because the mouth's centre lies half a pixel past the crop's centre.
        x = (x + (0.5 - shift) / self.scale) / (stretch * UNIT)
        return landmarks.replace(landmarks.replace(x).zeroed())
