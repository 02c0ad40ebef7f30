"""The model's video input layer: cropping, scaling and normalisation.

Its input is mouth crops: B clips of T frames, each an H x W image centred on the mouth. A `Stream`
holds such a padded batch `x`, and the (B, T) mask `present` of the frames that show a face.
"""

import math
from typing import NamedTuple

import torch
from torch import Tensor, nn

from avsr.data.batch import Stream, standardised
from avsr.data.config import VideoConfig


class CropTransform(NamedTuple):
    """For each clip, the zoom, flip and shift of the region that is read from its mouth crop.

    `max_scale` and `max_shift` bound the tensors' values, so that no GPU synchronisation is needed.
    """

    scale: Tensor  # (B, 2): factors for the width and height; a negative width is a flip
    shift: Tensor  # (B, 2): crop pixels to the right and down
    max_scale: tuple[float, float] = (1, 1)
    max_shift: float = 0

    @classmethod
    def identity(cls, device: torch.device) -> "CropTransform":
        """No zoom, flip or shift."""
        return cls(torch.ones(1, 2, device=device), torch.zeros(1, 2, device=device))


class VideoInput(nn.Module):
    """Converts (B, T, H, W[, 3]) pixels, valued 0 to 255, to (B, T, channels, height, width).

    The result is the centre of each crop, scaled and normalised. It is zero in frames without a
    face.
    """

    def __init__(self, config: VideoConfig, colour: bool) -> None:
        super().__init__()
        self.config, self.shape = config, (3 if colour else 1, *config.size)

    def forward(self, video: Stream) -> Stream:
        x = self.resample(video.x, CropTransform.identity(video.x.device))
        return self.normalise(video.replace(x))

    def resample(self, x: Tensor, transform: CropTransform) -> Tensor:
        """Crop, scale, shift and flip in one separable resampling, to values from 0 to 1."""
        x = x[:, :, None] if x.ndim == 4 else x.movedim(-1, 2)
        batch, frames, _, height, width = x.shape
        (tall, wide), (_, new_height, new_width) = self.config.region, self.shape
        scale, shift, (max_x_scale, max_y_scale), max_shift = transform

        rows = _resampling(height, new_height, tall * scale[:, 1], shift[:, 1])
        columns = _resampling(width, new_width, wide * scale[:, 0], shift[:, 0]) / 255
        # Most weights are zero. Skipping them halves the time on a CPU.
        reach = wide * max_x_scale / 2 + max_shift + max(1, wide * max_x_scale / new_width)
        margin = max(0, int(width / 2 - reach))
        used = slice(margin, width - margin)
        taps = min(height, math.ceil(2 * max(1, tall * max_y_scale / new_height)))
        x = _weighted_rows(x[..., used].flatten(1, 2), *rows.topk(taps))
        return (x.flatten(1, 2) @ columns[..., used].mT).view(batch, frames, *self.shape)

    def normalise(self, video: Stream) -> Stream:
        """Normalise the result of `resample`. This may modify `video.x` in place."""
        if self.config.normalise:
            mean, deviation = self.config.normalise
            video.x.sub_(mean).div_(deviation).mul_(video.present[..., None, None, None])
            return video
        return standardised(video, 1e-5)


def _resampling(pixels: int, outputs: int, extent: Tensor, shift: Tensor) -> Tensor:
    """(B, outputs, pixels) weights of a triangle filter, widened against aliasing.

    The outputs span `extent` pixels about the centre plus `shift`; a negative extent flips.
    """
    steps = (torch.arange(outputs, device=extent.device) + 0.5) / outputs - 0.5
    centres = (pixels / 2 + shift[:, None] + extent[:, None] * steps).clamp(0.5, pixels - 0.5)
    distance = (torch.arange(pixels, device=extent.device) + 0.5 - centres[..., None]).abs()
    weights = (1 - distance / (extent.abs() / outputs).clamp(min=1)[:, None, None]).clamp(min=0)
    return weights / weights.sum(-1, keepdim=True)


def _weighted_rows(x: Tensor, weights: Tensor, rows: Tensor) -> Tensor:
    """Resample (B, N, H, W) pictures to (B, N, height, W).

    Each new row is a weighted sum of old ones. `weights` and `rows` are (B, height, taps).
    """
    batch, pictures, height, width = x.shape
    firsts = height * torch.arange(batch * pictures, device=x.device).view(batch, pictures, 1)
    all_rows = x.flatten(0, 2)

    def tap(number: int) -> Tensor:
        chosen = all_rows.index_select(0, (firsts + rows[:, None, :, number]).flatten())
        return chosen.view(batch, pictures, -1, width).float()

    total = tap(0).mul_(weights[:, None, :, :1])
    for number in range(1, rows.shape[-1]):
        total.addcmul_(tap(number), weights[:, None, :, number, None])
    return total
