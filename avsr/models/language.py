"""Language models for shallow fusion, as attention decoders that ignore the encoder output.

Shapes use B for sentences, U for tokens and K for the hypotheses of one sentence in a beam search.
"""

import torch
from pydantic import PositiveInt
from torch import Tensor, nn

from avsr.data.batch import Stream
from avsr.models.device import full_precision
from avsr.models.heads.transformer_decoder import TransformerDecoder
from avsr.models.parts import Decoder, Rate
from avsr.text.tokenizer import BLANK


class TransformerLM(TransformerDecoder):
    """A transformer decoder without cross-attention: (B, U) tokens to (B, U, vocabulary) logits."""

    def __init__(
        self,
        vocabulary: int,
        *,
        dim: PositiveInt = 256,
        heads: PositiveInt = 4,
        layers: PositiveInt = 4,
        feedforward: PositiveInt = 1024,
        dropout: Rate = 0.1,
    ) -> None:
        super().__init__(
            None,
            vocabulary,
            dim=dim,
            heads=heads,
            layers=layers,
            feedforward=feedforward,
            dropout=dropout,
        )


class LSTMLM(Decoder):
    """An LSTM language model: (B, U) tokens to (B, U, vocabulary) logits.

    In a search, its state is (B, K, 2, layers, dim): the hidden states and the cell states.
    """

    end = BLANK  # the blank's id also serves as the start and end of a sentence

    def __init__(
        self,
        vocabulary: int,
        *,
        dim: PositiveInt = 256,
        layers: PositiveInt = 2,
        dropout: Rate = 0.1,
    ) -> None:
        super().__init__()
        self.embedding = nn.Embedding(vocabulary, dim)
        self.dropout = nn.Dropout(dropout)
        self.lstm = nn.LSTM(dim, dim, layers, batch_first=True, dropout=dropout * (layers > 1))
        self.output = nn.Linear(dim, vocabulary)

    def _run(self, tokens: Tensor, hidden: tuple[Tensor, ...] | None) -> tuple[Tensor, Tensor]:
        # Under autocast, an LSTM fails on a CPU that has no bfloat16 of its own.
        with torch.autocast(tokens.device.type, enabled=False):
            x, after = self.lstm(self.dropout(self.embedding(tokens)), hidden)
        return full_precision(self.output(self.dropout(x))), torch.stack(after)

    def forward(self, stream: Stream | None, tokens: Tensor) -> Tensor:
        """(B, U, vocabulary) logits of what follows each of the (B, U) tokens."""
        return self._run(tokens, None)[0]

    def start(self, memory: Stream) -> Tensor:
        shape = (len(memory.x), 1, 2, self.lstm.num_layers, self.lstm.hidden_size)
        return self.embedding.weight.new_zeros(shape)

    def step(self, tokens: Tensor, parents: Tensor, state: Tensor) -> tuple[Tensor, Tensor]:
        """One beam-search step: hypothesis `parents[b, k]` is extended by `tokens[b, k]`."""
        rows = torch.arange(len(tokens), device=tokens.device)[:, None]
        hidden = state[rows, parents].flatten(0, 1).movedim(0, 2).contiguous()
        logits, hidden = self._run(tokens.reshape(-1, 1), hidden.unbind())
        log_probs = logits.log_softmax(-1).view(*tokens.shape, -1)
        return log_probs, hidden.movedim(2, 0).unflatten(0, tokens.shape)
