"""A small 2D CNN for lip reading, which trains quickly on a CPU."""

import torch
from pydantic import PositiveInt
from torch import Tensor, nn
from torch.nn import functional as F

from avsr.data.batch import Stream
from avsr.models.dropout import Dropout
from avsr.models.packing import Packing, chunks
from avsr.models.parts import Frontend, Rate

_DIFFERENCE_GAIN = 3  # brings the differences near the frames' own scale


class FrameCNN(Frontend):
    """2D CNN video frontend: (B, T, C, H, W) to (B, T, dim).

    The input is B clips of T mouth crops, and `shape` is (C, H, W). Each frame is stacked with its
    differences from the previous and the next frame, which are zero unless both frames show a face
    (`stream.present`). `channels` and `strides` have one entry per 2D convolution. A temporal
    convolution comes last.
    """

    chunk_frames = 128  # frames computed at once in evaluation on a CPU, to fit in its cache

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
        self.project = nn.Sequential(Dropout(dropout), nn.Linear(inputs * height * width, dim))
        self.context, self.norm = nn.Conv1d(dim, dim, 5, padding=2), nn.LayerNorm(dim)

    def forward(self, stream: Stream) -> Stream:
        x, present = stream.x.movedim(2, -1), stream.present  # the channels stay last in memory
        both = (present[:, 1:] & present[:, :-1])[..., None, None, None]
        change = F.pad(x.diff(dim=1) * (both * _DIFFERENCE_GAIN), (0, 0, 0, 0, 0, 0, 1, 1))
        packing = Packing(stream.mask)  # padding would cost time and skew the batch statistics
        x = packing.pack(torch.cat([x, change[:, :-1], change[:, 1:]], -1))
        size = self.chunk_frames if x.is_cpu and not self.training else None
        x = torch.cat([self._vectors(chunk) for chunk in chunks(x, size)])
        x = stream.replace(packing.unpack(x)).zeroed()
        return stream.replace(self.norm(x + self.context(x.relu().mT).mT))

    def _vectors(self, frames: Tensor) -> Tensor:
        """Encode N frames, each stacked with its two differences: (N, H, W, 3 C) to (N, dim)."""
        return self.project(self.convolutions(frames.movedim(-1, 1)).movedim(1, -1).flatten(1))
