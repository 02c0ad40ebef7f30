"""What sound features need of Fourier transforms.

While a network is traced for ONNX they are plain products, since ONNX has no complex numbers.
"""

import numpy as np
import torch
from torch import Tensor
from torch.jit import is_tracing
from torch.nn import functional as F


def power_spectrum(samples: Tensor, size: int, hop: int, padding: str) -> Tensor:
    """(B, N) samples to (B, bins, steps), by Hann windows. `padding` is a mode of `F.pad`."""
    if is_tracing():
        waves = np.fft.rfft(np.diag(np.hanning(size + 1)[:-1])).T
        kernels = torch.tensor(np.vstack([waves.real, waves.imag])[:, None], dtype=samples.dtype)
        padded = F.pad(samples[:, None], (size // 2, size // 2), padding)
        real, imaginary = F.conv1d(padded, kernels, stride=hop).split(len(waves), 1)
    else:
        window = torch.hann_window(size, device=samples.device)
        x = torch.stft(samples, size, hop, window=window, pad_mode=padding, return_complex=True)
        real, imaginary = x.real, x.imag
    return real.square() + imaginary.square()


def autocorrelation(frames: Tensor, span: int) -> Tensor:
    """(..., N): each frame's first `span` samples against the frame, at each circular lag."""
    size = frames.shape[-1]
    if not is_tracing():
        spectrum = torch.fft.rfft(frames) * torch.fft.rfft(frames[..., :span], size).conj()
        return torch.fft.irfft(spectrum, size)
    waves = np.fft.rfft(np.eye(int(size)))
    bins = np.eye(waves.shape[1])
    back = np.fft.irfft(np.vstack([bins, 1j * bins]), len(waves))
    cosines, sines, inverse = (
        torch.tensor(x, dtype=frames.dtype) for x in (waves.real, waves.imag, back)
    )
    a, b = frames @ cosines, frames @ sines
    c, d = frames[..., :span] @ cosines[:span], frames[..., :span] @ sines[:span]
    return torch.cat([a * c + b * d, b * c - a * d], -1) @ inverse
