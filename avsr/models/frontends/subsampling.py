"""Frontends that bring spectral features down to the video's frame rate."""

from typing import Any

from pydantic import PositiveInt
from torch import Tensor, nn
from torch.nn import functional as F

from avsr.data.batch import Stream
from avsr.models.parts import Frontend


class StackedFrames(Frontend):
    """Stacks the four 10 ms steps of each video frame: (B, T, 4, bins) to (B, T, 4 bins)."""

    def __init__(self, shape: tuple[int, ...]) -> None:
        super().__init__()
        self.dim = shape[0] * _bins(shape)

    def forward(self, stream: Stream) -> Stream:
        return stream.replace(stream.x.flatten(2))


class ConvSubsampling(Frontend):
    """Convolutional audio frontend: (B, T, 4, bins) spectral features to (B, T, dim).

    The input is B clips of T video frames, each with 4 feature frames (steps) of 10 ms. Two 1D
    convolutions with a stride of 2 reduce the 100 steps per second to 25.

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
        self.dim, bins, inputs = dim, _bins(shape), 1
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
        def zeroed(x: Tensor) -> Tensor:
            """Zero (B, steps, ...) features in the padding, and wherever the audio is missing."""
            frames = x.unflatten(1, (stream.present.shape[1], -1))
            return stream.replace(frames).zeroed().flatten(1, 2)

        # The channels stay last in memory, in the gradients too, which saves reordering them.
        x = stream.x.flatten(1, 2)[..., None]  # (B, steps, bins, channels)
        for layer in self.maps:
            x = zeroed(layer(x.movedim(-1, 1)).movedim(1, -1))
        x = x.flatten(2)
        for convolution, norm, activation in (each.children() for each in self.halvings):
            x = _convolve_over_time(convolution, x)
            x = zeroed(activation(norm(x.flatten(0, 1))).view_as(x))
        return stream.replace(self.norm(_convolve_over_time(self.context, x)))


def _bins(shape: tuple[int, ...]) -> int:
    if len(shape) != 2:
        raise ValueError("it reads spectral features; set audio.kind to logmel or spectrogram")
    return shape[1]


def _convolve_over_time(layer: Any, x: Tensor) -> Tensor:
    """Apply a `Conv1d` to (B, steps, channels). Only a 2D convolution keeps the channels last."""
    stride, padding = (1, *layer.stride), (0, *layer.padding)
    x = F.conv2d(x[:, None].movedim(-1, 1), layer.weight[:, :, None], layer.bias, stride, padding)
    return x.movedim(1, -1).squeeze(1)
