"""The interface of a beam search's scorers, and the decoder and length-bonus scorers."""

from typing import Any

import torch
from torch import Tensor

from avsr.data.batch import Stream
from avsr.models.parts import Decoder
from avsr.text.tokenizer import BLANK

END = BLANK  # end of sentence; it can share the blank's id, since no hypothesis contains a blank


class Scorer:
    """Scores the next tokens of K hypotheses for each of B clips. An instance serves one search."""

    max_token_score = 0.0  # an upper bound on the score of one token, used for pruning

    def __init__(self, weight: float) -> None:
        self.weight = weight

    def step(self, tokens: Tensor, parents: Tensor) -> Tensor:
        """Return the scores of all next tokens, in a shape that broadcasts to (B, K, vocabulary).

        Hypothesis k of clip b is hypothesis `parents[b, k]` of the previous step, followed by
        `tokens[b, k]`. At the first step each clip has one hypothesis, whose token is `END`. An
        unused beam entry may hold any token, and its scores are ignored.
        """
        raise NotImplementedError

    def step_among(self, tokens: Tensor, parents: Tensor, candidates: Tensor | None) -> Tensor:
        """Like `step`, but score only the (B, K, N) `candidates`, N tokens each, if given."""
        scores = self.step(tokens, parents)
        return (
            scores if candidates is None else scores.expand(*tokens.shape, -1).gather(2, candidates)
        )

    def keep(self, clips: Tensor) -> None:
        """Keep the state of these rows of the batch only, since the other clips have finished."""

    def forget(self, parents: Tensor) -> None:
        """Free the cached states that hypotheses `parents` do not need. May synchronise a GPU."""


class DecoderScorer(Scorer):
    """Scores tokens with a language model, or a decoder attending to encoder output `memory`."""

    def __init__(self, weight: float, decoder: Decoder, memory: Stream) -> None:
        super().__init__(weight)
        self.decoder, self.state = decoder, decoder.start(memory)

    def step(self, tokens: Tensor, parents: Tensor) -> Tensor:
        end = self.decoder.end
        log_probs, self.state = self.decoder.step(
            tokens.masked_fill(tokens == END, end), parents, self.state
        )
        if end != END:
            log_probs[..., END] = log_probs[..., end]
            log_probs[..., end] = -torch.inf
        return log_probs

    def keep(self, clips: Tensor) -> None:
        self.state = _rows(self.state, clips)

    def forget(self, parents: Tensor) -> None:
        self.state = self.decoder.forget(parents, self.state)


def _rows(state: Any, clips: Tensor) -> Any:
    """Select rows from every tensor of a state, which may be nested in tuples and lists."""
    if isinstance(state, tuple | list):
        parts = (_rows(part, clips) for part in state)
        return getattr(state, "_make", type(state))(parts)
    return None if state is None else state[clips]


class LengthBonus(Scorer):
    """Adds `weight` for every token except the end of the sentence."""

    def __init__(self, weight: float, vocabulary: int, device: torch.device) -> None:
        super().__init__(weight)
        self.max_token_score = float(weight > 0)
        self.counted = (torch.arange(vocabulary, device=device) != END).float()

    def step(self, tokens: Tensor, parents: Tensor) -> Tensor:
        return self.counted
