"""The CTC prefix score: the probability that a clip's transcript begins with a hypothesis.

See Watanabe et al., "Hybrid CTC/Attention Architecture for End-to-End Speech Recognition" (2017).
Its recursions are linear, so cumulative sums replace the loop over frames, and one matrix product
scores every next token. Both need float64: the sums reach 10^5 and are then subtracted, and the
product is taken outside the log domain.
"""

import torch
from torch import Tensor
from torch.nn import functional as F

from avsr.search.scorers import END, Scorer
from avsr.text.tokenizer import BLANK

# Floors in the log domain that prevent underflow: of the CTC outputs, and of the forward variables
# relative to their peak. A frame at the second floor adds under exp(-100) of what the best does.
_EMISSION_FLOOR, _ENTRY_FLOOR = -200.0, -300.0


class CTCPrefixScorer(Scorer):
    """Scores next tokens by the change in the CTC prefix score.

    `log_probs` is (B clips, T frames, vocabulary), and `lengths` is (B,). The state holds the last
    token and the (B, K, T + 1) forward variables of each of K hypotheses: its log-probability after
    0 to T frames, over all paths (`total`) and over those that end in a blank (`in_blank`).
    """

    def __init__(self, weight: float, log_probs: Tensor, lengths: Tensor) -> None:
        super().__init__(weight)
        self.lengths = lengths
        self.emissions = log_probs.to(torch.float64, copy=True).clamp_(min=_EMISSION_FLOOR).exp_()
        self.state: tuple[Tensor, ...] = ()

    def step(self, tokens: Tensor, parents: Tensor) -> Tensor:
        return self.step_among(tokens, parents, None)

    def step_among(self, tokens: Tensor, parents: Tensor, candidates: Tensor | None) -> Tensor:
        rows = torch.arange(len(tokens), device=tokens.device)[:, None]
        lengths, emissions = self.lengths[:, None, None], self.emissions
        padding = torch.arange(emissions.shape[1], device=tokens.device) >= lengths
        blank = emissions[:, None, :, BLANK].log()
        emitted = emissions.mT[rows, tokens].log()  # (B, K, T), of the last token

        def prefix_score(entering: Tensor) -> Tensor:
            terms = (entering[..., :-1] + emitted).masked_fill(padding, -torch.inf)
            return terms.logsumexp(2, keepdim=True)

        if self.state:
            last, total, in_blank = (each[rows, parents] for each in self.state)
            # A repeated token needs a blank in between.
            entering = in_blank.where((tokens == last)[..., None], total)
            current_score, in_token = prefix_score(entering), _forward_recursion(entering, emitted)
            in_blank = _forward_recursion(in_token, blank)
            total = torch.logaddexp(in_token, in_blank)
        else:
            total = in_blank = F.pad(blank.cumsum(2), (1, 0))
            current_score = blank.new_zeros(())
        self.state = (tokens, total, in_blank)

        entries = total[..., :-1].masked_fill(padding, -torch.inf)
        peak = entries.amax(2, keepdim=True)
        shares = (entries - peak).nan_to_num(0).clamp(min=_ENTRY_FLOOR).exp() * ~padding
        scores = _product(shares, emissions, candidates).log_().add_(peak)
        if candidates is None:
            candidates = torch.arange(emissions.shape[2], device=tokens.device)
        scores = scores.where(candidates != tokens[..., None], prefix_score(in_blank))
        scores = scores.where(candidates != END, total.take_along_dim(lengths, 2))
        return (scores - current_score).float()

    def keep(self, clips: Tensor) -> None:
        self.emissions, self.lengths = self.emissions[clips], self.lengths[clips]
        self.state = tuple(each[clips] for each in self.state)


def _product(shares: Tensor, emissions: Tensor, candidates: Tensor | None) -> Tensor:
    """Multiply (B, K, T) by (B, T, vocabulary), and keep the columns of the `candidates`.

    Gathering each hypothesis's columns first would need memory for all of their frames.
    """
    if candidates is None:
        return shares @ emissions
    if candidates.is_cpu:  # on a GPU, `unique` would wait longer than the full product takes
        tokens, candidates = candidates.unique(return_inverse=True)
        emissions = emissions[..., tokens]
    return (shares @ emissions).gather(2, candidates)


def _forward_recursion(entering: Tensor, emitted: Tensor) -> Tensor:
    """Solve p[t + 1] = (p[t] + entering[t]) * emitted[t] with p[0] = 0, in the log domain."""
    total = emitted.cumsum(2)
    inside = total + (entering[..., :-1] - (total - emitted)).logcumsumexp(2)
    return F.pad(inside, (1, 0), value=-torch.inf)
