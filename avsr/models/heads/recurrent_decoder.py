"""An LSTM or GRU decoder with the location-aware attention of Chorowski et al. (2015).

Shapes use B for clips, T for encoder frames, U for tokens and K for a clip's hypotheses in a beam.
"""

from typing import Literal, NamedTuple

import torch
from pydantic import NonNegativeInt, PositiveInt
from torch import Tensor, nn

from avsr.data.batch import Stream
from avsr.models.device import full_precision
from avsr.models.parts import Decoder, Rate


class Memory(NamedTuple):
    values: Tensor  # (B, T, input_dim): the encoder output
    keys: Tensor  # (B, T, attention_dim)
    mask: Tensor  # (B, T) bool


class State(NamedTuple):
    memory: Memory
    hidden: Tensor  # (B, K, layers, 1 or 2, dim): each layer's output and, in an LSTM, its cell
    weights: Tensor  # (B, K, T): where the last step attended


class _LocationAttention(nn.Module):
    def __init__(self, input_dim: int, query_dim: int, dim: int, filters: int, kernel: int) -> None:
        super().__init__()
        self.key = nn.Linear(input_dim, dim)
        self.query = nn.Linear(query_dim, dim, bias=False)
        self.filters = nn.Conv1d(1, filters, kernel, padding=kernel // 2, bias=False)
        self.location = nn.Linear(filters, dim, bias=False)
        self.energy = nn.Linear(dim, 1, bias=False)

    def forward(self, queries: Tensor, previous: Tensor, memory: Memory) -> Tensor:
        """(B, K, T) weights, from (B, K, query_dim) queries and the previous weights."""
        filtered = self.filters(previous.flatten(0, 1)[:, None]).transpose(1, 2)
        location = self.location(filtered).unflatten(0, previous.shape[:2])
        mixed = location + memory.keys[:, None] + self.query(queries)[:, :, None]
        energies = full_precision(self.energy(mixed.tanh()).squeeze(-1))
        return energies.where(memory.mask[:, None], torch.finfo(energies.dtype).min).softmax(-1)


class RecurrentDecoder(Decoder):
    """Recurrent attention decoder: (B, T, input_dim) and (B, U) tokens to (B, U, vocabulary).

    From Chorowski et al., "Attention-Based Models for Speech Recognition" (2015).

    Args:
        filters: The number of convolution filters over the previous step's attention weights.
        kernel: The size of those filters, in frames.
        smoothing: The amount of label smoothing.
        end: The token that starts and ends a sentence.
    """

    def __init__(
        self,
        input_dim: int,
        vocabulary: int,
        *,
        cell: Literal["lstm", "gru"] = "lstm",
        dim: PositiveInt = 256,
        layers: PositiveInt = 1,
        attention_dim: PositiveInt = 128,
        filters: PositiveInt = 10,
        kernel: PositiveInt = 31,
        dropout: Rate = 0.1,
        smoothing: Rate = 0.1,
        end: NonNegativeInt = 0,
    ) -> None:
        super().__init__()
        if kernel % 2 == 0:
            raise ValueError(f"kernel is {kernel}; make it odd")
        if end >= vocabulary:
            raise ValueError(f"end is {end}, but there are only {vocabulary} tokens; set it to 0")
        self.dim, self.smoothing, self.end, self.lstm = dim, smoothing, end, cell == "lstm"
        self.embedding = nn.Embedding(vocabulary, dim)
        self.attention = _LocationAttention(input_dim, dim, attention_dim, filters, kernel)
        self.cells = nn.ModuleList(
            (nn.LSTMCell if self.lstm else nn.GRUCell)(dim if layer else dim + input_dim, dim)
            for layer in range(layers)
        )
        self.dropout = nn.Dropout(dropout)
        self.output = nn.Linear(dim + input_dim, vocabulary)

    def start(self, memory: Stream) -> State:
        x, mask = memory.x, memory.mask
        hidden = x.new_zeros(len(x), 1, len(self.cells), 1 + self.lstm, self.dim)
        even = full_precision(mask.to(x.dtype)) / memory.lengths.clamp(min=1)[:, None]
        return State(Memory(x, self.attention.key(x), mask), hidden, even[:, None])

    def step(self, tokens: Tensor, parents: Tensor, state: State) -> tuple[Tensor, State]:
        """One beam-search step: hypothesis `parents[b, k]` is extended by `tokens[b, k]`."""
        clips = torch.arange(len(tokens), device=tokens.device)[:, None]
        state = State(state.memory, state.hidden[clips, parents], state.weights[clips, parents])
        features, state = self._advance(self.embedding(tokens), state)
        return full_precision(self.output(features)).log_softmax(-1), state

    def _advance(self, embedded: Tensor, state: State) -> tuple[Tensor, State]:
        """(B, K, dim + input_dim) features of the next token, from the last one's embedding."""
        weights = self.attention(state.hidden[:, :, -1, 0], state.weights, state.memory)
        context = weights @ state.memory.values
        x, hidden = torch.cat([self.dropout(embedded), context], -1).flatten(0, 1), []
        for cell, old in zip(self.cells, state.hidden.flatten(0, 1).unbind(1), strict=True):
            new = cell(x, old.unbind(1)) if self.lstm else [cell(x, old[:, 0])]
            hidden.append(torch.stack(new, 1))
            x = self.dropout(new[0])
        shape = weights.shape[:2]
        features = torch.cat([x.unflatten(0, shape), context], -1)
        return features, State(state.memory, torch.stack(hidden, 1).unflatten(0, shape), weights)

    def forward(self, stream: Stream, tokens: Tensor) -> Tensor:
        """(B, U, vocabulary) logits of what follows each of the (B, U) tokens."""
        state, steps = self.start(stream), []
        for embedded in self.embedding(tokens).split(1, 1):
            features, state = self._advance(embedded, state)
            steps.append(features)
        return full_precision(self.output(torch.cat(steps, 1)))

    def attention_weights(self, stream: Stream, tokens: Tensor) -> Tensor:
        state, weights = self.start(stream), []
        for embedded in self.embedding(tokens).split(1, 1):
            _, state = self._advance(embedded, state)
            weights.append(state.weights)
        return torch.cat(weights, 1)
