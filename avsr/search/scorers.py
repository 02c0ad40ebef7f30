"""What the beam search asks of a scorer, and the scorers that need no algorithm of their own."""

from typing import Any

import torch
from torch import Tensor

from avsr.data.batch import Stream
from avsr.models.parts import Decoder
from avsr.text.tokenizer import BLANK

END = BLANK  # no hypothesis holds a blank, so its column scores the end of the sentence


class Scorer:
    """Follows K hypotheses of each of B clips through one search."""

    ceiling = 0.0  # the most that it gives a token

    def __init__(self, weight: float) -> None:
        self.weight = weight

    def step(self, tokens: Tensor, parents: Tensor) -> Tensor:
        """Scores of each next token, which broadcast to (B, K, vocabulary).

        Hypothesis k of clip b is hypothesis `parents[b, k]` of the last step, followed by
        `tokens[b, k]`. At the first step each clip has one, whose token is `END`. An empty
        place of a beam may hold any tokens; its scores are not read.
        """
        raise NotImplementedError

    def step_among(self, tokens: Tensor, parents: Tensor, among: Tensor | None) -> Tensor:
        """`step`, for the (B, K, N) next tokens `among` alone, if they are given."""
        scores = self.step(tokens, parents)
        return scores if among is None else scores.expand(*tokens.shape, -1).gather(2, among)

    def keep(self, clips: Tensor) -> None:
        """Go on with these rows of the batch alone."""

    def forget(self, parents: Tensor) -> None:
        """Free what a step from `parents` does not need. This may wait for the device."""


class DecoderScorer(Scorer):
    """An attention decoder or a language model."""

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
    """A decoder's state is tensors with a row for each clip, in any nest of tuples and lists."""
    if isinstance(state, tuple | list):
        parts = (_rows(part, clips) for part in state)
        return getattr(state, "_make", type(state))(parts)
    return None if state is None else state[clips]


class LengthBonus(Scorer):
    def __init__(self, weight: float, vocabulary: int, device: torch.device) -> None:
        super().__init__(weight)
        self.ceiling = float(weight > 0)
        self.counted = (torch.arange(vocabulary, device=device) != END).float()

    def step(self, tokens: Tensor, parents: Tensor) -> Tensor:
        return self.counted
