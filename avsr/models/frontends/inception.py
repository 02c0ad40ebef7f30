"""HLR-Net's 3D inception blocks and residual blocks (Sarhan et al., 2021).

The input is B clips of T mouth crops. `Timeline` joins the frames that show a face into one
(N, H, W, channels) sequence, with frames of zeros between clips. All layers work on that.
"""

import torch
from pydantic import NonNegativeInt, PositiveInt
from torch import Tensor, nn
from torch.nn import functional as F

from avsr.data.batch import Stream
from avsr.models.frontends.timeline import Timeline, TimelineNorm, convolve, max_pool, pooled_size
from avsr.models.parts import Frontend


class Inception(Frontend):
    """The video frontend of HLR-Net (Sarhan et al., 2021): (B, T, C, H, W) to (B, T, dim).

    Args:
        widths: One entry per inception block. A block of width b outputs 4 b channels and halves
            the image size; the first one quarters it.
        residual: The number of residual bottleneck blocks that follow.
        pool: The size of the final max pooling.
        reduce_pixels: Whether the first block has pointwise convolutions before its larger ones, as
            the other blocks do. On pixels these add channels, and can double the model's time.
    """

    def __init__(
        self,
        shape: tuple[int, int, int],
        *,
        widths: tuple[PositiveInt, ...] = (32, 64, 96),
        residual: NonNegativeInt = 2,
        pool: PositiveInt = 3,
        reduce_pixels: bool = True,
    ) -> None:
        super().__init__()
        if not widths or any(width % 4 for width in widths):
            raise ValueError("widths must be one or more multiples of 4")
        self.blocks, channels = nn.ModuleList(), shape[0]
        for width in widths:
            stride, reduces = (1, True) if self.blocks else (2, reduce_pixels)
            self.blocks.append(_Block(channels, width, stride, reduces))
            channels = 4 * width
        self.residual = nn.ModuleList(_Bottleneck(widths[-1]) for _ in range(residual))
        height, width = pooled_size(shape[1:], len(widths))
        self.context_frames = len(widths) + residual
        self.pool = (min(pool, height), min(pool, width))
        self.dim = (height // self.pool[0]) * (width // self.pool[1]) * channels

    def forward(self, stream: Stream) -> Stream:
        timeline = Timeline(stream, gap=1)
        x = timeline.pack(stream.x)
        x = F.layer_norm(x, x.shape[1:])  # the paper's frame normalisation; zeros stay zeros
        for block in self.blocks:
            x = timeline.zeroed(block(x))
        for bottleneck in self.residual:
            x = bottleneck(x, timeline)
        return stream.replace(timeline.unpack(max_pool(x, self.pool).flatten(1)))


class _Reduced(nn.Module):
    """A convolution over three frames, after any pointwise one to `reduced` channels."""

    def __init__(self, inputs: int, reduced: int, outputs: int, side: int) -> None:
        super().__init__()
        # It has no bias, so that the gaps between clips stay zero.
        self.reduce = nn.Linear(inputs, reduced, bias=False) if reduced else None
        self.conv = nn.Conv3d(reduced or inputs, outputs, (3, side, side), bias=False)

    def forward(self, x: Tensor, stride: int) -> Tensor:
        if self.reduce:
            x = self.reduce(x.flatten(0, 2)).relu_().unflatten(0, x.shape[:3])
        return convolve(x, self.conv.weight, stride=stride)


class _Block(nn.Module):
    """An inception block, with the paper's branch widths and GoogLeNet's reduction ratios."""

    def __init__(self, inputs: int, width: int, stride: int, reduces: bool) -> None:
        super().__init__()
        self.stride = stride
        self.point = nn.Linear(inputs, width, bias=False)
        self.small = _Reduced(inputs, reduces * 3 * width // 2, 2 * width, 3)
        self.large = _Reduced(inputs, reduces * width // 4, width // 2, 5)
        self.pooled = nn.Linear(inputs, width // 2, bias=False)
        self.norm = TimelineNorm(4 * width)

    def forward(self, x: Tensor) -> Tensor:
        step = self.stride
        branches = (
            self.point(x[:, ::step, ::step].contiguous()),
            self.small(x, step),
            self.large(x, step),
            self.pooled(max_pool(x, 3, step, padding=1)),
        )
        return self.norm(torch.cat([max_pool(branch, 2) for branch in branches], -1)).relu()


class _Bottleneck(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.reduce = nn.Sequential(
            nn.Linear(4 * width, width, bias=False), TimelineNorm(width), nn.ReLU()
        )
        self.conv = nn.Conv3d(width, width, 3, bias=False)
        self.expand = nn.Sequential(
            TimelineNorm(width),
            nn.ReLU(),
            nn.Linear(width, 4 * width, bias=False),
            TimelineNorm(4 * width),
        )

    def forward(self, x: Tensor, timeline: Timeline) -> Tensor:
        change = convolve(timeline.zeroed(self.reduce(x)), self.conv.weight)
        return (x + self.expand(change)).relu()
