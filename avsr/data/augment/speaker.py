"""Speaker perturbation (`augment.disguise`): random speaking rate, face, lighting and voice.

A perturbed clip gets all these changes at once, and the other clips get none. The model can then
still use a known speaker's habits, such as how long each word takes, but also learns to do without
them. In shapes, B is the batch size and T the number of video frames.
"""

import math

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

# Added to `augment.zoom` and `augment.shift` for perturbed clips.
ZOOM = 0.12
SHIFT = 2.0  # pixels of the mouth crop

_LOG_DURATION = (-0.15, 0.4)
_ROTATION = math.radians(6)
_WARP = 0.07  # elastic displacement, as a fraction of half the image's size
_LOG_GAMMA = (-0.5, 0.9)  # asymmetric, to darken the skin more often than lighten it
_LOG_LIGHT = 0.35
_FILTER_TAP = 0.6  # the largest tap of a filter that shades edges, or blurs or sharpens them
_INVERTED = 0.25  # fraction with inverted contrast: dark lips can be darker than the open mouth
_VOCAL_TRACT = (0.92, 1.14)  # frequency warping factor, as for another vocal tract length
_LOG_TIMBRE = 1.5  # largest gain of the equaliser, in log power


def draw_duration_factor(rng: np.random.Generator) -> float:
    """Draw the factor by which a perturbed clip's duration is multiplied."""
    return math.exp(rng.uniform(*_LOG_DURATION))


def perturb_faces(x: Tensor, present: Tensor, count: int) -> Tensor:
    """Perturb the first `count` clips of the (B, T, channels, height, width) video `x`.

    Values lie in [0, 1]. `present` (B, T) marks the valid frames. Each clip is warped, relit and
    filtered, and its mean frame is blended with another clip's. Returns only the perturbed clips.
    """
    own, size = x[:count], x.shape[-2:]
    own = F.grid_sample(own.flatten(1, 2), _warping(own), "bilinear", "border", False).view_as(own)
    gamma = _uniform(x, _LOG_GAMMA, count, 1, 1, 1, 1).exp()
    light = _smooth(x, _LOG_LIGHT, (count, 1, 4, 5), size)[:, None]
    own = _filtered(own.add_(0.01).log_().mul_(gamma).add_(light).exp_())
    inverted = _uniform(x, (0, 1), count, 1, 1, 1, 1) <= _INVERTED
    face = _mean_face(own, present[:count])
    # Inverting mirrors each value about the mean brightness of its clip.
    sign, offset = 1 - 2.0 * inverted, 2 * inverted * face.mean((3, 4), keepdim=True)
    face = sign * face + offset
    other = torch.cat([face, _mean_face(x[count:], present[count:])]).roll(1, 0)[:count]
    return own.mul_(sign).add_(offset + _uniform(x, (0, 1), count, 1, 1, 1, 1) * (other - face))


def perturb_voices(x: Tensor) -> Tensor:
    """Perturb (B, T, hops per frame, bins) log spectra by frequency warping and a random equaliser.

    The warping resembles vocal tract length perturbation (Jaitly and Hinton, 2013).
    """
    count, bins = len(x), x.shape[-1]
    steps = torch.arange(bins, device=x.device)
    source = (steps / _uniform(x, _VOCAL_TRACT, count, 1, 1)).clamp(max=bins - 1)
    weights = (1 - (source - steps[:, None]).abs()).clamp(min=0)
    stretched = (x.flatten(1, 2) @ weights).view_as(x)  # flattened to avoid copying `weights`
    return stretched + _smooth(x, _LOG_TIMBRE, (count, 1, 1, 5), (1, bins))


def _warping(x: Tensor) -> Tensor:
    """A (B, height, width, 2) sampling grid for a random rotation and a smooth elastic warp."""
    count, height, width = len(x), *x.shape[-2:]
    turn = _uniform(x, (-_ROTATION, _ROTATION), count)
    cos, sin, zero = turn.cos(), turn.sin(), torch.zeros_like(turn)
    rows = cos, -sin * height / width, zero, sin * width / height, cos, zero
    grid = F.affine_grid(torch.stack(rows, 1).view(-1, 2, 3), [count, 1, height, width], False)
    return grid + _smooth(x, _WARP, (count, 2, 4, 4), (height, width)).movedim(1, -1)


def _filtered(x: Tensor) -> Tensor:
    """Apply a random 3x3 filter to each clip. The filter leaves flat areas unchanged."""
    taps = _uniform(x, (-_FILTER_TAP, _FILTER_TAP), len(x), 1, 3, 3)
    taps -= taps.mean((2, 3), keepdim=True)
    # One depthwise convolution, in which every picture of the batch is a channel.
    pictures = F.pad(x.flatten(0, 2)[None], (1, 1, 1, 1), "replicate")
    taps = taps.repeat_interleave(x.shape[1] * x.shape[2], 0)
    return F.conv2d(pictures, taps, groups=len(taps)).view_as(x).add_(x)


def _mean_face(x: Tensor, present: Tensor) -> Tensor:
    shares = present / present.sum(1, keepdim=True).clamp(min=1)
    return (shares[:, None].to(x.dtype) @ x.flatten(2)).unflatten(2, x.shape[2:])


def _uniform(like: Tensor, limits: tuple[float, float], *shape: int) -> Tensor:
    return like.new_empty(shape).uniform_(*limits)


def _smooth(like: Tensor, most: float, knots: tuple[int, ...], size: tuple[int, ...]) -> Tensor:
    """Draw a grid of shape `knots` uniformly in [-most, most], and upsample it to `size`."""
    values = _uniform(like, (-most, most), *knots)
    return F.interpolate(values, size, mode="bicubic", align_corners=True)
