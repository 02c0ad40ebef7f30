"""Mel filters and spectra, for code that runs with or without torch."""

from typing import Literal

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from avsr.clock import SAMPLE_RATE

# Slaney's mel scale is linear up to 1 kHz and logarithmic above.
_BREAK_HZ, _BREAK_MEL = 1000, 15
_LOG_HZ_PER_MEL = np.log(6.4) / 27
WHISPER_LEVEL = (
    0.1  # the RMS of the audio that Whisper is given, as its features depend on loudness
)
_WINDOW, _HOP = 400, 160  # samples: 25 ms and 10 ms


def mel_filterbank(bins: int, window: int) -> np.ndarray:
    """(bins, window / 2 + 1) triangular filters of equal area, from 0 Hz to half the sample rate.

    They equal `librosa.filters.mel`, whose import would add a second to loading any model.
    """
    top = _BREAK_MEL + np.log(SAMPLE_RATE / 2 / _BREAK_HZ) / _LOG_HZ_PER_MEL
    mels = np.linspace(0, top, bins + 2)[:, None]
    above_break = np.exp((mels - _BREAK_MEL) * _LOG_HZ_PER_MEL)
    edges = _BREAK_HZ * np.where(mels < _BREAK_MEL, mels / _BREAK_MEL, above_break)
    low, centre, high = edges[:-2], edges[1:-1], edges[2:]
    hertz = np.fft.rfftfreq(window, 1 / SAMPLE_RATE)
    triangles = np.minimum((hertz - low) / (centre - low), (high - hertz) / (high - centre))
    return (triangles.clip(min=0) * 2 / (high - low)).astype(np.float32)


def mel_power(
    samples: np.ndarray, bins: int, padding: Literal["constant", "reflect"]
) -> np.ndarray:
    """The (bins, steps) float32 mel power spectrogram, with a Hann window centred every 10 ms."""
    frames = sliding_window_view(np.pad(samples, _WINDOW // 2, padding), _WINDOW)[::_HOP]
    spectra = np.fft.rfft(frames * np.hanning(_WINDOW + 1)[:-1])
    # A matrix product would wake BLAS's threads, which then spin beside the networks' own.
    return np.einsum(
        "bf,tf->bt", mel_filterbank(bins, _WINDOW), np.square(abs(spectra), dtype="f4")
    )
