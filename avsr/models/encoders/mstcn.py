"""The multi-scale temporal convolutional network (Martinez et al., 2020)."""

from collections.abc import Iterator

from pydantic import PositiveInt
from torch import nn

from avsr.data.batch import Stream
from avsr.models.encoders.temporal import PackedFrames, TemporalBlock
from avsr.models.frontends.resnet import Activation
from avsr.models.parts import Encoder, Rate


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
