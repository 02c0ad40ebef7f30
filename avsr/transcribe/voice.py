"""Voice activity detection with Silero VAD."""

from functools import cache
from importlib.metadata import distribution
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

_CHUNK, _CONTEXT = 512, 64  # samples: the network reads each chunk with the end of the one before
_QUIET, _MOST_GAIN = 0.1, 100  # quiet audio is amplified to a peak of 0.1, by at most 100 times
# Silero misses high-pitched voices, so it is also run on the sound slowed down by this factor.
_SLOWDOWN = 1.5
_LAST_FRAMES, _LIKELY = 5, 0.5  # a block ends in speech if one of its last 5 frames reaches 0.5


@cache
def _network() -> Any:
    import onnxruntime

    # Found without importing its package, which loads torch and sets it to one thread.
    path = distribution("silero-vad").locate_file("silero_vad/data/silero_vad_16k_sequence.onnx")
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    return onnxruntime.InferenceSession(str(path), options, ["CPUExecutionProvider"])


class VoiceDetector:
    """Detects speech in one recording, which is given to it in consecutive blocks."""

    def __init__(self) -> None:
        self._normal, self._slowed = _SileroStream(), _SileroStream()
        self._peak = _QUIET / _MOST_GAIN

    def __call__(self, block: np.ndarray) -> np.ndarray:
        """The (T,) probabilities of speech, from T frames of 640 samples (40 ms at 16 kHz)."""
        self._peak = max(self._peak, float(np.abs(block).max()))
        block = block * max(1, _QUIET / self._peak)
        times = np.arange(round(block.size * _SLOWDOWN)) / _SLOWDOWN
        slowed = np.interp(times, np.arange(block.size), block.ravel()).reshape(len(block), -1)
        high_voice = self._slowed(slowed)
        # Once Silero mistakes an unusual voice for noise, it keeps doing so, so reset its state.
        if high_voice[-_LAST_FRAMES:].max() < _LIKELY:
            self._slowed = _SileroStream()
        return np.maximum(self._normal(block), high_voice)


class _SileroStream:
    """Runs Silero over consecutive blocks of sound, and keeps its recurrent state between them."""

    def __init__(self) -> None:
        self._hidden = self._cell = np.zeros((1, 1, 128), np.float32)
        self._leftover = np.zeros(_CONTEXT, np.float32)  # the context, then less than a chunk

    def __call__(self, block: np.ndarray) -> np.ndarray:
        """The probability of speech in the middle of each row of (T, samples)."""
        delay = len(self._leftover) - _CONTEXT
        samples = np.concatenate([self._leftover, block.ravel()])
        chunks = sliding_window_view(samples, _CONTEXT + _CHUNK)[::_CHUNK].astype(np.float32)
        probabilities, self._hidden, self._cell = _network().run(
            ["speech_probs", "hn", "cn"], {"input": chunks, "h": self._hidden, "c": self._cell}
        )
        self._leftover = samples[len(chunks) * _CHUNK :]
        middles = (np.arange(len(block)) + 0.5) * block.shape[1] + delay
        return np.interp(middles / _CHUNK - 0.5, np.arange(len(chunks)), probabilities.ravel())
