"""The model's video input layer: cropping, scaling, spatial augmentation and normalisation."""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from avsr.data import disguise
from avsr.data.batch import Stream, standardised
from avsr.data.config import AugmentConfig, VideoConfig


class Framing(NamedTuple):
    """The random zoom, shift and flip of each clip, as (B,) values from -1 to 1.

    `VideoInput` and `LandmarkInput` share them, so that pixels and landmarks stay aligned.
    """

    zoom: Tensor
    aspect: Tensor
    down: Tensor
    right: Tensor
    flip: Tensor
    disguised: int = 0  # how many of the first clips get speaker perturbation

    def window(self, augment: AugmentConfig) -> tuple[Tensor, Tensor]:
        """The region's scale factors and its shift in crop pixels, each (B, 2) as x, y.

        A negative x factor is a horizontal flip.
        """
        more = torch.arange(self.zoom.shape[0], device=self.zoom.device) < self.disguised
        zoom, shift = augment.zoom + disguise.ZOOM * more, augment.shift + disguise.SHIFT * more
        scale = 1 + zoom * self.zoom
        wide = scale * torch.where(self.flip * augment.flip < 0, -1, 1)
        tall = scale * (1 + zoom / 2 * self.aspect)
        return torch.stack([wide, tall], 1), (shift * torch.stack([self.right, self.down])).T


def draw_framing(
    batch_size: int, training: bool, device: torch.device, disguised: int = 0
) -> Framing:
    """Draw a random framing in training. Otherwise return zeros: the centre, not flipped."""
    draws = torch.zeros(5, batch_size, device=device)
    zoom, aspect, down, right, flip = draws.uniform_(-1, 1) if training else draws
    return Framing(zoom, aspect, down, right, flip, disguised)


class VideoInput(nn.Module):
    """Converts (B, T, H, W[, 3]) mouth crops from 0 to 255 to (B, T, channels, height, width).

    Cropping, scaling, shifting and flipping are one separable resampling. The result is normalised,
    and is zero in frames without a face.
    """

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
        near = _readable_rows(height, tall, self.shape[1], self.augment)
        x = x[..., near, :].contiguous().float().view(batch, -1, width) @ columns.mT
        x = rows[:, None, :, near] @ x.view(batch, frames * channels, -1, self.shape[2])
        x = x.view(batch, frames, *self.shape)
        if framing.disguised:
            x[: framing.disguised] = disguise.perturb_faces(x, video.present, framing.disguised)
        video = self._normalised(video.replace(x))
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
    """Cutout, in place: zero a random square of each clip, `share` of its shorter side."""
    side = round(share * min(x.shape[-2:]))

    def span(pixels: int) -> Tensor:
        first = torch.randint(pixels - side + 1, (len(x), 1), device=x.device)
        steps = torch.arange(pixels, device=x.device) - first
        return (steps >= 0) & (steps < side)

    hidden = span(x.shape[-2])[:, :, None] & span(x.shape[-1])[:, None]
    x.mul_(~hidden[:, None, None])


def _readable_rows(pixels: int, extent: int, outputs: int, augment: AugmentConfig) -> slice:
    """The pixel rows that any framing can read. The others need not be converted to floats."""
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
