"""Replacements for torch operators whose usual ONNX export is slow or wrong.

Fourier transforms become matrix products, which onnxruntime runs faster. Only the arguments that
avsr's audio features use are supported.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F
from torch.overrides import TorchFunctionMode


class ExportableOperators(TorchFunctionMode):
    """A context in which each torch function in `_REPLACEMENTS` calls its replacement."""

    def __torch_function__(
        self, func: Callable, types: Any, args: tuple = (), kwargs: dict | None = None
    ) -> Any:
        return _REPLACEMENTS.get(func, func)(*args, **kwargs or {})


def _basis(size: int) -> Tensor:
    """(size, 2 * frequency bins): the real parts of the DFT matrix, then the imaginary parts."""
    waves = np.fft.rfft(np.eye(size))
    return torch.tensor(np.hstack([waves.real, waves.imag]), dtype=torch.float32)


def _stft(x: Tensor, size: int, *, hop_length: int, pad_mode: str, **_: Any) -> Tensor:
    window = torch.tensor(np.hanning(size + 1)[:-1], dtype=torch.float32)
    kernels = (_basis(size).T * window)[:, None]
    padded = F.pad(x[:, None], (size // 2, size // 2), pad_mode)
    return torch.complex(*F.conv1d(padded, kernels, stride=hop_length).chunk(2, 1))


def _rfft(x: Tensor, size: int | None = None) -> Tensor:
    return torch.complex(*(x @ _basis(size or x.shape[-1])[: x.shape[-1]]).chunk(2, -1))


def _irfft(spectrum: Tensor, size: int) -> Tensor:
    bins = np.eye(spectrum.shape[-1])
    inverse = torch.tensor(np.fft.irfft(np.vstack([bins, 1j * bins]), size), dtype=torch.float32)
    return torch.cat([spectrum.real, spectrum.imag], -1) @ inverse


def _conv3d(x: Tensor, weight: Tensor, bias: Tensor | None = None, *rest: Any) -> Tensor:
    """Always pass a bias: the exporter gives a missing one the wrong shape."""
    return F.conv3d(x, weight, weight.new_zeros(len(weight)) if bias is None else bias, *rest)


_REPLACEMENTS: dict[Callable, Callable] = {
    F.conv3d: _conv3d,
    torch.stft: _stft,
    torch.fft.rfft: _rfft,
    torch.fft.irfft: _irfft,
    Tensor.conj: lambda x: torch.complex(x.real, -x.imag),
}
