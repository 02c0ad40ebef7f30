"""The pre-norm transformer encoder.

Layers take the frames of B clips without padding, as (N, dim). `Packing` pads them to (B, T, dim).
"""

from collections.abc import Iterator

from pydantic import PositiveInt
from torch import Tensor, nn

from avsr.data.batch import Stream
from avsr.models.encoders.blocks import FeedForward, SelfAttention, layer_norm, sinusoids
from avsr.models.packing import Packing
from avsr.models.parts import Encoder, Rate
from avsr.models.speed import block


class Transformer(Encoder):
    """Transformer encoder with sinusoidal positions: (B, T, input_dim) to (B, T, dim).

    From Vaswani et al., "Attention Is All You Need" (2017), with each layer norm before its module.

    Args:
        heads: The number of attention heads.
        feedforward: The hidden width of the feed-forward modules.
    """

    def __init__(
        self,
        input_dim: int,
        *,
        dim: PositiveInt = 512,
        heads: PositiveInt = 8,
        layers: PositiveInt = 6,
        feedforward: PositiveInt = 2048,
        dropout: Rate = 0.1,
    ) -> None:
        super().__init__()
        self.dim, self.depth = dim, layers
        self.project, self.dropout = nn.Linear(input_dim, dim), nn.Dropout(dropout)
        self.layers = nn.ModuleList(_Layer(dim, heads, feedforward, dropout) for _ in range(layers))
        self.norm = layer_norm(dim)

    def outputs(self, stream: Stream) -> Iterator[Stream]:
        packing = Packing(stream.mask)
        positions = sinusoids(packing.times, self.dim)
        x = self.dropout(self.project(packing.pack(stream.zeroed())) + positions)
        for layer in self.layers:
            x = layer(x, packing)
            yield stream.replace(packing.unpack(self.norm(x)))


class _Layer(nn.Module):
    def __init__(self, dim: int, heads: int, hidden: int, dropout: float) -> None:
        super().__init__()
        self.attention = SelfAttention(dim, heads)
        self.feed_forward = FeedForward(dim, hidden, dropout)
        self.dropout = nn.Dropout(dropout)

    @block  # a unit of activation checkpointing
    def forward(self, x: Tensor, packing: Packing) -> Tensor:
        x = x + self.dropout(self.attention(x, packing))
        return x + self.dropout(self.feed_forward(x))
