"""ALSOS: alternating spatiotemporal and spatial convolutions (Tsourounis et al., 2021).

The input is B clips of T mouth crops. Between layers, only the N frames that show a face (the
"present" frames) are kept, as (N, channels, H, W). For a 3D convolution they are gathered into a
`Timeline`: one long sequence in which frames of zeros separate the clips.
"""

from typing import Literal, NamedTuple

import torch
from pydantic import PositiveInt
from torch import Tensor, nn
from torch.nn import functional as F

from avsr.data.batch import Stream
from avsr.models.frontends.resnet import Activation, ConvNorm, make_activation, make_stages
from avsr.models.frontends.resnet_weights import load_imagenet_weights
from avsr.models.frontends.timeline import Timeline, convolve
from avsr.models.packing import Packing, chunks
from avsr.models.parts import Frontend

Kernel = tuple[PositiveInt, PositiveInt, PositiveInt]  # frames, height, width


class ALSOS(Frontend):
    """ALSOS video frontend: (B, T, C, H, W) to (B, T, dim). Other options are as in `ResNet3D`.

    Args:
        topology: "only" is a stack of ALSOS modules. "before" adds a ResNet after the stack.
            "alternating" also puts a module between the ResNet's stages.
        channels: The width of each module in the stack.
        pools: The max-pooling factor of each module in the stack.
        stride: The stride of the very first convolution.
        kernel: The frames, height and width of each module's first 3D convolution.
        last_kernel: The same for its second 3D convolution.
    """

    chunk_frames = 128  # frames computed at once in evaluation, but at least one whole clip

    def __init__(
        self,
        shape: tuple[int, int, int],
        *,
        topology: Literal["only", "before", "alternating"] = "alternating",
        channels: tuple[PositiveInt, ...] = (8, 16, 32, 64),
        pools: tuple[PositiveInt, ...] = (2, 2, 1, 1),
        stride: PositiveInt = 1,
        kernel: Kernel = (5, 3, 3),
        last_kernel: Kernel = (5, 1, 1),
        widths: tuple[PositiveInt, ...] = (64, 128, 256, 512),
        blocks: tuple[PositiveInt, ...] = (2, 2, 2, 2),
        activation: Activation = "relu",
        pretrained: str | None = None,
    ) -> None:
        super().__init__()
        if not channels or len(channels) != len(pools):
            raise ValueError("channels and pools must be equally long, and not empty")
        if not all(size % 2 for size in kernel + last_kernel):
            raise ValueError("the sizes in kernel and last_kernel must be odd")
        self.stages, self.dim, self.pretrained = nn.Sequential(), channels[-1], pretrained
        if topology != "only":
            self.stages, self.dim = make_stages(widths, blocks, (3, 3), activation), widths[-1]
            if channels[-1] != widths[0]:
                raise ValueError(f"the ResNet reads {widths[0]} channels; end channels with that")
        elif pretrained:
            raise ValueError("topology 'only' has no ResNet to start; set pretrained to null")
        kernels = kernel, last_kernel
        self.stack, self.between = nn.ModuleList(), nn.ModuleList()
        for inputs, width, pool in zip((shape[0], *channels), channels, pools, strict=False):
            step = 1 if self.stack else stride
            self.stack.append(_Module(inputs, width, kernels, activation, step, pool))
        if topology == "alternating":
            self.between.extend(_Module(width, width, kernels, activation) for width in widths[:-1])
        self.gap = max(kernel[0], last_kernel[0]) // 2
        self.context_frames = (len(self.stack) + len(self.between)) * (
            kernel[0] // 2 + last_kernel[0] // 2
        )

    def load_pretrained(self) -> None:
        """Start the ResNet's stages from ImageNet weights, if the config names any."""
        if self.pretrained:
            load_imagenet_weights(self.stages, self.pretrained)

    def forward(self, stream: Stream) -> Stream:
        clips = None
        if self.chunk_frames and not self.training:
            clips = self.chunk_frames // stream.x.shape[1]
        groups = zip(*(chunks(x, clips) for x in stream), strict=True)
        return stream.replace(torch.cat([self._vectors(Stream(*group)) for group in groups]))

    def _vectors(self, stream: Stream) -> Tensor:
        seen, timeline = Packing(stream.present), Timeline(stream, self.gap)
        x, indices = seen.pack(stream.x), _FrameIndices.of(seen, timeline)
        for module in self.stack:
            x = module(x, indices)
        for number, stage in enumerate(self.stages):
            x = stage(x)
            if number < len(self.between):
                x = self.between[number](x, indices)
        return seen.unpack(x.mean((2, 3)))


class _FrameIndices(NamedTuple):
    """Maps between the present frames, for batch norm, and the `Timeline`, for 3D convolution."""

    timeline: Timeline
    to_present_frame: Tensor  # for each frame of the timeline, its index among the present frames
    to_timeline: Tensor  # for each present frame, its index in the timeline

    @classmethod
    def of(cls, seen: Packing, timeline: Timeline) -> "_FrameIndices":
        to_present_frame = seen.indices[timeline.clips, timeline.times]
        return cls(timeline, to_present_frame, timeline.packing.indices[seen.clips, seen.times])


class _Module(nn.Module):
    """3D, 2D and 3D convolution, each with batch normalisation and an activation."""

    def __init__(
        self,
        inputs: int,
        width: int,
        kernels: tuple[Kernel, Kernel],
        activation: Activation,
        stride: int = 1,
        pool: int = 1,
    ) -> None:
        super().__init__()
        self.first = _Spatiotemporal(inputs, width, kernels[0], stride)
        self.first_activation = make_activation(activation, width)
        self.spatial = ConvNorm(width, width, (3, 3), (1, 1))
        self.spatial_activation = make_activation(activation, width)
        self.last = _Spatiotemporal(width, width, kernels[1], 1)
        # Pooling comes before the activation, which then has fewer values to compute.
        self.pool = nn.MaxPool2d(pool, ceil_mode=True) if pool > 1 else nn.Identity()
        self.last_activation = make_activation(activation, width)
        for weight in (self.first.weight, self.spatial.conv.weight, self.last.weight):
            nn.init.kaiming_uniform_(weight, nonlinearity="relu")

    def forward(self, x: Tensor, indices: _FrameIndices) -> Tensor:
        x = self.first_activation(self.first(x, indices))
        x = self.spatial_activation(self.spatial(x))
        return self.last_activation(self.pool(self.last(x, indices)))


class _Spatiotemporal(nn.Module):
    """A 3D convolution, then batch normalisation."""

    def __init__(self, inputs: int, outputs: int, kernel: Kernel, stride: int) -> None:
        super().__init__()
        self.weight, self.stride = nn.Parameter(torch.empty(outputs, inputs, *kernel)), stride
        self.norm = nn.BatchNorm2d(outputs)

    def forward(self, x: Tensor, indices: _FrameIndices) -> Tensor:
        x = F.pad(x.movedim(1, -1), (0, 0, 0, 0, 0, 0, 0, 1))  # append a zero frame for the gaps
        x = x.index_select(
            0, indices.to_present_frame.where(indices.timeline.present, x.shape[0] - 1)
        )
        return self.norm(self._convolved(x).index_select(0, indices.to_timeline).movedim(-1, 1))

    def _convolved(self, x: Tensor) -> Tensor:
        """From and to (length, H, W, channels)."""
        span, height, width = self.weight.shape[2:]
        if height == width == self.stride == 1:
            # As a 2D convolution over an image with one row per frame, it is up to 7 times faster.
            picture = x.flatten(1, 2)[None].movedim(-1, 1)
            y = F.conv2d(picture, self.weight[..., 0], None, 1, (span // 2, 0))
            return y.movedim(1, -1).reshape(*x.shape[:3], -1)
        return convolve(x, self.weight, None, self.stride)
