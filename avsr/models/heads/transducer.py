"""The transducer of Graves (2012): a prediction network, a joiner and their loss.

Shapes use B for clips, T for encoder frames, U for tokens and N for any batch of token sequences.
"""

import torch
from pydantic import PositiveInt
from torch import Tensor, nn
from torch.nn import functional as F
from torch.utils.checkpoint import checkpoint

from avsr.data.batch import Stream, Targets
from avsr.models.device import full_precision
from avsr.models.parts import Head, Rate
from avsr.text.tokenizer import BLANK

# The largest number of values in a joiner tensor. A larger lattice is computed in chunks of frames,
# which are recomputed in the backward pass.
_JOINER_VALUES = 2**24

Hidden = tuple[Tensor, Tensor]  # the prediction network's outputs and cells: (layers, N, dim)


class Transducer(Head):
    """RNN-T head on (B, T, input_dim) encodings: an LSTM prediction network and an additive joiner.

    From Graves, "Sequence Transduction with Recurrent Neural Networks" (2012).

    Args:
        dim: The width of the prediction network.
        joiner_dim: The width at which frames and predictions are added.
    """

    kind = "transducer"

    def __init__(
        self,
        input_dim: int,
        vocabulary: int,
        *,
        dim: PositiveInt = 256,
        layers: PositiveInt = 1,
        joiner_dim: PositiveInt = 256,
        dropout: Rate = 0.1,
    ) -> None:
        super().__init__()
        self.embedding = nn.Embedding(vocabulary, dim)
        self.dropout = nn.Dropout(dropout)
        self.lstm = nn.LSTM(dim, dim, layers, batch_first=True, dropout=dropout * (layers > 1))
        self.from_tokens = nn.Linear(dim, joiner_dim, bias=False)
        self.from_frames = nn.Linear(input_dim, joiner_dim)
        self.output = nn.Linear(joiner_dim, vocabulary)

    def predict(self, tokens: Tensor, hidden: Hidden | None = None) -> tuple[Tensor, Hidden]:
        """Run the prediction network: (N, U) tokens to (N, U, joiner_dim), and the LSTM's state.

        A sentence starts with the blank.
        """
        with torch.autocast(tokens.device.type, enabled=False):  # not every CPU has a bfloat16 LSTM
            x, after = self.lstm(self.dropout(self.embedding(tokens)), hidden)
        return self.from_tokens(self.dropout(x)), after

    def join(self, frames: Tensor, predictions: Tensor) -> Tensor:
        """(..., vocabulary) log-probabilities, from outputs of `from_frames` and `predict`."""
        return full_precision(self.output((frames + predictions).tanh())).log_softmax(-1)

    def loss(self, stream: Stream, targets: Targets) -> Tensor:
        blank, token = self._lattice(stream, targets.tokens)
        losses = transducer_loss(blank, token, stream.lengths, targets.lengths)
        return losses / targets.lengths.clamp(min=1)

    def emission_probabilities(self, stream: Stream, tokens: Tensor, lengths: Tensor) -> Tensor:
        """(B, U, T): the posterior probability that each of the tokens is emitted at each frame."""
        lattice = *self._lattice(stream, tokens), stream.lengths, lengths
        with torch.inference_mode(False), torch.enable_grad():
            blank, token, frames, lengths = (each.detach().clone() for each in lattice)
            # An arc's posterior is the log-likelihood's derivative by the arc's log-probability.
            likelihood = -transducer_loss(blank, token.requires_grad_(), frames, lengths).sum()
            return torch.autograd.grad(likelihood, token)[0].mT

    def _lattice(self, stream: Stream, tokens: Tensor) -> tuple[Tensor, Tensor]:
        """The log-probabilities of the blank and of the next token, for `transducer_loss`."""
        frames = self.from_frames(stream.x)
        predictions, _ = self.predict(F.pad(tokens, (1, 0), value=BLANK))
        following = F.pad(tokens, (0, 1), value=BLANK)
        moves = torch.stack([torch.full_like(following, BLANK), following], -1)

        def lattice(some: Tensor) -> Tensor:
            log_probs = self.join(some[:, :, None], predictions[:, None])
            return log_probs.gather(3, moves[:, None].expand(-1, some.shape[1], -1, -1))

        values_a_frame = following.numel() * max(self.output.weight.shape)
        chunks = frames.split(max(1, _JOINER_VALUES // values_a_frame), 1)
        if len(chunks) == 1:
            both = lattice(frames)
        else:
            both = torch.cat([checkpoint(lattice, each, use_reentrant=False) for each in chunks], 1)
        blank, token = both.unbind(3)
        return blank, token[:, :, :-1]


def transducer_loss(blank: Tensor, token: Tensor, frames: Tensor, tokens: Tensor) -> Tensor:
    """(B,) negative log-likelihoods of clips that have `frames` frames and `tokens` tokens.

    At frame t after u tokens, `blank` (B, T, U + 1) is the log-probability of moving to the next
    frame, and `token` (B, T, U) that of emitting the next token.
    """
    # Emitting blanks from frame s to frame t has the log-probability waited[t] - waited[s], so the
    # sum over all frames at which the last token may have been emitted is one cumulative sum.
    waited = F.pad(blank.transpose(1, 2).cumsum(2), (1, 0))[:, :, :-1]  # (B, U + 1, T)
    steps = token.transpose(1, 2) + waited[:, :-1] - waited[:, 1:]
    columns = [torch.zeros_like(waited[:, 0])]  # the log forward variables, minus `waited`
    for step in steps.unbind(1):
        columns.append((columns[-1] + step).logcumsumexp(1))
    clips, last = torch.arange(len(blank), device=blank.device), frames - 1
    reached = (torch.stack(columns, 1) + waited)[clips, tokens, last]
    return -(reached + blank[clips, last, tokens])
