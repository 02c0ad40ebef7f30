"""Multi-scale (MS-TCN) and densely connected (DC-TCN) temporal convolutional networks.

Layers take the frames of B clips without padding, as (N, dim). `Packing` pads them to (B, T, dim).
"""

from collections.abc import Iterator, Sequence

import torch
from pydantic import PositiveInt
from torch import Tensor, nn
from torch.nn import functional as F

from avsr.data.batch import Stream
from avsr.models.frontends.resnet import Activation, make_activation
from avsr.models.packing import Packing
from avsr.models.parts import Encoder, Rate
from avsr.models.speed import block


class PackedFrames(Packing):
    """A `Packing` that can also gather each frame's neighbours and each clip's mean."""

    def __init__(self, stream: Stream) -> None:
        super().__init__(stream.mask)
        self.lengths = stream.lengths

    def windows(self, x: Tensor, kernel: int, dilation: int) -> Tensor:
        """(N, kernel, dim): the window around each frame, with zeros beyond its clip's ends."""
        offsets = (torch.arange(kernel, device=x.device) - kernel // 2) * dilation
        times = self.times[:, None] + offsets
        inside = (times >= 0) & (times < self.lengths[self.clips, None])
        rows = (torch.arange(x.shape[0], device=x.device)[:, None] + offsets).where(
            inside, x.shape[0]
        )
        return F.pad(x, (0, 0, 0, 1)).index_select(0, rows.flatten()).unflatten(0, rows.shape)

    def means(self, x: Tensor) -> Tensor:
        """(B, dim): the mean of each clip's frames."""
        return self.unpack(x).sum(1) / self.lengths[:, None].clamp(min=1)


class _Dense(nn.Module):
    """An ordinary convolution over time, as a linear layer on (N, kernel, inputs) windows."""

    def __init__(self, inputs: int, outputs: int, kernel: int) -> None:
        super().__init__()
        self.conv = nn.Linear(kernel * inputs, outputs)

    def forward(self, windows: Tensor) -> Tensor:
        return self.conv(windows.flatten(1))


class _Separable(nn.Module):
    """A depthwise convolution over time, followed by a pointwise one."""

    def __init__(self, inputs: int, outputs: int, kernel: int, activation: Activation) -> None:
        super().__init__()
        self.taps = nn.Parameter(torch.empty(kernel, inputs))
        nn.init.uniform_(self.taps, -(kernel**-0.5), kernel**-0.5)
        self.norm, self.activation = nn.BatchNorm1d(inputs), make_activation(activation, inputs)
        self.conv = nn.Linear(inputs, outputs, bias=False)

    def forward(self, windows: Tensor) -> Tensor:
        return self.conv(self.activation(self.norm((windows * self.taps).sum(1))))


class _SqueezeExcitation(nn.Module):
    """Squeeze-and-excitation: a weight for each channel, from a clip's mean."""

    def __init__(self, channels: int, reduction: int) -> None:
        super().__init__()
        self.squeeze = nn.Linear(channels, max(1, channels // reduction), bias=False)
        self.excite = nn.Linear(self.squeeze.out_features, channels, bias=False)

    def forward(self, means: Tensor) -> Tensor:
        return self.excite(F.silu(self.squeeze(means))).sigmoid()


class _Branches(nn.Module):
    """Parallel temporal convolutions, one per kernel size, whose outputs are concatenated."""

    def __init__(
        self,
        inputs: int,
        outputs: int,
        kernels: Sequence[int],
        dilation: int,
        activation: Activation,
        depthwise: bool,
        squeeze: int | None = None,
    ) -> None:
        super().__init__()
        if not kernels or not all(kernel % 2 for kernel in kernels):
            raise ValueError("kernels must be one or more odd sizes, such as [3, 5, 7]")
        share, rest = divmod(outputs, len(kernels))
        if rest:
            raise ValueError(f"{len(kernels)} kernels cannot share {outputs} channels equally")
        self.kernels, self.dilation = kernels, dilation
        self.gates = nn.ModuleList(_SqueezeExcitation(inputs, squeeze) for _ in kernels if squeeze)
        self.branches = nn.ModuleList(
            _Separable(inputs, share, size, activation)
            if depthwise
            else _Dense(inputs, share, size)
            for size in kernels
        )
        self.norm, self.activation = nn.BatchNorm1d(outputs), make_activation(activation, outputs)

    def forward(self, x: Tensor, frames: PackedFrames) -> Tensor:
        if self.gates:
            means = frames.means(x)
            gated = (x * gate(means).index_select(0, frames.clips) for gate in self.gates)
            windows = [
                frames.windows(each, size, self.dilation)
                for each, size in zip(gated, self.kernels, strict=True)
            ]
        else:
            widest = max(self.kernels)
            shared = frames.windows(x, widest, self.dilation)
            windows = [shared.narrow(1, (widest - size) // 2, size) for size in self.kernels]
        x = torch.cat([run(each) for run, each in zip(self.branches, windows, strict=True)], 1)
        return self.activation(self.norm(x))


class TemporalBlock(nn.Module):
    """A residual block of two multi-branch convolutions: (N, inputs) to (N, outputs).

    `inner` is the activation inside the branches, and `outer` the one after the residual sum.
    """

    def __init__(
        self,
        inputs: int,
        outputs: int,
        kernels: Sequence[int],
        dilation: int,
        *,
        inner: Activation,
        outer: Activation,
        dropout: float,
        project: bool = False,
        depthwise: bool = False,
        squeeze: int | None = None,
    ) -> None:
        super().__init__()
        self.first = _Branches(inputs, outputs, kernels, dilation, inner, depthwise, squeeze)
        self.second = _Branches(outputs, outputs, kernels, dilation, inner, depthwise)
        same = inputs == outputs and not project
        self.shortcut = nn.Identity() if same else nn.Linear(inputs, outputs)
        self.activation, self.dropout = make_activation(outer, outputs), nn.Dropout(dropout)

    @block  # a unit of activation checkpointing
    def forward(self, x: Tensor, frames: PackedFrames) -> Tensor:
        change = self.dropout(self.second(self.dropout(self.first(x, frames)), frames))
        return self.activation(change + self.shortcut(x))


class MSTCN(Encoder):
    """MS-TCN encoder: (B, T, input_dim) to (B, T, dim). The dilation doubles with each layer.

    From Martinez et al., "Lipreading using Temporal Convolutional Networks" (2020).

    Args:
        kernels: The kernel sizes of the parallel branches, which share `dim` equally. A single
            kernel gives a plain TCN.
        depthwise: Use depthwise-separable convolutions (Ma et al., 2021).
        branch_activation: Replaces `activation` inside the branches.
    """

    def __init__(
        self,
        input_dim: int,
        *,
        dim: PositiveInt = 768,
        layers: PositiveInt = 4,
        kernels: tuple[PositiveInt, ...] = (3, 5, 7),
        depthwise: bool = False,
        activation: Activation = "silu",
        branch_activation: Activation | None = None,
        dropout: Rate = 0.2,
    ) -> None:
        super().__init__()
        self.dim, self.depth = dim, layers
        self.layers = nn.ModuleList(
            TemporalBlock(
                dim if number else input_dim,
                dim,
                kernels,
                2**number,
                inner=branch_activation or activation,
                outer=activation,
                dropout=dropout,
                project=len(kernels) > 1,  # as published, even between equal widths
                depthwise=depthwise,
            )
            for number in range(layers)
        )

    def outputs(self, stream: Stream) -> Iterator[Stream]:
        frames = PackedFrames(stream)
        x = frames.pack(stream.zeroed())
        for layer in self.layers:
            x = layer(x, frames)
            yield stream.replace(frames.unpack(x))


class DCTCN(Encoder):
    """DC-TCN encoder: (B, T, input_dim) to (B, T, transition + layers * growth).

    From Ma et al., "Lip-reading with Densely Connected Temporal Convolutional Networks" (2021). Its
    intermediate outputs, which a config names "encoder.1" and so on, are those of the dense blocks.

    Args:
        layers: The number of layers in each dense block.
        growth: The number of channels that each layer adds.
        transition: The width to which each block first reduces its input.
        dilations: The dilation of each layer in a block. The list repeats if it is too short.
        squeeze: The reduction ratio of squeeze-and-excitation, or None to leave it out.
    """

    def __init__(
        self,
        input_dim: int,
        *,
        blocks: PositiveInt = 4,
        layers: PositiveInt = 3,
        growth: PositiveInt = 384,
        transition: PositiveInt = 512,
        kernels: tuple[PositiveInt, ...] = (3, 5, 7),
        dilations: tuple[PositiveInt, ...] = (1, 2, 5),
        squeeze: PositiveInt | None = 16,
        activation: Activation = "silu",
        dropout: Rate = 0.2,
    ) -> None:
        super().__init__()
        if not dilations:
            raise ValueError("dilations must not be empty")
        self.dim, self.depth = transition + layers * growth, blocks
        self.blocks = nn.ModuleList()
        for _ in range(blocks):
            dense = nn.ModuleList(
                TemporalBlock(
                    transition + number * growth,
                    growth,
                    kernels,
                    dilations[number % len(dilations)],
                    inner=activation,
                    outer=activation,
                    dropout=dropout,
                    squeeze=squeeze,
                )
                for number in range(layers)
            )
            # As published, the first transition has PReLU whatever the others have.
            inputs, kind = (self.dim, activation) if self.blocks else (input_dim, "prelu")
            self.blocks.append(_DenseBlock(inputs, transition, kind, dense))
        self.norm = nn.BatchNorm1d(self.dim)

    def outputs(self, stream: Stream) -> Iterator[Stream]:
        frames = PackedFrames(stream)
        x = frames.pack(stream.zeroed())
        for number, dense_block in enumerate(self.blocks, 1):
            x = dense_block(x, frames)
            yield stream.replace(frames.unpack(self.norm(x) if number == self.depth else x))


class _DenseBlock(nn.Module):
    def __init__(
        self, inputs: int, width: int, activation: Activation, layers: nn.ModuleList
    ) -> None:
        super().__init__()
        self.transition = nn.Linear(inputs, width, bias=False)
        self.norm, self.activation = nn.BatchNorm1d(width), make_activation(activation, width)
        self.layers = layers

    def forward(self, x: Tensor, frames: PackedFrames) -> Tensor:
        x = self.activation(self.norm(self.transition(x)))
        for layer in self.layers:
            x = torch.cat([x, layer(x, frames)], 1)
        return x
