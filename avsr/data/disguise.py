"""Making a clip pass for one of another speaker: another pace, face, light and voice.

A disguise changes all of these at once, and other clips keep theirs. A network can then still use
a known speaker's habits, such as how long each word takes, and learns to do without them as well.
"""

import math

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

# Beyond those of the config.
ZOOM = 0.12
SHIFT = 2.0  # crop pixels

_LOG_DURATION = (-0.15, 0.4)
_TURN = math.radians(6)
_WARP = 0.07  # of half the picture
_LOG_GAMMA = (-0.5, 0.9)  # further towards dark skin than light
_LOG_LIGHT = 0.35
_GRAIN = 0.6  # the largest tap of a filter that shades edges, or blurs or sharpens them
_NEGATIVE = 0.25  # of the disguises; between dark lips, an open mouth is the brighter part
_TRACT = (0.92, 1.14)  # stretch of the spectrum, as by a longer or shorter throat
_LOG_TIMBRE = 1.5  # of the power


def other_duration(rng: np.random.Generator) -> float:
    """How many times as long the same words take."""
    return math.exp(rng.uniform(*_LOG_DURATION))


def other_faces(x: Tensor, present: Tensor, count: int) -> Tensor:
    """The first `count` clips of (B, T, channels, height, width) pictures from 0 to 1, disguised.

    Each is warped, relit and filtered, and its still face is blended into that of another clip.
    """
    own, size = x[:count], x.shape[-2:]
    own = F.grid_sample(own.flatten(1, 2), _warping(own), "bilinear", "border", False).view_as(own)
    gamma = _uniform(x, _LOG_GAMMA, count, 1, 1, 1, 1).exp()
    light = _smooth(x, _LOG_LIGHT, (count, 1, 4, 5), size)[:, None]
    own = _filtered(((own + 0.01).log() * gamma + light).exp())
    middle = _mean_face(own, present[:count]).mean((3, 4), keepdim=True)
    own = own.where(_uniform(x, (0, 1), count, 1, 1, 1, 1) > _NEGATIVE, 2 * middle - own)
    faces = _mean_face(own, present[:count]), _mean_face(x[count:], present[count:])
    others = torch.cat(faces).roll(1, 0)[:count]
    return own + _uniform(x, (0, 1), count, 1, 1, 1, 1) * (others - faces[0])


def other_voices(x: Tensor) -> Tensor:
    """(B, T, steps, bins) log spectra, stretched along the bins and given another timbre."""
    count, bins = len(x), x.shape[-1]
    steps = torch.arange(bins, device=x.device)
    source = (steps / _uniform(x, _TRACT, count, 1, 1)).clamp(max=bins - 1)
    weights = (1 - (source - steps[:, None]).abs()).clamp(min=0)
    stretched = (x.flatten(1, 2) @ weights).view_as(x)  # broadcast, each frame would copy them
    return stretched + _smooth(x, _LOG_TIMBRE, (count, 1, 1, 5), (1, bins))


def _warping(x: Tensor) -> Tensor:
    """(B, height, width, 2): where each pixel is taken from, after a turn and a smooth warp."""
    count, height, width = len(x), *x.shape[-2:]
    turn = _uniform(x, (-_TURN, _TURN), count)
    cos, sin, zero = turn.cos(), turn.sin(), torch.zeros_like(turn)
    rows = cos, -sin * height / width, zero, sin * width / height, cos, zero
    grid = F.affine_grid(torch.stack(rows, 1).view(-1, 2, 3), [count, 1, height, width], False)
    return grid + _smooth(x, _WARP, (count, 2, 4, 4), (height, width)).movedim(1, -1)


def _filtered(x: Tensor) -> Tensor:
    """Each clip through its own random 3x3 filter, which leaves a flat area as it is."""
    taps = _uniform(x, (-_GRAIN, _GRAIN), len(x), 1, 3, 3)
    taps -= taps.mean((2, 3), keepdim=True)
    pictures = F.pad(x.flatten(1, 2), (1, 1, 1, 1), "replicate").transpose(0, 1)
    return x + F.conv2d(pictures, taps, groups=len(x)).transpose(0, 1).view_as(x)


def _mean_face(x: Tensor, present: Tensor) -> Tensor:
    shares = present / present.sum(1, keepdim=True).clamp(min=1)
    return (x * shares[..., None, None, None]).sum(1, keepdim=True)


def _uniform(like: Tensor, limits: tuple[float, float], *shape: int) -> Tensor:
    return like.new_empty(shape).uniform_(*limits)


def _smooth(like: Tensor, most: float, knots: tuple[int, ...], size: tuple[int, ...]) -> Tensor:
    """A field of this size through random knots."""
    values = _uniform(like, (-most, most), *knots)
    return F.interpolate(values, size, mode="bicubic", align_corners=True)
