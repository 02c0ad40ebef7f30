"""Connectionist temporal classification."""

from torch import Tensor, nn
from torch.nn import functional as F

from avsr.data.batch import Stream, Targets
from avsr.models.parts import Head
from avsr.text.tokenizer import BLANK


class CTC(Head):
    def __init__(self, input_dim: int, vocabulary: int) -> None:
        super().__init__()
        self.output = nn.Linear(input_dim, vocabulary)

    def forward(self, stream: Stream) -> Tensor:
        """(B, T, vocabulary) log-probabilities."""
        return self.output(stream.x).float().log_softmax(-1)

    def loss(self, stream: Stream, targets: Targets) -> Tensor:
        # The one place in a step where the host waits for a GPU, to fetch the lengths. cuDNN's
        # loss does not, but it leaves the gradient of the padding unwritten.
        losses = F.ctc_loss(
            self(stream).transpose(0, 1),
            targets.tokens,
            stream.lengths,
            targets.lengths,
            BLANK,
            reduction="none",
            zero_infinity=True,  # a clip with fewer frames than tokens teaches nothing
        )
        return losses / targets.lengths.clamp(min=1)
