"""Convolutions that bring spectral features down to the video's frame rate."""

from pydantic import PositiveInt
from torch import nn

from avsr.data.batch import Stream
from avsr.models.parts import Frontend


class ConvSubsampling(Frontend):
    def __init__(
        self, shape: tuple[int, ...], *, channels: PositiveInt = 128, dim: PositiveInt = 128
    ) -> None:
        super().__init__()
        if len(shape) != 2:
            raise ValueError("it reads spectral features; set audio.kind to logmel or spectrogram")
        self.dim, bins = dim, shape[1]
        self.halvings = nn.ModuleList(
            nn.Sequential(nn.Conv1d(inputs, channels, 5, 2, 2), nn.BatchNorm1d(channels), nn.ReLU())
            for inputs in (bins, channels)
        )
        self.context = nn.Conv1d(channels, dim, 3, padding=1)
        self.norm = nn.LayerNorm(dim)

    def forward(self, stream: Stream) -> Stream:
        x = stream.x.flatten(1, 2).mT
        for halving, steps in zip(self.halvings, (2, 1), strict=True):
            x = halving(x) * stream.present.repeat_interleave(steps, 1)[:, None]
        return stream.holding(self.norm(self.context(x).mT))
