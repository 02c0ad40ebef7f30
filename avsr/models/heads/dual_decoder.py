"""The decoder of TM-seq2seq (Afouras et al., 2018), which attends to each stream separately."""

from typing import cast

import torch
from pydantic import PositiveInt
from torch import Tensor, nn

from avsr.data.batch import Stream
from avsr.models.encoders.blocks import layer_norm
from avsr.models.fusion.attention import attend
from avsr.models.fusion.side_by_side import count_streams, split_streams
from avsr.models.heads.transformer_decoder import (
    DecoderLayer,
    Memory,
    TransformerDecoder,
    mean_attention,
)
from avsr.models.parts import Rate


class _AttentionToEachStream(nn.Module):
    """Cross-attention to each stream. The contexts are concatenated; a missing input's is zero."""

    def __init__(self, streams: int, width: int, dim: int, heads: int, dropout: float) -> None:
        super().__init__()
        self.width, self.heads, self.dropout = width, heads, dropout
        self.norm = layer_norm(dim)
        self.query = nn.Linear(dim, streams * dim)
        self.key_values = nn.ModuleList(nn.Linear(width, 2 * dim) for _ in range(streams))
        self.out = nn.Linear(streams * dim, dim)

    def precompute_memory(self, stream: Stream) -> list[Memory]:
        return [
            Memory(key_value(each.x), each.present[:, None])
            for key_value, each in zip(
                self.key_values, split_streams(stream, self.width), strict=True
            )
        ]

    def forward(self, x: Tensor, memories: list[Memory]) -> Tensor:
        queries = self.query(self.norm(x)).chunk(len(memories), -1)
        contexts, dropout = [], self.dropout * self.training
        for query, (keys_values, present) in zip(queries, memories, strict=True):
            keys, values = keys_values.chunk(2, -1)
            contexts.append(attend(query, keys, values, present, self.heads, dropout=dropout))
        return self.out(torch.cat(contexts, -1))

    def weights(self, x: Tensor, memories: list[Memory]) -> Tensor:
        queries = self.query(self.norm(x)).chunk(len(memories), -1)
        pairs = zip(queries, memories, strict=True)
        return torch.stack([mean_attention(*pair, self.heads) for pair in pairs]).mean(0)


class DualDecoder(TransformerDecoder):
    """A `TransformerDecoder` whose layers have separate cross-attention for each stream.

    From Afouras et al., "Deep Audio-Visual Speech Recognition" (2018). A stream is the encoded
    video or audio. The input is one stream, or several that the `side_by_side` fusion concatenated
    with their masks of usable frames. `width` is the feature size of the widest stream.
    """

    def __init__(
        self,
        input_dim: int,
        vocabulary: int,
        *,
        width: PositiveInt,
        dim: PositiveInt | None = None,
        heads: PositiveInt = 4,
        layers: PositiveInt = 6,
        feedforward: PositiveInt = 2048,
        dropout: Rate = 0.1,
        smoothing: Rate = 0.1,
    ) -> None:
        streams = count_streams(input_dim, width)
        super().__init__(
            None,
            vocabulary,
            dim=dim or width,
            heads=heads,
            layers=layers,
            feedforward=feedforward,
            dropout=dropout,
            smoothing=smoothing,
        )
        for layer in self.layers:
            attention = _AttentionToEachStream(streams, width, self.dim, heads, dropout)
            cast(DecoderLayer, layer).memory_attention = attention
