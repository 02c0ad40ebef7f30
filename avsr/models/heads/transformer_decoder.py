"""The pre-norm transformer decoder of ESPnet and Auto-AVSR.

In beam search, the hypotheses of a clip share most of their prefixes. The key-value cache therefore
stores each token once per clip, and a mask tells each hypothesis which tokens are its own. A search
step is then the same computation as training, with hypotheses instead of positions.

Shapes use B for clips, T for encoder frames, U for tokens, K for hypotheses and Q for queries.
"""

from typing import Literal, NamedTuple, Protocol, cast

import torch
from pydantic import NonNegativeInt, PositiveInt
from torch import Tensor, nn
from torch.nn import functional as F

from avsr.data.batch import Stream
from avsr.models.device import full_precision
from avsr.models.encoders.blocks import FeedForward, layer_norm, sinusoids
from avsr.models.parts import Decoder, Rate
from avsr.models.speed import block


class Memory(NamedTuple):
    """The precomputed keys and values of the encoder output, for one layer's cross-attention."""

    keys_values: Tensor  # (B, T, 2 dim)
    mask: Tensor  # (B, 1, T) bool


class MemoryAttention(Protocol):
    """The interface of a layer's cross-attention to the encoder output."""

    def precompute_memory(self, stream: Stream) -> list[Memory]: ...

    def __call__(self, x: Tensor, memories: list[Memory]) -> Tensor: ...

    def weights(self, x: Tensor, memories: list[Memory]) -> Tensor: ...


class Cache(NamedTuple):
    """The decoder's state during a beam search."""

    memories: list[list[Memory]]  # for each layer, one for each encoder output that it attends to
    keys_values: list[Tensor]  # (B, N, 2 dim) for each layer, of the N tokens still in use
    ancestors: Tensor  # (B, K, N) bool: which of them each hypothesis consists of


def _attend(
    queries: Tensor, keys_values: Tensor, mask: Tensor | None, heads: int, dropout: float
) -> Tensor:
    """(B, Q, dim) from (B, Q, dim), (B, N, 2 dim) and a (B, Q or 1, N) mask; causal with none."""
    parts = (queries.contiguous(), *keys_values.chunk(2, -1))
    q, k, v = (each.unflatten(-1, (heads, -1)).transpose(1, 2) for each in parts)
    allowed = None if mask is None else mask[:, None]
    context = F.scaled_dot_product_attention(q, k, v, allowed, dropout, is_causal=mask is None)
    return context.transpose(1, 2).flatten(2)


def mean_attention(queries: Tensor, memory: Memory, heads: int) -> Tensor:
    """(B, Q, T) attention weights, averaged over the heads; zeros for a memory with no frames."""
    keys, _ = memory.keys_values.chunk(2, -1)
    q, k = (each.unflatten(-1, (heads, -1)).transpose(1, 2) for each in (queries, keys))
    scores = full_precision(q @ k.mT) / q.shape[-1] ** 0.5
    scores = scores.where(memory.mask[:, None], torch.finfo(scores.dtype).min)
    return scores.softmax(-1).mean(1) * memory.mask


def _fairseq_sinusoids(positions: Tensor, dim: int) -> Tensor:
    """All sines, and then all cosines. The positions start at 2, after the id of the padding."""
    rates = 1e4 ** -torch.linspace(0, 1, dim // 2, device=positions.device)
    angles = (positions[:, None] + 2) * rates
    return F.pad(torch.cat([angles.sin(), angles.cos()], 1), (0, dim % 2))


class _SelfAttention(nn.Module):
    def __init__(self, dim: int, heads: int, dropout: float) -> None:
        super().__init__()
        self.heads, self.dropout = heads, dropout
        self.norm = layer_norm(dim)
        self.query_key_value = nn.Linear(dim, 3 * dim)
        self.out = nn.Linear(dim, dim)

    def forward(self, x: Tensor, mask: Tensor | None, past: Tensor | None) -> tuple[Tensor, Tensor]:
        projected = self.query_key_value(self.norm(x))
        queries, keys_values = projected.split([x.shape[-1], 2 * x.shape[-1]], -1)
        if past is not None:
            keys_values = torch.cat([past.to(keys_values.dtype), keys_values], 1)
        context = _attend(queries, keys_values, mask, self.heads, self.dropout * self.training)
        return self.out(context), keys_values


class _MemoryAttention(nn.Module):
    def __init__(self, input_dim: int, dim: int, heads: int, dropout: float) -> None:
        super().__init__()
        self.heads, self.dropout = heads, dropout
        self.norm = layer_norm(dim)
        self.query = nn.Linear(dim, dim)
        self.key_value = nn.Linear(input_dim, 2 * dim)
        self.out = nn.Linear(dim, dim)

    def precompute_memory(self, stream: Stream) -> list[Memory]:
        return [Memory(self.key_value(stream.x), stream.mask[:, None])]

    def forward(self, x: Tensor, memories: list[Memory]) -> Tensor:
        queries, [memory] = self.query(self.norm(x)), memories
        return self.out(_attend(queries, *memory, self.heads, self.dropout * self.training))

    def weights(self, x: Tensor, memories: list[Memory]) -> Tensor:
        return mean_attention(self.query(self.norm(x)), memories[0], self.heads)


class DecoderLayer(nn.Module):
    """Self-attention, optional cross-attention and a feed-forward module, on (B, U, dim)."""

    def __init__(
        self, input_dim: int | None, dim: int, heads: int, feedforward: int, dropout: float
    ) -> None:
        super().__init__()
        self.self_attention = _SelfAttention(dim, heads, dropout)
        self.memory_attention: MemoryAttention | None = (
            _MemoryAttention(input_dim, dim, heads, dropout) if input_dim else None
        )
        self.feed_forward = FeedForward(dim, feedforward, dropout)
        self.dropout = nn.Dropout(dropout)

    def precompute_memory(self, stream: Stream | None) -> list[Memory]:
        if self.memory_attention is None or stream is None:
            return []
        return self.memory_attention.precompute_memory(stream)

    def attention_weights(self, x: Tensor, memories: list[Memory]) -> Tensor:
        assert self.memory_attention is not None
        attended, _ = self.self_attention(x, None, None)
        return self.memory_attention.weights(x + attended, memories)

    @block  # a unit of activation checkpointing
    def forward(
        self, x: Tensor, mask: Tensor | None, memories: list[Memory], past: Tensor | None = None
    ) -> tuple[Tensor, Tensor]:
        attended, keys_values = self.self_attention(x, mask, past)
        x = x + self.dropout(attended)
        if self.memory_attention is not None:
            x = x + self.dropout(self.memory_attention(x, memories))
        return x + self.dropout(self.feed_forward(x)), keys_values


class TransformerDecoder(Decoder):
    """Transformer decoder: (B, T, input_dim) and (B, U) tokens to (B, U, vocabulary) logits.

    From Vaswani et al., "Attention Is All You Need" (2017).

    Args:
        input_dim: The encoder's width. With None there is no cross-attention, as in a language
            model.
        dim: The decoder's width; by default, `input_dim`.
        smoothing: The amount of label smoothing.
        end: The token that starts and ends a sentence.
        positions: Whose variant of the sinusoidal encoding to use.
    """

    def __init__(
        self,
        input_dim: int | None,
        vocabulary: int,
        *,
        dim: PositiveInt | None = None,
        heads: PositiveInt = 4,
        layers: PositiveInt = 6,
        feedforward: PositiveInt = 2048,
        dropout: Rate = 0.1,
        smoothing: Rate = 0.1,
        end: NonNegativeInt = 0,
        positions: Literal["espnet", "fairseq"] = "espnet",
    ) -> None:
        super().__init__()
        dim = dim or input_dim
        if not dim or dim % heads:
            raise ValueError(f"dim ({dim}) must be a multiple of heads ({heads})")
        if end >= vocabulary:
            raise ValueError(f"end is {end}, but there are only {vocabulary} tokens; set it to 0")
        self.dim, self.end, self.smoothing = dim, end, smoothing
        self._sinusoids = sinusoids if positions == "espnet" else _fairseq_sinusoids
        self.embedding = nn.Embedding(vocabulary, dim)
        nn.init.normal_(self.embedding.weight, std=dim**-0.5)  # to match the positions' scale
        self.dropout = nn.Dropout(dropout)
        self.layers = nn.ModuleList(
            DecoderLayer(input_dim, dim, heads, feedforward, dropout) for _ in range(layers)
        )
        self.norm = layer_norm(dim)
        self.output = nn.Linear(dim, vocabulary)

    def _embed(self, tokens: Tensor, positions: Tensor) -> Tensor:
        waves = self._sinusoids(positions, self.dim)
        return self.dropout(self.embedding(tokens) * self.dim**0.5 + waves)

    def _memories(self, stream: Stream | None) -> list[list[Memory]]:
        return [cast(DecoderLayer, layer).precompute_memory(stream) for layer in self.layers]

    def forward(self, stream: Stream | None, tokens: Tensor) -> Tensor:
        """(B, U, vocabulary) logits of what follows each of the (B, U) tokens."""
        x = self._embed(tokens, torch.arange(tokens.shape[1], device=tokens.device))
        for layer, memory in zip(self.layers, self._memories(stream), strict=True):
            x, _ = layer(x, None, memory)
        return full_precision(self.output(self.norm(x)))

    def attention_weights(self, stream: Stream, tokens: Tensor) -> Tensor:
        """(B, U, T): the attention to the clip, averaged over all layers and heads."""
        x, weights = self._embed(tokens, torch.arange(tokens.shape[1], device=tokens.device)), []
        for layer, memory in zip(self.layers, self._memories(stream), strict=True):
            weights.append(cast(DecoderLayer, layer).attention_weights(x, memory))
            x, _ = layer(x, None, memory)
        return torch.stack(weights).mean(0)

    def start(self, memory: Stream) -> Cache:
        clips = len(memory.x)
        return Cache(
            self._memories(memory),
            [memory.x.new_empty(clips, 0, 2 * self.dim) for _ in self.layers],
            memory.present.new_empty(clips, 1, 0),
        )

    def step(self, tokens: Tensor, parents: Tensor, state: Cache) -> tuple[Tensor, Cache]:
        """One beam-search step: hypothesis `parents[b, k]` is extended by `tokens[b, k]`."""
        clips, hypotheses = tokens.shape
        rows = torch.arange(clips, device=tokens.device)[:, None]
        ancestors = state.ancestors[rows, parents]
        own = torch.eye(hypotheses, dtype=torch.bool, device=tokens.device).expand(clips, -1, -1)
        mask = torch.cat([ancestors, own], 2)

        x, keys_values = self._embed(tokens, ancestors[0, :1].sum(1)), []
        for layer, memory, past in zip(self.layers, state.memories, state.keys_values, strict=True):
            x, extended = layer(x, mask, memory, past)
            keys_values.append(extended)
        log_probs = full_precision(self.output(self.norm(x))).log_softmax(-1)
        return log_probs, Cache(state.memories, keys_values, mask)

    def forget(self, parents: Tensor, state: Cache) -> Cache:
        """Prune the cache to the tokens of the (B, K) surviving hypotheses, `parents`."""
        rows = torch.arange(len(parents), device=parents.device)[:, None]
        used = state.ancestors[rows, parents].any(1)
        kept = (~used).byte().argsort(dim=1, stable=True)[:, : int(used.sum(1).max())]
        keys_values = [each[rows, kept] for each in state.keys_values]
        return Cache(state.memories, keys_values, state.ancestors.take_along_dim(kept[:, None], 2))
