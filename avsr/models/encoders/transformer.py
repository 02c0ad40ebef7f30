"""The pre-norm transformer encoder.

Layers take the frames of B clips without padding, as (N, dim). `Packing` pads them to (B, T, dim).
"""

from collections.abc import Iterator
from typing import Literal

from pydantic import PositiveInt
from torch import Tensor, nn
from torch.nn import functional as F

from avsr.data.batch import Stream
from avsr.models.encoders.blocks import FeedForward, SelfAttention, layer_norm, sinusoids
from avsr.models.encoders.product_keys import ProductKeyMemory
from avsr.models.packing import Packing
from avsr.models.parts import Encoder, Rate
from avsr.models.speed import block

_POSITION_GROUPS = 16


class Transformer(Encoder):
    """Transformer encoder: (B, T, input_dim) to (B, T, dim).

    From Vaswani et al., "Attention Is All You Need" (2017), with each layer norm before its module.

    Args:
        heads: The number of attention heads.
        feedforward: The hidden width of the feed-forward modules.
        position_kernel: The size of the convolution that encodes positions, as in wav2vec 2.0 and
            AV-HuBERT. With None, the positions are sinusoids.
        memory_keys: Adds a product-key memory of this number squared values before the last layer.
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
        activation: Literal["relu", "gelu"] = "relu",
        position_kernel: PositiveInt | None = None,
        memory_keys: PositiveInt | None = None,
    ) -> None:
        super().__init__()
        self.dim, self.depth = dim, layers
        self.project, self.dropout = nn.Linear(input_dim, dim), nn.Dropout(dropout)
        self.layers = nn.ModuleList(
            _Layer(dim, heads, feedforward, dropout, activation == "gelu") for _ in range(layers)
        )
        self.norm = layer_norm(dim)
        self.memory = ProductKeyMemory(dim, memory_keys) if memory_keys else None
        self.positions = None
        if kernel := position_kernel:
            if dim % _POSITION_GROUPS:
                raise ValueError(
                    f"with a position_kernel, dim must be a multiple of {_POSITION_GROUPS}"
                )
            self.positions = nn.Conv1d(dim, dim, kernel, 1, kernel // 2, groups=_POSITION_GROUPS)

    def outputs(self, stream: Stream) -> Iterator[Stream]:
        packing = Packing(stream.mask)
        x = self.project(packing.pack(stream.zeroed()))
        if self.positions:
            positions = self.positions(packing.unpack(x).mT).mT[:, : stream.x.shape[1]]
            x = self.dropout(x + F.gelu(packing.pack(positions)))
        else:
            x = self.dropout(x + sinusoids(packing.times, self.dim))
        for number, layer in enumerate(self.layers, 1):
            if self.memory and number == self.depth:
                x = x + self.memory(x)
            x = layer(x, packing)
            yield stream.replace(packing.unpack(self.norm(x)))


class _Layer(nn.Module):
    def __init__(self, dim: int, heads: int, hidden: int, dropout: float, gelu: bool) -> None:
        super().__init__()
        self.attention = SelfAttention(dim, heads)
        self.feed_forward = FeedForward(dim, hidden, dropout, gelu)
        self.dropout = nn.Dropout(dropout)

    @block  # a unit of activation checkpointing
    def forward(self, x: Tensor, packing: Packing) -> Tensor:
        x = x + self.dropout(self.attention(x, packing))
        return x + self.dropout(self.feed_forward(x))
