"""Connectionist temporal classification (CTC), over tokens or over phonemes.

Shapes use B for clips, T for frames and U for labels. `stream.x` is the padded encoder output.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from avsr.data.batch import IGNORE, Stream, Targets
from avsr.data.example import Example
from avsr.models.device import full_precision
from avsr.models.parts import Head
from avsr.text.phonemes import PHONEMES, phoneme_ids
from avsr.text.tokenizer import BLANK, Tokenizer


class CTC(Head):
    """A linear layer trained with the CTC loss (Graves et al., 2006). Token 0 is the blank."""

    kind = "ctc"

    def __init__(self, input_dim: int, vocabulary: int) -> None:
        super().__init__()
        self.output = nn.Linear(input_dim, vocabulary)

    def forward(self, stream: Stream) -> Tensor:
        """Map (B, T, input_dim) encodings to (B, T, vocabulary) log-probabilities."""
        return full_precision(self.output(stream.x)).log_softmax(-1)

    def loss(self, stream: Stream, targets: Targets) -> Tensor:
        return ctc_losses(self(stream), stream.lengths, targets.tokens, targets.lengths)


def ctc_losses(log_probs: Tensor, frames: Tensor, labels: Tensor, counts: Tensor) -> Tensor:
    """(B,): each clip's CTC loss, divided by its number of labels.

    `log_probs` is (B, T, classes) and `labels` is (B, U). `frames` and `counts` are their lengths.
    """
    # This synchronises with the GPU, to copy the lengths to the CPU. cuDNN's CTC loss would avoid
    # that, but it leaves the gradient of the padding uninitialised.
    losses = F.ctc_loss(
        log_probs.transpose(0, 1),
        labels,
        frames,
        counts,
        BLANK,
        reduction="none",
        zero_infinity=True,  # ignore a clip that has fewer frames than labels
    )
    return losses / counts.clamp(min=1)


class PhonemeCTC(Head):
    """An auxiliary CTC loss over phonemes, which lets rare words learn from similar-sounding ones.

    A linear layer maps (B, T, input_dim) to (B, T, 1 + phonemes). It is used only in training.
    """

    classes: int = 1 + len(PHONEMES)

    def __init__(self, input_dim: int, vocabulary: int) -> None:
        super().__init__()
        self.phoneme_output = nn.Linear(input_dim, self.classes)

    def make_targets(self, example: Example, tokenizer: Tokenizer) -> Tensor:
        return torch.tensor(phoneme_ids(example.text), dtype=torch.long)

    def loss(self, stream: Stream, targets: Targets) -> Tensor:
        """(B,) losses, which are zero for a clip with a word whose pronunciation is unknown."""
        assert targets.own is not None  # the results of `make_targets`, padded with IGNORE
        log_probs = full_precision(self.phoneme_output(stream.x)).log_softmax(-1)
        padding = targets.own == IGNORE
        labels, counts = targets.own.masked_fill(padding, BLANK), (~padding).sum(1)
        return ctc_losses(log_probs, stream.lengths, labels, counts) * (counts > 0)
