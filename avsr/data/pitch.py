"""Pitch by YIN (de Cheveigné and Kawahara, 2002), for a whole batch at once."""

import torch
from torch import Tensor
from torch.nn import functional as F

from avsr.clock import SAMPLE_RATE
from avsr.data.spectrum import autocorrelation

PITCH_FEATURES = 3
_WINDOW = 640  # samples
_SHORTEST, _LONGEST = SAMPLE_RATE // 500, SAMPLE_RATE // 60  # pitch periods, in samples
_YIN_THRESHOLD = 0.1  # the period is the first minimum of the difference function below this
_VOICED = 0.7  # a step is voiced if its periodicity is above this


def yin(samples: Tensor, hop: int) -> tuple[Tensor, Tensor]:
    """Track pitch in B clips of N samples each, with one step every `hop` samples.

    Returns two (B, N / hop) tensors: the frequency in Hz, and the periodicity from 0 to 1.
    """
    frames = F.pad(samples, (_WINDOW // 2, _WINDOW // 2 - hop)).unfold(1, _WINDOW, hop)
    difference = _normalised_difference(frames)[..., _SHORTEST - 2 :]
    before, here, after = difference[..., :-2], difference[..., 1:-1], difference[..., 2:]
    dips = (here < _YIN_THRESHOLD) & (here <= after)
    best = here.masked_fill(dips, -1).argmin(-1, keepdim=True)
    before, here, after = (each.gather(-1, best)[..., 0] for each in (before, here, after))
    vertex = (before - after) / (2 * (before + after - 2 * here)).clamp(min=1e-9)
    return SAMPLE_RATE / (_SHORTEST + best[..., 0] + vertex.clamp(-1, 1)), (1 - here).clamp(0, 1)


def pitch_features(samples: Tensor, present: Tensor, hop: int) -> Tensor:
    """(B, N / hop, 3): periodicity, pitch in octaves above the clip's mean, and its delta.

    The last two are zero in unvoiced steps. `samples` is (B, N). `present` is a (B, N / hop) mask
    that is false where the audio is padding or missing.
    """
    frequency, periodicity = yin(samples, hop)
    voiced = (periodicity > _VOICED) & present
    octaves = frequency.log2() * voiced
    mean = octaves.sum(1, keepdim=True) / voiced.sum(1, keepdim=True).clamp(min=1)
    # No voice moves half an octave in one step: that is an error of the tracker.
    change = octaves.diff(dim=1)
    change = change * (voiced[:, 1:] & voiced[:, :-1] & (change.abs() < 0.5))
    return torch.stack([periodicity, (octaves - mean) * voiced, F.pad(change, (1, 0))], -1)


def _normalised_difference(frames: Tensor) -> Tensor:
    """YIN's cumulative mean normalised difference function, for each lag from 1."""
    span = _WINDOW - _LONGEST - 1
    correlation = autocorrelation(frames, span)[..., 1 : _LONGEST + 2]
    energy = frames.square().cumsum(-1)
    shifted = energy[..., span:] - energy[..., : _LONGEST + 1]
    # The floor is above the rounding error, so silence and a constant come out as not periodic.
    floor = 1e-4 * energy[..., -1:] + 1e-20
    distance = (energy[..., span - 1 : span] + shifted - 2 * correlation).maximum(floor)
    return distance * torch.arange(1, _LONGEST + 2, device=frames.device) / distance.cumsum(-1)
