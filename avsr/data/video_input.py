"""Mouth crops to a network's input: one resampling that cuts, scales, shifts and flips."""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from avsr.data import disguise
from avsr.data.batch import Stream, standardised
from avsr.data.config import AugmentConfig, VideoConfig


class Framing(NamedTuple):
    """How each clip is framed, as (B,) draws from -1 to 1. Pixels and landmarks share them."""

    zoom: Tensor
    aspect: Tensor
    down: Tensor
    right: Tensor
    flip: Tensor
    disguised: int = 0  # so many first clips are to pass for other speakers

    def window(self, augment: AugmentConfig) -> tuple[Tensor, Tensor]:
        """The region's stretch, negative if flipped, and its shift in crop pixels: (B, 2) x, y."""
        more = torch.arange(self.zoom.shape[0], device=self.zoom.device) < self.disguised
        zoom, shift = augment.zoom + disguise.ZOOM * more, augment.shift + disguise.SHIFT * more
        scale = 1 + zoom * self.zoom
        wide = scale * torch.where(self.flip * augment.flip < 0, -1, 1)
        tall = scale * (1 + zoom / 2 * self.aspect)
        return torch.stack([wide, tall], 1), (shift * torch.stack([self.right, self.down])).T


def draw_framing(
    batch_size: int, training: bool, device: torch.device, disguised: int = 0
) -> Framing:
    """Random in training; otherwise every draw is 0: the central region, unflipped."""
    draws = torch.zeros(5, batch_size, device=device)
    zoom, aspect, down, right, flip = draws.uniform_(-1, 1) if training else draws
    return Framing(zoom, aspect, down, right, flip, disguised)


class VideoInput(nn.Module):
    """(B, T, H, W[, 3]) from 0 to 255 to (B, T, channels, height, width), zero without a face."""

    def __init__(self, config: VideoConfig, colour: bool, augment: AugmentConfig) -> None:
        super().__init__()
        self.config, self.augment = config, augment
        self.shape = (3 if colour else 1, *config.size)

    def forward(self, video: Stream, framing: Framing | None = None) -> Stream:
        x = video.x[:, :, None] if video.x.ndim == 4 else video.x.movedim(-1, 2)
        batch, frames, channels, height, width = x.shape
        framing = framing or draw_framing(batch, self.training, x.device)
        stretch, shift = framing.window(self.augment)
        tall, wide = self.config.region
        rows = _resampling(height, self.shape[1], tall * stretch[:, 1], shift[:, 1])
        columns = _resampling(width, self.shape[2], wide * stretch[:, 0], shift[:, 0]) / 255
        near = _reach(height, tall, self.shape[1], self.augment)
        x = x[..., near, :].contiguous().float().view(batch, -1, width) @ columns.mT
        x = rows[:, None, :, near] @ x.view(batch, frames * channels, -1, self.shape[2])
        x = x.view(batch, frames, *self.shape)
        if framing.disguised:
            x[: framing.disguised] = disguise.other_faces(x, video.present, framing.disguised)
        video = self._normalised(video.holding(x))
        if self.training and self.augment.cutout:
            _cut_out(video.x, self.augment.cutout)
        return video

    def _normalised(self, video: Stream) -> Stream:
        if self.config.normalise:
            mean, deviation = self.config.normalise
            video.x.sub_(mean).div_(deviation).mul_(video.present[..., None, None, None])
            return video
        return standardised(video, 1e-5)


def _cut_out(x: Tensor, share: float) -> None:
    """Zero one square of each clip, whose side is this share of the picture's shorter one."""
    side = round(share * min(x.shape[-2:]))

    def span(pixels: int) -> Tensor:
        first = torch.randint(pixels - side + 1, (len(x), 1), device=x.device)
        steps = torch.arange(pixels, device=x.device) - first
        return (steps >= 0) & (steps < side)

    hidden = span(x.shape[-2])[:, :, None] & span(x.shape[-1])[:, None]
    x.mul_(~hidden[:, None, None])


def _reach(pixels: int, extent: int, outputs: int, augment: AugmentConfig) -> slice:
    """The rows that any framing may draw on. The others need not be turned into floats."""
    zoom = augment.zoom + disguise.ZOOM * bool(augment.disguise)
    shift = augment.shift + disguise.SHIFT * bool(augment.disguise)
    tallest = extent * (1 + zoom) * (1 + zoom / 2)
    spare = max(0, int((pixels - tallest) / 2 - shift - max(1, tallest / outputs)))
    return slice(spare, pixels - spare)


def _resampling(pixels: int, outputs: int, extent: Tensor, shift: Tensor) -> Tensor:
    """(B, outputs, pixels) weights of a triangle filter, widened against aliasing.

    The outputs span `extent` pixels about the centre plus `shift`; a negative extent flips.
    """
    steps = (torch.arange(outputs, device=extent.device) + 0.5) / outputs - 0.5
    centres = (pixels / 2 + shift[:, None] + extent[:, None] * steps).clamp(0.5, pixels - 0.5)
    distance = (torch.arange(pixels, device=extent.device) + 0.5 - centres[..., None]).abs()
    weights = (1 - distance / (extent.abs() / outputs).clamp(min=1)[:, None, None]).clamp(min=0)
    return weights / weights.sum(-1, keepdim=True)
