"""A small 2D CNN for lip reading, which trains quickly on a CPU."""

import torch
from pydantic import PositiveInt
from torch import nn
from torch.nn import functional as F

from avsr.data.batch import Stream
from avsr.models.frontends.context import add_context, context_layers
from avsr.models.packing import Packing, inference_groups
from avsr.models.parts import Frontend, Rate

_DIFFERENCE_GAIN = 3  # brings the differences near the frames' own scale
_CPU_FRAMES = 128  # computed at once in evaluation, so that they fit in a CPU's cache


class FrameCNN(Frontend):
    """2D CNN video frontend: (B, T, C, H, W) to (B, T, dim).

    Each frame is stacked with its differences from the previous and the next frame. `channels` and
    `strides` have one entry per convolution. A temporal convolution comes last.
    """

    def __init__(
        self,
        shape: tuple[int, int, int],
        *,
        channels: tuple[PositiveInt, ...] = (24, 48, 48, 96),
        strides: tuple[PositiveInt, ...] = (2, 2, 1, 2),
        dim: PositiveInt = 128,
        dropout: Rate = 0.15,
    ) -> None:
        super().__init__()
        if len(channels) != len(strides):
            raise ValueError("channels and strides must be equally long")
        self.dim = dim
        colours, height, width = shape
        inputs, layers = 3 * colours, list[nn.Module]()
        for outputs, stride in zip(channels, strides, strict=True):
            kernel = 3 if layers else 5
            layers.append(nn.Conv2d(inputs, outputs, kernel, stride, kernel // 2, bias=False))
            layers += [nn.BatchNorm2d(outputs), nn.ReLU(inplace=True)]
            inputs, height, width = outputs, -(-height // stride), -(-width // stride)
        self.convolutions = nn.Sequential(*layers)
        self.project = nn.Sequential(nn.Dropout(dropout), nn.Linear(inputs * height * width, dim))
        self.context, self.norm = context_layers(dim)

    def forward(self, stream: Stream) -> Stream:
        x, present, packing = stream.x.movedim(2, -1), stream.present, Packing(stream.mask)
        moved = (present[:, 1:] & present[:, :-1])[..., None, None, None] * _DIFFERENCE_GAIN
        change = F.pad(x.diff(dim=1) * moved, (0, 0, 0, 0, 0, 0, 1, 1))
        # Padding is skipped: it would cost time and skew the batch statistics.
        frames = packing.pack(torch.cat([x, change[:, :-1], change[:, 1:]], -1))
        frames = frames.movedim(-1, 1)  # its channels stay last in memory
        size = _CPU_FRAMES if frames.is_cpu else frames.shape[0]
        groups = inference_groups(frames, size, self.training)
        maps = torch.cat([self.convolutions(group) for group in groups])
        vectors = self.project(maps.permute(0, 2, 3, 1).flatten(1))
        return add_context(stream.replace(packing.unpack(vectors)), self.context, self.norm)
