"""The model's audio input layer: log-mel or spectrogram features, or the waveform."""

from collections.abc import Iterable
from functools import cache

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from avsr.clock import SAMPLES_PER_FRAME
from avsr.data.batch import Stream, collate_streams, standardised
from avsr.data.config import AudioConfig
from avsr.data.example import Example
from avsr.data.fbank import htk_filterbank, log_fbank
from avsr.data.mel import mel_filterbank
from avsr.data.pitch import PITCH_FEATURES, pitch_features
from avsr.data.spectrum import power_spectrum

_HOP = 160
_HOPS_PER_FRAME = SAMPLES_PER_FRAME // _HOP
_FLOOR = 1e-7  # 70 dB below the clip's peak


class AudioInput(nn.Module):
    """Converts (B, T, 640) samples to (B, T, *shape) features that do not depend on the gain.

    B is the batch size, and T counts 40 ms video frames. `shape` is (4, features), for four 10 ms
    hops per video frame, or (640,) for the waveform. A `Stream` holds a padded tensor `x` and a
    (B, T) mask `present` of its valid frames. Spectral features get global mean and variance
    normalisation (CMVN), which `fit` estimates. The statistics and mel filters are buffers. The
    exception is AV-HuBERT's "fbank", in which each video frame is normalised on its own.
    """

    filters: Tensor
    mean: Tensor
    deviation: Tensor

    def __init__(self, config: AudioConfig) -> None:
        super().__init__()
        self.config = config
        self.shape: tuple[int, ...] = (SAMPLES_PER_FRAME,)
        if config.kind == "waveform":
            return
        if config.kind == "fbank":
            filters = htk_filterbank(config.bins, config.window)
            self.register_buffer("filters", torch.from_numpy(filters), persistent=False)
            self.bins, self.shape = config.bins, (_HOPS_PER_FRAME, config.bins)
            return
        self.bins = config.window // 2 + 1
        if config.kind == "logmel":
            filters = mel_filterbank(config.bins, config.window)
            self.register_buffer("filters", torch.from_numpy(filters))
            self.bins = config.bins
        self.shape = (_HOPS_PER_FRAME, self.bins + PITCH_FEATURES * config.pitch)
        self.register_buffer("mean", torch.zeros(self.shape[1]))
        self.register_buffer("deviation", torch.ones(self.shape[1]))

    def fit(self, clips: Iterable[Stream]) -> None:
        """Estimate each feature's mean and deviation from these clips."""
        if self.config.kind in ("waveform", "fbank"):
            return
        moments = torch.zeros(3, self.shape[1], dtype=torch.float64)
        for clip in clips:
            rows = self.features(clip)[clip.present].flatten(0, 1).double()
            moments += torch.stack([(rows**power).sum(0) for power in range(3)])
        _, mean, square = moments / moments[0].clamp(min=1)
        self.mean.copy_(mean)
        self.deviation.copy_((square - mean**2).clamp(min=1e-2).sqrt())

    def features(self, audio: Stream) -> Tensor:
        """(B, T, 4, features): log power relative to the clip's peak, then any pitch features."""
        if self.config.kind == "fbank":
            return log_fbank(audio, self.filters, self.config.window, _HOP)
        batch, frames, _ = audio.x.shape
        samples = audio.zeroed().flatten(1).to(self.mean.dtype)
        # Zero padding gives a clip the same features alone as in a padded batch.
        power = power_spectrum(samples, self.config.window, _HOP, "constant").mT
        power = power[:, : frames * _HOPS_PER_FRAME]
        if self.config.kind == "logmel":
            power = power @ self.filters.T
        power = audio.replace(power.reshape(batch, frames, _HOPS_PER_FRAME, -1)).zeroed()
        x = (power / power.amax((1, 2, 3), keepdim=True).clamp(min=1e-20) + _FLOOR).log()
        if not self.config.pitch:
            return x
        pitch = pitch_features(samples, audio.present.repeat_interleave(_HOPS_PER_FRAME, 1), _HOP)
        return torch.cat([x, pitch.view(batch, frames, _HOPS_PER_FRAME, -1)], -1)

    def normalise(self, features: Stream) -> Stream:
        """Normalise the result of `features`, and zero the frames where the audio is absent."""
        if self.config.kind == "fbank":
            x = F.layer_norm(features.x, self.shape)
        else:
            x = (features.x - self.mean) / self.deviation
        return features.replace(features.replace(x).zeroed())

    def forward(self, audio: Stream) -> Stream:
        if self.config.kind == "waveform":
            return standardised(audio, 1e-8)
        return self.normalise(audio.replace(self.features(audio)))


def log_mel(example: Example, bins: int) -> Tensor:
    """One clip's (T, 4, bins) log-mel features, before normalisation."""
    return _log_mel_layer(bins).features(collate_streams([example], ["audio"])["audio"])[0]


@cache
def _log_mel_layer(bins: int) -> AudioInput:
    return AudioInput(AudioConfig(bins=bins))
