"""Power spectra and autocorrelation."""

import torch
from torch import Tensor


def power_spectrum(samples: Tensor, size: int, hop: int, padding: str) -> Tensor:
    """The (batch, size / 2 + 1, steps) power spectrogram of (batch, samples) audio.

    `size` (of the Hann window) and `hop` are in samples. `padding` is `torch.stft`'s `pad_mode`.
    """
    window = torch.hann_window(size, dtype=samples.dtype, device=samples.device)
    x = torch.stft(samples, size, hop, window=window, pad_mode=padding, return_complex=True)
    return x.real.square() + x.imag.square()


def autocorrelation(frames: Tensor, span: int) -> Tensor:
    """Correlate each frame (the last axis) with its first `span` samples, at every circular lag."""
    size = frames.shape[-1]
    spectrum = torch.fft.rfft(frames) * torch.fft.rfft(frames[..., :span], size).conj()
    return torch.fft.irfft(spectrum, size)
