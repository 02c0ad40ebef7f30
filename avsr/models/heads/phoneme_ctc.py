"""An auxiliary CTC loss over phonemes, which lets rare words learn from similar-sounding ones."""

from torch import Tensor, nn

from avsr.data.batch import Stream, Targets
from avsr.models.device import full_precision
from avsr.models.heads.ctc import ctc_losses
from avsr.models.parts import Head
from avsr.text.phonemes import PHONEMES
from avsr.text.tokenizer import BLANK


class PhonemeCTC(Head):
    """A linear layer from (B, T, input_dim) to (B, T, 1 + phonemes), used only in training."""

    classes: int = 1 + len(PHONEMES)

    def __init__(self, input_dim: int, vocabulary: int) -> None:
        super().__init__()
        self.phoneme_output = nn.Linear(input_dim, self.classes)

    def loss(self, stream: Stream, targets: Targets) -> Tensor:
        """Zero for a clip with a word whose pronunciation is not known."""
        assert targets.phonemes is not None
        log_probs = full_precision(self.phoneme_output(stream.x)).log_softmax(-1)
        counts = (targets.phonemes != BLANK).sum(1)
        return ctc_losses(log_probs, stream.lengths, targets.phonemes, counts) * (counts > 0)
