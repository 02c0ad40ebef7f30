"""Connectionist temporal classification."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from avsr.data.batch import Stream, Targets
from avsr.models.parts import Head
from avsr.text.tokenizer import BLANK

_MOST_FOR_CUDNN = 255  # tokens


class CTC(Head):
    def __init__(self, input_dim: int, vocabulary: int) -> None:
        super().__init__()
        self.output = nn.Linear(input_dim, vocabulary)

    def forward(self, stream: Stream) -> Tensor:
        """(B, T, vocabulary) log-probabilities."""
        return self.output(stream.x).float().log_softmax(-1)

    def loss(self, stream: Stream, targets: Targets) -> Tensor:
        log_probs = self(stream).transpose(0, 1)
        if log_probs.is_cuda and 0 < targets.tokens.shape[1] <= _MOST_FOR_CUDNN:
            losses = _cudnn_losses(log_probs, stream, targets)
        else:
            losses = F.ctc_loss(
                log_probs,
                targets.tokens,
                stream.lengths,
                targets.lengths,
                BLANK,
                reduction="none",
                zero_infinity=True,  # a clip with fewer frames than tokens teaches nothing
            )
        return losses / targets.lengths.clamp(min=1)


def _cudnn_losses(log_probs: Tensor, stream: Stream, targets: Targets) -> Tensor:
    """`F.ctc_loss` would fetch the lengths to the host, which must then wait for the GPU."""
    tokens, steps = targets.tokens, torch.arange(targets.tokens.shape[1], device=log_probs.device)
    real = steps < targets.lengths[:, None]
    repeats = ((tokens[:, 1:] == tokens[:, :-1]) & real[:, 1:]).sum(1)
    fits = targets.lengths + repeats <= stream.lengths
    real = real & fits[:, None]
    joined = tokens.flatten()[(~real).flatten().argsort(stable=True)]
    lengths = stream.lengths.int(), real.sum(1).int()
    losses, _ = torch._cudnn_ctc_loss(
        log_probs.contiguous(), joined.int(), *lengths, BLANK, True, True
    )
    return losses * fits
