"""Bidirectional recurrent encoders."""

from collections.abc import Iterator

import torch
from pydantic import PositiveInt
from torch import Tensor, nn

from avsr.data.batch import Stream
from avsr.models.parts import Encoder, Rate


class _Bidirectional(Encoder):
    """Each direction is its own module, and the backward one reads each clip reversed in place.

    That keeps padding out of the result without packed sequences, which have no fused CPU kernel.
    """

    cell: type[nn.GRU] | type[nn.LSTM]

    def __init__(
        self,
        input_dim: int,
        *,
        hidden: PositiveInt = 128,
        layers: PositiveInt = 2,
        dropout: Rate = 0.15,
    ) -> None:
        super().__init__()
        self.dim, self.depth = 2 * hidden, layers
        sizes = [input_dim] + [self.dim] * (layers - 1)
        self.forwards = nn.ModuleList(self.cell(size, hidden, batch_first=True) for size in sizes)
        self.backwards = nn.ModuleList(self.cell(size, hidden, batch_first=True) for size in sizes)
        self.dropout = nn.Dropout(dropout)

    def outputs(self, stream: Stream) -> Iterator[Stream]:
        batch, frames, _ = stream.x.shape
        time = torch.arange(frames, device=stream.x.device)
        mirrored = torch.where(stream.mask, stream.lengths[:, None] - 1 - time, time)
        rows = (mirrored + frames * torch.arange(batch, device=time.device)[:, None]).flatten()

        def reverse(x: Tensor) -> Tensor:
            return x.flatten(0, 1).index_select(0, rows).view_as(x)

        x = self.dropout(stream.zeroed().float())
        for ahead, back in zip(self.forwards, self.backwards, strict=True):
            # In float32: rounding would build up along the recurrence.
            with torch.autocast(x.device.type, enabled=False):
                x = self.dropout(torch.cat([ahead(x)[0], reverse(back(reverse(x))[0])], -1))
            yield stream.holding(x)


class BiLSTM(_Bidirectional):
    cell = nn.LSTM


class BiGRU(_Bidirectional):
    cell = nn.GRU
