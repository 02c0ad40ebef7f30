"""The densely connected temporal convolutional network (Ma et al., 2021)."""

from collections.abc import Iterator

import torch
from pydantic import PositiveInt
from torch import Tensor, nn

from avsr.data.batch import Stream
from avsr.models.encoders.temporal import PackedFrames, TemporalBlock
from avsr.models.frontends.resnet import Activation, make_activation
from avsr.models.parts import Encoder, Rate


class DCTCN(Encoder):
    """DC-TCN encoder: (B, T, input_dim) to (B, T, transition + layers * growth).

    From Ma et al., "Lip-reading with Densely Connected Temporal Convolutional Networks" (2021). For
    a head, "encoder.N" is the output of dense block N.

    Args:
        layers: The number of layers in each dense block.
        growth: The number of channels that each layer adds.
        transition: The width to which each block first reduces its input.
        dilations: Those of a block's layers, used in turn.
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
        for number, block in enumerate(self.blocks, 1):
            x = block(x, frames)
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
