"""Convolutions that bring spectral features down to the video's frame rate."""

import torch
from pydantic import PositiveInt
from torch import nn

from avsr.data.batch import Stream
from avsr.models.parts import Frontend


class ConvSubsampling(Frontend):
    """Convolutional audio frontend: (B, T, 4, bins) spectral features to (B, T, dim).

    Two 1D convolutions with a stride of 2 reduce 100 steps per second to 25.

    Args:
        maps: The channels of optional 2D convolutions that come first. Each halves the bins.
        channels: The width of the 1D convolutions.
    """

    def __init__(
        self,
        shape: tuple[int, ...],
        *,
        maps: tuple[PositiveInt, ...] = (),
        channels: PositiveInt = 128,
        dim: PositiveInt = 128,
    ) -> None:
        super().__init__()
        if len(shape) != 2:
            raise ValueError("it reads spectral features; set audio.kind to logmel or spectrogram")
        self.dim, bins, inputs = dim, shape[1], 1
        self.maps = nn.ModuleList()
        for outputs in maps:
            convolution = nn.Conv2d(inputs, outputs, 3, (1, 2), 1, bias=False)
            self.maps.append(nn.Sequential(convolution, nn.BatchNorm2d(outputs), nn.ReLU()))
            inputs, bins = outputs, -(-bins // 2)
        self.halvings = nn.ModuleList(
            nn.Sequential(nn.Conv1d(width, channels, 5, 2, 2), nn.BatchNorm1d(channels), nn.ReLU())
            for width in (inputs * bins, channels)
        )
        self.context = nn.Conv1d(channels, dim, 3, padding=1)
        self.norm = nn.LayerNorm(dim)

    def forward(self, stream: Stream) -> Stream:
        x = stream.x.flatten(1, 2)[:, None]  # (B, 1, steps, bins)
        present = stream.present.repeat_interleave(stream.x.shape[2], 1)[:, None, :, None]
        for layer in self.maps:
            x = layer(x.contiguous(memory_format=torch.channels_last)) * present
        x = x.movedim(1, -1).flatten(2).mT
        for halving, steps in zip(self.halvings, (2, 1), strict=True):
            x = halving(x) * stream.present.repeat_interleave(steps, 1)[:, None]
        return stream.replace(self.norm(self.context(x).mT))
