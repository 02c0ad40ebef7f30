"""An auxiliary CTC loss over phonemes, which lets rare words learn from similar-sounding ones."""

import torch
from torch import Tensor, nn

from avsr.data.batch import IGNORE, Stream, Targets
from avsr.data.example import Example
from avsr.models.device import full_precision
from avsr.models.heads.ctc import ctc_losses
from avsr.models.parts import Head
from avsr.text.phonemes import PHONEMES, phoneme_ids
from avsr.text.tokenizer import BLANK, Tokenizer


class PhonemeCTC(Head):
    """A linear layer from (B, T, input_dim) to (B, T, 1 + phonemes), used only in training."""

    classes: int = 1 + len(PHONEMES)

    def __init__(self, input_dim: int, vocabulary: int) -> None:
        super().__init__()
        self.phoneme_output = nn.Linear(input_dim, self.classes)

    def make_targets(self, example: Example, tokenizer: Tokenizer) -> Tensor:
        return torch.tensor(phoneme_ids(example.text), dtype=torch.long)

    def loss(self, stream: Stream, targets: Targets) -> Tensor:
        """Zero for a clip with a word whose pronunciation is not known."""
        assert targets.own is not None
        log_probs = full_precision(self.phoneme_output(stream.x)).log_softmax(-1)
        padding = targets.own == IGNORE
        labels, counts = targets.own.masked_fill(padding, BLANK), (~padding).sum(1)
        return ctc_losses(log_probs, stream.lengths, labels, counts) * (counts > 0)
