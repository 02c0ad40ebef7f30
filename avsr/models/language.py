"""Language models for shallow fusion, as attention decoders that ignore the encoder output.

Shapes use B for sentences, U for tokens and K for the hypotheses of one sentence in a beam search.
"""

import torch
from pydantic import NonNegativeInt, PositiveInt
from torch import Tensor, nn

from avsr.data.batch import Stream
from avsr.models.device import full_precision
from avsr.models.heads.transformer_decoder import TransformerDecoder
from avsr.models.parts import Decoder, Rate
from avsr.text.tokenizer import BLANK


class TransformerLM(TransformerDecoder):
    """A transformer decoder without cross-attention: (B, U) tokens to (B, U, vocabulary) logits.

    Args:
        positions: Whether a sinusoidal encoding of its position is added to each token.
        end: The token that starts and ends a sentence.
    """

    def __init__(
        self,
        vocabulary: int,
        *,
        dim: PositiveInt = 256,
        heads: PositiveInt = 4,
        layers: PositiveInt = 4,
        feedforward: PositiveInt = 1024,
        dropout: Rate = 0.1,
        positions: bool = True,
        end: NonNegativeInt = BLANK,
    ) -> None:
        super().__init__(
            None,
            vocabulary,
            dim=dim,
            heads=heads,
            layers=layers,
            feedforward=feedforward,
            dropout=dropout,
            end=end,
        )
        self.positions = positions

    def _embed(self, tokens: Tensor, positions: Tensor) -> Tensor:
        if self.positions:
            return super()._embed(tokens, positions)
        return self.dropout(self.embedding(tokens) * self.dim**0.5)


class LSTMLM(Decoder):
    """An LSTM language model: (B, U) tokens to (B, U, vocabulary) logits.

    In a search, its state is (B, K, 2, layers, dim): the hidden states and the cell states.

    Args:
        embedding: The width of the token embeddings; by default, `dim`.
        end: The token that starts and ends a sentence.
    """

    cell, states = "lstm", 2  # the name of the recurrent layers, and how many states each has

    def __init__(
        self,
        vocabulary: int,
        *,
        dim: PositiveInt = 256,
        layers: PositiveInt = 2,
        dropout: Rate = 0.1,
        embedding: PositiveInt | None = None,
        end: NonNegativeInt = BLANK,
    ) -> None:
        super().__init__()
        if end >= vocabulary:
            raise ValueError(f"end is {end}, but there are only {vocabulary} tokens; set it to 0")
        self.end, self.state_shape = end, (self.states, layers, dim)
        self.embedding = nn.Embedding(vocabulary, embedding or dim)
        self.dropout = nn.Dropout(dropout)
        kind, between = {"lstm": nn.LSTM, "gru": nn.GRU}[self.cell], dropout * (layers > 1)
        self.add_module(
            self.cell, kind(embedding or dim, dim, layers, batch_first=True, dropout=between)
        )
        self.output = nn.Linear(dim, vocabulary)

    def _run(self, tokens: Tensor, hidden: Tensor | None) -> tuple[Tensor, Tensor]:
        """The logits, and the (states, layers, B, dim) state that follows `hidden`."""
        # Under autocast, an LSTM fails on a CPU that has no bfloat16 of its own.
        with torch.autocast(tokens.device.type, enabled=False):
            x, after = self._recur(self.dropout(self.embedding(tokens)), hidden)
        return full_precision(self.output(self.dropout(x))), after

    def _recur(self, x: Tensor, hidden: Tensor | None) -> tuple[Tensor, Tensor]:
        x, after = self.get_submodule("lstm")(x, None if hidden is None else hidden.unbind())
        return x, torch.stack(after)

    def forward(self, stream: Stream | None, tokens: Tensor) -> Tensor:
        """(B, U, vocabulary) logits of what follows each of the (B, U) tokens."""
        return self._run(tokens, None)[0]

    def start(self, memory: Stream) -> Tensor:
        return self.embedding.weight.new_zeros(len(memory.x), 1, *self.state_shape)

    def step(self, tokens: Tensor, parents: Tensor, state: Tensor) -> tuple[Tensor, Tensor]:
        """One beam-search step: hypothesis `parents[b, k]` is extended by `tokens[b, k]`."""
        rows = torch.arange(len(tokens), device=tokens.device)[:, None]
        hidden = state[rows, parents].flatten(0, 1).movedim(0, 2).contiguous()
        logits, hidden = self._run(tokens.reshape(-1, 1), hidden)
        log_probs = logits.log_softmax(-1).view(*tokens.shape, -1)
        return log_probs, hidden.movedim(2, 0).unflatten(0, tokens.shape)


class GRULM(LSTMLM):
    """The same language model with GRU layers, whose state is (B, K, 1, layers, dim)."""

    cell, states = "gru", 1

    def _recur(self, x: Tensor, hidden: Tensor | None) -> tuple[Tensor, Tensor]:
        x, after = self.get_submodule("gru")(x, None if hidden is None else hidden[0])
        return x, after[None]
