"""A recurrent decoder that is trained on its own samples too, with edit distance as the reward.

Shapes use B for clips, U for the transcript's tokens and S for sampled tokens.
"""

from typing import Annotated

import torch
from pydantic import Field, PositiveInt
from torch import Tensor
from torch.nn import functional as F

from avsr.data.batch import Stream, Targets
from avsr.models.heads.recurrent_decoder import RecurrentDecoder
from avsr.models.parts import Rate


class PolicyGradientDecoder(RecurrentDecoder):
    """A GRU `RecurrentDecoder` with the pseudo-convolutional policy gradient (PCPG) loss.

    From Luo et al., "Pseudo-Convolutional Policy Gradient for Sequence-to-Sequence Lip-Reading"
    (2020). Each sampled token is rewarded by how much it lowers the edit distance to the
    transcript. In evaluation the loss is the cross-entropy alone.

    Args:
        share: The policy gradient's share of the loss; the cross-entropy has the rest.
        discount: The factor on a reward for each step that it lies in the future.
        span: The number of neighbouring steps over which each step's loss is averaged.
    """

    def __init__(
        self,
        input_dim: int,
        vocabulary: int,
        *,
        dim: PositiveInt = 512,
        layers: PositiveInt = 2,
        dropout: Rate = 0.1,
        share: Rate = 0.5,
        discount: Annotated[float, Field(ge=0, le=1)] = 0.99,
        span: PositiveInt = 5,
    ) -> None:
        super().__init__(input_dim, vocabulary, cell="gru", dim=dim, layers=layers, dropout=dropout)
        self.share, self.discount, self.span = share, discount, span

    def loss(self, stream: Stream, targets: Targets) -> Tensor:
        cross_entropy = super().loss(stream, targets)
        if not (self.training and self.share):
            return cross_entropy
        tokens, log_probs = self._sample(stream, targets.tokens.shape[1] + 1)
        ends = (tokens == self.end).cumsum(1)
        drawn = ends - (tokens == self.end).long() == 0  # up to and with the end of the sentence
        rewards = -prefix_edit_distances(tokens, targets).diff(dim=1) * (ends == 0)
        steps = torch.arange(tokens.shape[1], device=tokens.device)
        discounts = (self.discount ** (steps - steps[:, None]).clamp(min=0)).triu()
        losses = -(rewards[:, None] * discounts).sum(2) * log_probs * drawn
        smoothed = F.avg_pool1d(losses[:, None], self.span, 1, self.span // 2)[:, 0]
        policy = smoothed.sum(1) / (targets.lengths + 1)
        return (1 - self.share) * cross_entropy + self.share * policy

    def _sample(self, stream: Stream, steps: int) -> tuple[Tensor, Tensor]:
        """(B, S) tokens drawn from the decoder, and their log-probabilities."""
        state, token = self.start(stream), torch.full_like(stream.lengths, self.end)[:, None]
        tokens, chosen = [], []
        for _ in range(steps):
            log_probs, state = self.step(token, torch.zeros_like(token), state)
            token = (log_probs - torch.empty_like(log_probs).exponential_().log()).argmax(2)
            tokens.append(token)
            chosen.append(log_probs[:, 0].gather(1, token))
        return torch.cat(tokens, 1), torch.cat(chosen, 1)


def prefix_edit_distances(tokens: Tensor, targets: Targets) -> Tensor:
    """(B, 1 + S): the edit distance of each prefix of the (B, S) `tokens` from the transcript."""
    positions = torch.arange(targets.tokens.shape[1] + 1, device=tokens.device)
    rows = [positions.expand(len(tokens), -1)]
    for token in tokens.unbind(1):
        substituted = rows[-1][:, :-1] + (targets.tokens != token[:, None])
        row = torch.cat([rows[-1][:, :1] + 1, substituted.minimum(rows[-1][:, 1:] + 1)], 1)
        rows.append((row - positions).cummin(1).values + positions)  # this adds the deletions
    return torch.stack(rows, 1).take_along_dim(targets.lengths[:, None, None], 2)[..., 0]
