"""Mouth crops to a network's input: one resampling that cuts, scales, shifts and flips."""

import torch
from torch import Tensor, nn

from avsr.data.batch import Stream, standardised
from avsr.data.config import AugmentConfig, VideoConfig


class VideoInput(nn.Module):
    """(B, T, H, W[, 3]) uint8 to (B, T, channels, height, width), zero where there is no face."""

    def __init__(self, config: VideoConfig, colour: bool, augment: AugmentConfig) -> None:
        super().__init__()
        self.config, self.augment = config, augment
        self.shape = (3 if colour else 1, *config.size)

    def forward(self, video: Stream) -> Stream:
        x = video.x[:, :, None] if video.x.ndim == 4 else video.x.movedim(-1, 2)
        batch, frames, channels, height, width = x.shape
        # Without augmentation every draw is 0: the central region, unflipped.
        draws = torch.zeros(5, batch, device=x.device)
        zoom, aspect, down, right, flip = draws.uniform_(-1, 1) if self.training else draws
        scale = 1 + self.augment.zoom * zoom
        tall = self.config.region[0] * scale * (1 + self.augment.zoom / 2 * aspect)
        wide = self.config.region[1] * scale * torch.where(flip * self.augment.flip < 0, -1, 1)
        rows = _resampling(height, self.shape[1], tall, self.augment.shift * down)
        columns = _resampling(width, self.shape[2], wide, self.augment.shift * right) / 255
        x = x.contiguous().float().view(batch, -1, width) @ columns.mT
        x = rows[:, None] @ x.view(batch, frames * channels, height, -1)
        return self._normalised(video.holding(x.view(batch, frames, *self.shape)))

    def _normalised(self, video: Stream) -> Stream:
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
