"""The log filterbank features that AV-HuBERT reads: those of `python_speech_features.logfbank`."""

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from avsr.clock import SAMPLE_RATE
from avsr.data.batch import Stream

_PRE_EMPHASIS = 0.97
_FULL_SCALE = 32768  # the features are of 16-bit samples
_SILENCE = 2.0**-52  # the power that stands for none


def htk_filterbank(bins: int, window: int) -> np.ndarray:
    """(bins, size / 2 + 1) triangular mel filters of height 1, whose corners lie on FFT bins.

    The FFT's size is the smallest power of two that holds the window.
    """
    size = 1 << (window - 1).bit_length()
    hertz = np.geomspace(700, 700 + SAMPLE_RATE / 2, bins + 2) - 700
    corners = np.floor((size + 1) * hertz / SAMPLE_RATE)
    steps = np.arange(size // 2 + 1)
    filters = [np.interp(steps, corners[at : at + 3], [0, 1, 0]) for at in range(bins)]
    return np.array(filters, np.float32)


def log_fbank(audio: Stream, filters: Tensor, window: int, hop: int) -> Tensor:
    """(B, T, hops, bins) log filterbank energies of (B, T, samples) audio.

    Windows are rectangular and start at multiples of `hop`. Those after the first one that reaches
    the end of its clip are zero, as AV-HuBERT pads them.
    """
    x = _FULL_SCALE * audio.zeroed().flatten(1).to(filters.dtype)
    x = audio.replace((x - _PRE_EMPHASIS * F.pad(x, (1, -1))).view_as(audio.x)).zeroed().flatten(1)
    size = 2 * (filters.shape[1] - 1)
    spectrum = torch.fft.rfft(F.pad(x, (0, window - hop)).unfold(1, window, hop), size)
    power = (spectrum.real.square() + spectrum.imag.square()) / size
    energies = (power @ filters.T).clamp(min=_SILENCE).log()
    ends = hop * torch.arange(energies.shape[1], device=x.device) + window
    real = ends - hop < audio.lengths[:, None] * audio.x.shape[2]
    return (energies * real[..., None]).unflatten(1, (audio.x.shape[1], -1))
