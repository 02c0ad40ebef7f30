"""Pseudo-3D ResNets, which factorise each 3D convolution into a spatial and a temporal one.

The input is B clips of T mouth crops. `Timeline` joins their frames into one (N, H, W, channels)
sequence, on which all layers work.
"""

from itertools import count

import torch
from pydantic import PositiveInt
from torch import Tensor, nn

from avsr.data.batch import Stream
from avsr.models.frontends.resnet import check_stages
from avsr.models.frontends.timeline import ConvNorm3D, Stem, Timeline
from avsr.models.parts import Frontend

_EXPANSION = 4  # a bottleneck block outputs this many times its width


class P3D(Frontend):
    """A 3D stem and a pseudo-3D ResNet: (B, T, C, H, W) to (B, T, 4 * widths[-1]).

    From Qiu et al., "Learning Spatio-Temporal Representation with Pseudo-3D Residual Networks"
    (2017). Stage i has `blocks[i]` bottleneck blocks of width `widths[i]`. The defaults give
    P3D ResNet-50.
    """

    def __init__(
        self,
        shape: tuple[int, int, int],
        *,
        widths: tuple[PositiveInt, ...] = (64, 128, 256, 512),
        blocks: tuple[PositiveInt, ...] = (3, 4, 6, 3),
    ) -> None:
        super().__init__()
        self.stages = _make_stages(widths, blocks)
        self.stem = Stem(shape[0], widths[0])
        self.dim, self.context_frames = _EXPANSION * widths[-1], 2 + sum(blocks)

    def forward(self, stream: Stream) -> Stream:
        timeline = Timeline(stream, gap=2)
        x = self.stem(timeline.pack(stream.x), timeline)
        for stage in self.stages:
            x = stage(x, timeline)
        return stream.replace(timeline.unpack(x.mean((1, 2))))


class SpotFast(Frontend):
    """Two pseudo-3D ResNets with lateral connections, for a word in the middle of its clip.

    From Wiriyathammabhum, "SpotFast Networks with Memory Augmented Lateral Transformers for
    Lipreading" (2020). The spot pathway sees only the middle `window` frames. The fast pathway sees
    all frames with 1 / `reduction` of the channels, and feeds each stage of the spot pathway. The
    output concatenates the two. `widths` and `blocks` are as in `P3D`.
    """

    def __init__(
        self,
        shape: tuple[int, int, int],
        *,
        widths: tuple[PositiveInt, ...] = (64, 128, 256, 512),
        blocks: tuple[PositiveInt, ...] = (3, 4, 6, 3),
        window: PositiveInt = 23,
        reduction: PositiveInt = 8,
    ) -> None:
        super().__init__()
        self.window, narrow = window, tuple(max(1, width // reduction) for width in widths)
        self.spot, self.fast = (P3D(shape, widths=x, blocks=blocks) for x in (widths, narrow))
        self.dim = self.spot.dim + self.fast.dim
        self.laterals = nn.ModuleList(
            ConvNorm3D(factor * narrow[at], factor * widths[at], (5, 1, 1))
            for at, factor in [(0, 1), *((at, _EXPANSION) for at in range(len(widths) - 1))]
        )

    def forward(self, stream: Stream) -> Stream:
        times = torch.arange(stream.x.shape[1], device=stream.x.device)
        times = times - (stream.lengths[:, None] - self.window).clamp(min=0) // 2
        middle = stream._replace(present=stream.present & (times >= 0) & (times < self.window))
        whole, part = Timeline(stream, gap=2), Timeline(middle, gap=2)
        shared = whole.packing.indices[part.clips, part.packing.times]  # its rows in the whole
        fast = self.fast.stem(whole.pack(stream.x), whole)
        spot = self.spot.stem(part.pack(stream.x), part)
        for lateral, slow, quick in zip(
            self.laterals, self.spot.stages, self.fast.stages, strict=True
        ):
            spot = slow(spot + lateral(fast, whole).index_select(0, shared), part)
            fast = quick(fast, whole)
        vectors = part.unpack(spot.mean((1, 2))), whole.unpack(fast.mean((1, 2)))
        return stream.replace(torch.cat(vectors, -1))


class _Block(nn.Module):
    """A bottleneck block. Its `variant`, 0 to 2, is the paper's P3D-A, P3D-B or P3D-C."""

    def __init__(self, inputs: int, width: int, stride: int, variant: int) -> None:
        super().__init__()
        self.variant, outputs = variant, _EXPANSION * width
        self.reduce = ConvNorm3D(inputs, width, (1, 1, 1), stride)
        self.spatial = ConvNorm3D(width, width, (1, 3, 3))
        self.temporal = ConvNorm3D(width, width, (3, 1, 1))
        self.expand = ConvNorm3D(width, outputs, (1, 1, 1))
        same = inputs == outputs and stride == 1
        self.shortcut = None if same else ConvNorm3D(inputs, outputs, (1, 1, 1), stride)

    def forward(self, x: Tensor, timeline: Timeline) -> Tensor:
        reduced = self.reduce(x, timeline).relu()
        spatial = self.spatial(reduced, timeline).relu()
        temporal = self.temporal(reduced if self.variant == 1 else spatial, timeline).relu()
        change = self.expand(temporal + spatial if self.variant else temporal, timeline)
        return (change + (self.shortcut(x, timeline) if self.shortcut else x)).relu()


class _Stage(nn.ModuleList):
    def forward(self, x: Tensor, timeline: Timeline) -> Tensor:
        for block in self:
            x = block(x, timeline)
        return x


def _make_stages(widths: tuple[int, ...], blocks: tuple[int, ...]) -> nn.ModuleList:
    """All stages but the first halve the size. The blocks cycle through the three variants."""
    check_stages(widths, blocks)
    stages, inputs, numbers = nn.ModuleList(), widths[0], count()
    for width, size in zip(widths, blocks, strict=True):
        stage = _Stage()
        for _ in range(size):
            stage.append(_Block(inputs, width, 2 if stages and not stage else 1, next(numbers) % 3))
            inputs = _EXPANSION * width
        stages.append(stage)
    return stages
