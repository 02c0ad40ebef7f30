"""The conformer (Gulati et al., 2020), in the form that ESPnet and Auto-AVSR use.

Layers take the frames of B clips without padding, as (N, dim). `Packing` pads them to (B, T, dim).
"""

from collections.abc import Iterator

import torch
from pydantic import PositiveInt
from torch import Tensor, nn
from torch.nn import functional as F

from avsr.data.batch import Stream
from avsr.models.device import full_precision
from avsr.models.encoders.blocks import FeedForward, MultiHeadProjections, layer_norm, sinusoids
from avsr.models.packing import Packing
from avsr.models.parts import Encoder, Rate
from avsr.models.speed import block


class Conformer(Encoder):
    """Conformer encoder: (B, T, input_dim) to (B, T, dim).

    From Gulati et al., "Conformer: Convolution-augmented Transformer for Speech Recognition"
    (2020).

    Args:
        heads: The number of attention heads.
        feedforward: The hidden width of the feed-forward modules.
        kernel: The size of the depthwise convolution, in frames.
    """

    def __init__(
        self,
        input_dim: int,
        *,
        dim: PositiveInt = 256,
        heads: PositiveInt = 4,
        layers: PositiveInt = 12,
        feedforward: PositiveInt = 2048,
        kernel: PositiveInt = 31,
        dropout: Rate = 0.1,
    ) -> None:
        super().__init__()
        if kernel % 2 == 0:
            raise ValueError("the kernel's size must be odd")
        self.dim, self.depth = dim, layers
        self.project, self.dropout = nn.Linear(input_dim, dim), nn.Dropout(dropout)
        self.layers = nn.ModuleList(
            _Layer(dim, heads, feedforward, kernel, dropout) for _ in range(layers)
        )
        self.norm = layer_norm(dim)

    def outputs(self, stream: Stream) -> Iterator[Stream]:
        packing, frames = Packing(stream.mask), stream.x.shape[1]
        # The residual path stays in float32 under autocast.
        x = full_precision(self.dropout(self.project(packing.pack(stream.zeroed()))))
        offsets = torch.arange(frames - 1, -frames - 1, -1, device=x.device)
        distances = sinusoids(offsets, self.dim).to(x.dtype)
        for number, layer in enumerate(self.layers, 1):
            x = layer(x, packing, distances)
            yield stream.replace(packing.unpack(self.norm(x) if number == self.depth else x))


class _Layer(nn.Module):
    """One conformer block. `before` and `after` are its two half-step feed-forward modules."""

    def __init__(self, dim: int, heads: int, hidden: int, kernel: int, dropout: float) -> None:
        super().__init__()
        self.before = FeedForward(dim, hidden, dropout)
        self.attention = _RelativeAttention(dim, heads)
        self.convolution = _Convolution(dim, kernel)
        self.after = FeedForward(dim, hidden, dropout)
        self.norm, self.dropout = layer_norm(dim), nn.Dropout(dropout)

    @block  # a unit of activation checkpointing
    def forward(self, x: Tensor, packing: Packing, distances: Tensor) -> Tensor:
        x = x.add(self.dropout(self.before(x)), alpha=0.5)
        x = x + self.dropout(self.attention(x, packing, distances))
        x = x + self.dropout(self.convolution(x, packing))
        return self.norm(x.add(self.dropout(self.after(x)), alpha=0.5))


class _RelativeAttention(MultiHeadProjections):
    """Self-attention with the relative positions of Transformer-XL (Dai et al., 2019)."""

    def __init__(self, dim: int, heads: int) -> None:
        super().__init__(dim, heads)
        self.position = nn.Linear(dim, dim, bias=False)
        self.content_bias = nn.Parameter(torch.zeros(dim))
        self.position_bias = nn.Parameter(torch.zeros(dim))

    def forward(self, x: Tensor, packing: Packing, distances: Tensor) -> Tensor:
        """`distances` is (2 T, dim): the encodings of offsets from T - 1 frames back to T ahead."""
        queries, keys, values = self.split(x, packing)
        _, heads, frames, size = queries.shape
        positions = self.position(distances).view(-1, heads, size).permute(1, 2, 0) * size**-0.5
        scores = (queries + self.position_bias.view(heads, 1, size)) @ positions
        # The relative shift: reshaping to rows that are one shorter puts key j in column j.
        scores = scores.flatten(2).narrow(2, frames - 1, frames * (2 * frames - 1))
        scores = scores.unflatten(2, (frames, -1))[..., :frames]
        scores = scores.masked_fill(~packing.mask[:, None, None], -torch.inf)
        queries = queries + self.content_bias.view(heads, 1, size)
        return self.join(F.scaled_dot_product_attention(queries, keys, values, scores), packing)


class _Convolution(nn.Module):
    """The convolution module: pointwise with GLU, depthwise, batch norm, SiLU and pointwise."""

    def __init__(self, dim: int, kernel: int) -> None:
        super().__init__()
        self.norm = layer_norm(dim)
        self.expand, self.contract = nn.Linear(dim, 2 * dim), nn.Linear(dim, dim)
        # A 2D convolution, because Conv1d does not support the channels-last memory format.
        self.depthwise = nn.Conv2d(dim, dim, (1, kernel), padding=(0, kernel // 2), groups=dim)
        self.batch_norm = nn.BatchNorm1d(dim)

    def forward(self, x: Tensor, packing: Packing) -> Tensor:
        x = packing.unpack(F.glu(self.expand(self.norm(x))))
        x = self.depthwise(x[:, None].permute(0, 3, 1, 2))[:, :, 0].mT
        return self.contract(F.silu(self.batch_norm(packing.pack(x))))
