"""Sound to a network's input: log-mel features, four to a video frame."""

from collections.abc import Iterable

import torch
from torch import Tensor, nn

from avsr.clock import SAMPLE_RATE, SAMPLES_PER_FRAME
from avsr.data.batch import Stream
from avsr.data.config import AudioConfig, AugmentConfig

_HOP = 160
_FLOOR = 1e-7  # 70 dB below the clip's peak


class AudioInput(nn.Module):
    """(B, T, 640) samples to (B, T, 4, bins), whatever the level of the recording.

    The filters and statistics come from `fit` and are saved with the weights.
    """

    filters: Tensor
    mean: Tensor
    deviation: Tensor

    def __init__(self, config: AudioConfig, augment: AugmentConfig) -> None:
        super().__init__()
        self.config, self.augment = config, augment
        self.shape = (SAMPLES_PER_FRAME // _HOP, config.bins)
        self.register_buffer("filters", torch.ones(config.bins, config.window // 2 + 1))
        self.register_buffer("mean", torch.zeros(config.bins))
        self.register_buffer("deviation", torch.ones(config.bins))

    def fit(self, clips: Iterable[Stream]) -> None:
        from librosa.filters import mel

        filters = mel(sr=SAMPLE_RATE, n_fft=self.config.window, n_mels=self.config.bins)
        self.filters.copy_(torch.from_numpy(filters))
        moments = torch.zeros(3, self.config.bins, dtype=torch.float64)
        for clip in clips:
            rows = self.features(clip)[clip.present].flatten(0, 1).double()
            moments += torch.stack([(rows**power).sum(0) for power in range(3)])
        _, mean, square = moments / moments[0].clamp(min=1)
        self.mean.copy_(mean)
        self.deviation.copy_((square - mean**2).clamp(min=1e-2).sqrt())

    def features(self, audio: Stream) -> Tensor:
        batch, frames, _ = audio.x.shape
        window = torch.hann_window(self.config.window, device=audio.x.device)
        # Padded with zeros, as a clip is in a batch.
        spectrum = torch.stft(
            audio.zeroed().flatten(1),
            self.config.window,
            _HOP,
            window=window,
            pad_mode="constant",
            return_complex=True,
        ).mT[:, : frames * self.shape[0]]
        power = (spectrum.real.square() + spectrum.imag.square()) @ self.filters.T
        power = audio.holding(power.view(batch, frames, *self.shape)).zeroed()
        return (power / power.amax((1, 2, 3), keepdim=True).clamp(min=1e-20) + _FLOOR).log()

    def forward(self, audio: Stream) -> Stream:
        x = (self.features(audio) - self.mean) / self.deviation
        if self.training and self.augment.frequency_mask:
            centre, width = torch.rand(2, len(x), 1, 1, 1, device=x.device)
            bins = torch.linspace(0, 1, x.shape[-1], device=x.device)
            x = x * ((bins - centre).abs() >= width * self.augment.frequency_mask / 2)
        return audio.holding(audio.holding(x).zeroed())
