"""Lattice-free maximum mutual information (LF-MMI) training, with the topology of CTC.

Shapes use B for clips, T for frames, U for labels and V for the vocabulary.
"""

import torch
from pydantic import NonNegativeFloat
from torch import Tensor
from torch.nn import functional as F

from avsr.data.batch import Stream, Targets
from avsr.models.heads.ctc import CTC, ctc_losses
from avsr.text.tokenizer import BLANK

_SMOOTHING = 0.1  # added to the count of each bigram


class LatticeFreeMMI(CTC):
    """A linear layer trained to raise the transcript's score above that of all other sentences.

    From Hadian et al., "End-to-end Speech Recognition Using Lattice-free MMI" (2018). The
    denominator graph is a token bigram, which is counted from the transcripts during training. The
    outputs are acoustic scores without that bigram, and any CTC search can decode them. The search
    needs a grammar or language model, since the network need not learn what the bigram knows.

    Args:
        ctc_weight: The weight of an added CTC loss, which makes the outputs better on their own.
    """

    bigrams: Tensor  # (V, V) counts; the blank's row and column are the sentence's start and end

    def __init__(
        self, input_dim: int, vocabulary: int, *, ctc_weight: NonNegativeFloat = 0
    ) -> None:
        super().__init__(input_dim, vocabulary)
        self.ctc_weight = ctc_weight
        self.register_buffer("bigrams", torch.zeros(vocabulary, vocabulary))

    def loss(self, stream: Stream, targets: Targets) -> Tensor:
        tokens, counts = targets.tokens, targets.lengths
        pairs = F.pad(tokens, (1, 0), value=BLANK), F.pad(tokens, (0, 1), value=BLANK)
        real = torch.arange(tokens.shape[1] + 1, device=tokens.device) <= counts[:, None]
        log_probs = self(stream)
        if self.training:
            self.bigrams.index_put_(pairs, real.to(self.bigrams.dtype), accumulate=True)
        transitions = F.normalize(self.bigrams.to(log_probs.dtype) + _SMOOTHING, p=1, dim=1)
        with torch.autocast(tokens.device.type, enabled=False):
            denominator = log_total_score(log_probs, stream.mask, transitions)
        language = (transitions[pairs].log() * real).sum(1)
        acoustic = ctc_losses(log_probs, stream.lengths, tokens, counts)
        losses = (1 + self.ctc_weight) * acoustic + (denominator - language) / counts.clamp(min=1)
        return losses * (acoustic != 0)  # that is 0 for a clip that is too short for its labels


def log_total_score(log_probs: Tensor, mask: Tensor, transitions: Tensor) -> Tensor:
    """(B,): the log of the sum over all CTC paths, each weighted by its sentence's probability.

    This is the forward algorithm with scaling. A state is the last token, either still being
    emitted or followed by a blank. `log_probs` is (B, T, V), and `mask` marks its real frames.
    """
    is_token = torch.arange(len(transitions), device=mask.device) != BLANK
    in_token = log_probs.new_zeros(len(log_probs), len(transitions))
    in_blank, total = in_token + ~is_token, log_probs.new_zeros(len(log_probs))
    repeats = transitions.diagonal()
    for emitted, real in zip(log_probs.exp().unbind(1), mask[..., None].unbind(1), strict=True):
        both = in_token + in_blank
        # A token cannot follow itself without a blank between, but it can go on.
        tokens = (both @ transitions + in_token * (1 - repeats)) * emitted * is_token
        blanks = both * emitted[:, BLANK, None]
        scale = (tokens + blanks).sum(1, keepdim=True)
        in_token, in_blank = (
            (tokens / scale).where(real, in_token),
            (blanks / scale).where(real, in_blank),
        )
        total = total + (scale.log() * real)[:, 0]
    return total + ((in_token + in_blank) @ transitions[:, BLANK]).log()
