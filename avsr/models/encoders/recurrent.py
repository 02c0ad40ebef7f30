"""Bidirectional LSTM and GRU encoders, over padded batches of B clips and T frames."""

from collections.abc import Iterator

import torch
from pydantic import NonNegativeInt, PositiveInt
from torch import Tensor, nn
from torch.nn import functional as F

from avsr.data.batch import Stream
from avsr.models.device import full_precision
from avsr.models.dropout import Dropout
from avsr.models.parts import Encoder, Rate


class _Highway(nn.Module):
    """A highway layer (Srivastava et al., 2015): a gated mix of a ReLU layer and its input."""

    def __init__(self, dim: int) -> None:
        super().__init__()
        self.transform, self.gate = nn.Linear(dim, dim), nn.Linear(dim, dim)
        nn.init.constant_(self.gate.bias, -2)  # at first, most of the input passes

    def forward(self, x: Tensor) -> Tensor:
        return x + self.gate(x).sigmoid() * (self.transform(x).relu() - x)


class _Attention(nn.Module):
    """Single-head dot-product self-attention, with a residual connection."""

    def __init__(self, dim: int, width: int) -> None:
        super().__init__()
        self.qkv, self.merge = nn.Linear(dim, 3 * width), nn.Linear(width, dim)

    def forward(self, stream: Stream) -> Tensor:
        queries, keys, values = self.qkv(stream.x)[:, None].chunk(3, -1)
        attended = F.scaled_dot_product_attention(queries, keys, values, stream.mask[:, None, None])
        return stream.x + self.merge(attended.squeeze(1))


class _Bidirectional(Encoder):
    """The base of `BiLSTM` and `BiGRU`.

    Each direction is a separate module, and the backward one receives each clip reversed. That
    keeps padding out of the result without packed sequences, which have no fused CPU kernel.

    Args:
        hidden: The width of each direction.
        drop_input: Also apply dropout to the input.
        highway: The number of highway layers before the recurrent ones.
        attention: The width of self-attention after the last layer, or None to leave it out.
    """

    cell: type[nn.GRU] | type[nn.LSTM]

    def __init__(
        self,
        input_dim: int,
        *,
        hidden: PositiveInt = 128,
        layers: PositiveInt = 2,
        dropout: Rate = 0.15,
        drop_input: bool = True,
        highway: NonNegativeInt = 0,
        attention: PositiveInt | None = None,
    ) -> None:
        super().__init__()
        self.dim, self.depth, self.drop_input = 2 * hidden, layers, drop_input
        sizes = [input_dim] + [self.dim] * (layers - 1)
        self.highway = nn.Sequential(*(_Highway(input_dim) for _ in range(highway)))
        self.forwards = nn.ModuleList(self.cell(size, hidden, batch_first=True) for size in sizes)
        self.backwards = nn.ModuleList(self.cell(size, hidden, batch_first=True) for size in sizes)
        self.attention = _Attention(self.dim, attention) if attention else None
        self.dropout = Dropout(dropout)

    def outputs(self, stream: Stream) -> Iterator[Stream]:
        """Yield each layer's output. Frames of the input that are missing are set to zero."""
        batch, frames, _ = stream.x.shape
        time = torch.arange(frames, device=stream.x.device)
        mirrored = torch.where(stream.mask, stream.lengths[:, None] - 1 - time, time)
        rows = (mirrored + frames * torch.arange(batch, device=time.device)[:, None]).flatten()

        def reverse(x: Tensor) -> Tensor:
            return x.flatten(0, 1).index_select(0, rows).view_as(x)

        # Rounding would build up along a recurrence in bfloat16, so it runs in float32. The
        # exception is training an LSTM on a CPU, where bfloat16 saves a fifth of a step.
        x = self.highway(stream.zeroed())
        is_fused = self.training and x.is_cpu and self.cell is nn.LSTM
        in_bfloat16 = is_fused and torch.is_autocast_enabled("cpu")
        x = x.bfloat16() if in_bfloat16 else full_precision(x)
        x = self.dropout(x) if self.drop_input else x
        directions = zip(self.forwards, self.backwards, strict=True)
        for layer, (forward_rnn, backward_rnn) in enumerate(directions, 1):
            with torch.autocast(x.device.type, torch.bfloat16, in_bfloat16):
                ahead, back = forward_rnn(x)[0], backward_rnn(reverse(x))[0]
                x = self.dropout(torch.cat([ahead, reverse(back)], -1))
            if self.attention and layer == self.depth:
                x = self.attention(stream.replace(x))
            yield stream.replace(x)


class BiLSTM(_Bidirectional):
    """Bidirectional LSTM encoder: (B, T, input_dim) to (B, T, 2 * hidden)."""

    cell = nn.LSTM


class BiGRU(_Bidirectional):
    """Bidirectional GRU encoder: (B, T, input_dim) to (B, T, 2 * hidden)."""

    cell = nn.GRU
