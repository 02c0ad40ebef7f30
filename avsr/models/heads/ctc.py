"""Connectionist temporal classification."""

from torch import Tensor, nn
from torch.nn import functional as F

from avsr.data.batch import Stream, Targets
from avsr.models.device import full_precision
from avsr.models.parts import Head
from avsr.text.tokenizer import BLANK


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
    # The one place in a step where the host waits for a GPU, to fetch the lengths. cuDNN's loss
    # does not, but it leaves the gradient of the padding unwritten.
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
