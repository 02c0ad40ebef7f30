"""The CTC prefix score: how likely it is that a clip's tokens begin with a hypothesis.

The recursions of Watanabe et al. (2017) are linear, so cumulative sums take the place of a loop
over frames, and one matrix product scores every next token. Both need float64: the sums reach
10^5 and are then subtracted, and the product is taken outside the log domain.
"""

import torch
from torch import Tensor
from torch.nn import functional as F

from avsr.search.scorers import END, Scorer
from avsr.text.tokenizer import BLANK

# Log-probabilities are raised to these, so that products neither vanish nor turn denormal. A
# frame at the second adds under exp(-100) of what the best frame does.
_EMISSION_FLOOR, _ENTRY_FLOOR = -200.0, -300.0


class CTCPrefixScorer(Scorer):
    """Its state is (B, K, T + 1): the log-probability of each hypothesis after 0 to T frames."""

    def __init__(self, weight: float, log_probs: Tensor, lengths: Tensor) -> None:
        """From (B, T, vocabulary) log-probabilities."""
        super().__init__(weight)
        self.lengths = lengths
        self.emissions = log_probs.to(torch.float64, copy=True).clamp_(min=_EMISSION_FLOOR).exp_()
        self.state: tuple[Tensor, ...] = ()

    def step(self, tokens: Tensor, parents: Tensor) -> Tensor:
        return self.step_among(tokens, parents, None)

    def step_among(self, tokens: Tensor, parents: Tensor, among: Tensor | None) -> Tensor:
        rows = torch.arange(len(tokens), device=tokens.device)[:, None]
        lengths, emissions = self.lengths[:, None, None], self.emissions
        padding = torch.arange(emissions.shape[1], device=tokens.device) >= lengths
        blank = emissions[:, None, :, BLANK].log()
        emitted = emissions.mT[rows, tokens].log()  # (B, K, T), of the last token

        def written_after(entering: Tensor) -> Tensor:
            terms = (entering[..., :-1] + emitted).masked_fill(padding, -torch.inf)
            return terms.logsumexp(2, keepdim=True)

        if self.state:
            last, either, in_blank = (each[rows, parents] for each in self.state)
            # A token follows itself only through a blank.
            entering = in_blank.where((tokens == last)[..., None], either)
            so_far, in_token = written_after(entering), _dwell(entering, emitted)
            in_blank = _dwell(in_token, blank)
            either = torch.logaddexp(in_token, in_blank)
        else:
            either = in_blank = F.pad(blank.cumsum(2), (1, 0))
            so_far = blank.new_zeros(())
        self.state = (tokens, either, in_blank)

        entries = either[..., :-1].masked_fill(padding, -torch.inf)
        peak = entries.amax(2, keepdim=True)
        shares = (entries - peak).nan_to_num(0).clamp(min=_ENTRY_FLOOR).exp() * ~padding
        scores = _product(shares, emissions, among).log_().add_(peak)
        if among is None:
            among = torch.arange(emissions.shape[2], device=tokens.device)
        scores = scores.where(among != tokens[..., None], written_after(in_blank))
        scores = scores.where(among != END, either.take_along_dim(lengths, 2))
        return (scores - so_far).float()

    def keep(self, clips: Tensor) -> None:
        self.emissions, self.lengths = self.emissions[clips], self.lengths[clips]
        self.state = tuple(each[clips] for each in self.state)


def _product(shares: Tensor, emissions: Tensor, among: Tensor | None) -> Tensor:
    """(B, K, T) times (B, T, vocabulary), at the tokens `among`.

    To gather each hypothesis's tokens first would take memory for all of their frames.
    """
    if among is None:
        return shares @ emissions
    if among.is_cpu:  # a GPU multiplies every column in less time than it takes to wait for these
        tokens, among = among.unique(return_inverse=True)
        emissions = emissions[..., tokens]
    return (shares @ emissions).gather(2, among)


def _dwell(entering: Tensor, emitted: Tensor) -> Tensor:
    """The solution of p[t + 1] = (p[t] + entering[t]) emitted[t] from p[0] = 0, in logs."""
    total = emitted.cumsum(2)
    inside = total + (entering[..., :-1] - (total - emitted)).logcumsumexp(2)
    return F.pad(inside, (1, 0), value=-torch.inf)
