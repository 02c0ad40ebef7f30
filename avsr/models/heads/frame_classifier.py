"""Heads that classify each frame: by the token being spoken, or by its audio cluster."""

import torch
from pydantic import PositiveInt
from torch import Tensor, nn
from torch.nn import functional as F

from avsr.data.batch import IGNORE, Stream, Targets
from avsr.models.device import full_precision
from avsr.models.parts import Head, Rate

_TEMPERATURE = 0.1  # divides the cosine similarities of masked prediction


class FrameClassifier(Head):
    """A linear layer that predicts the token being spoken in each of T frames of B clips.

    Its labels, `targets.frames`, come from word timings, where a corpus has them. Frames whose
    input is missing (not `stream.present`) are ignored. As an auxiliary loss, it lets training
    converge on a few hundred clips, where CTC alone stalls. Its outputs also give the start and end
    of each word, which CTC's spikes do not.
    """

    kind = "frame_classifier"
    trained: Tensor  # whether it has seen any timings

    def __init__(self, input_dim: int, vocabulary: int, *, smoothing: Rate = 0.1) -> None:
        super().__init__()
        self.smoothing = smoothing
        self.output = nn.Linear(input_dim, vocabulary)
        self.register_buffer("trained", torch.tensor(False))

    @property
    def is_trained(self) -> bool:
        return bool(self.trained)

    def forward(self, stream: Stream) -> Tensor:
        """(B, T, vocabulary) log-probabilities; the blank stands for silence."""
        return full_precision(self.output(stream.x)).log_softmax(-1)

    def loss(self, stream: Stream, targets: Targets) -> Tensor:
        labels = targets.frames.masked_fill(~stream.present, IGNORE)
        if self.training:
            self.trained |= (labels != IGNORE).any()
        return mean_frame_loss(self.output(stream.x), labels, self.smoothing)


def mean_frame_loss(logits: Tensor, labels: Tensor, smoothing: float = 0) -> Tensor:
    """(B,): the cross-entropy over each clip's frames whose label is not IGNORE."""
    losses = F.cross_entropy(
        full_precision(logits).flatten(0, 1),
        labels.flatten(),
        ignore_index=IGNORE,
        reduction="none",
        label_smoothing=smoothing,
    )
    return losses.view_as(labels).sum(1) / (labels != IGNORE).sum(1).clamp(min=1)


class MaskedUnits(Head):
    """Masked prediction for pretraining: (B, T, input_dim) to (B, T, units) logits.

    From Shi et al., "Learning Audio-Visual Speech Representation by Masked Multimodal Cluster
    Prediction" (AV-HuBERT, 2022). The targets (units) are k-means clusters, and are IGNORE outside
    the masked frames. `train.masked_prediction` says what is clustered and what is masked.

    Args:
        dim: The width in which a frame is compared with each unit's embedding, by their cosine.
            With None, a linear layer gives the logits.
    """

    kind = "masked_units"
    needs_text = False
    classes: int

    def __init__(
        self,
        input_dim: int,
        vocabulary: int,
        *,
        units: PositiveInt = 100,
        dim: PositiveInt | None = None,
    ) -> None:
        super().__init__()
        self.classes = units
        self.predict = nn.Linear(input_dim, dim or units)
        self.codebook = nn.Parameter(torch.rand(units, dim)) if dim else None

    def forward(self, stream: Stream) -> Tensor:
        x = self.predict(stream.x)
        if self.codebook is None:
            return x
        return F.normalize(x, dim=2) @ F.normalize(self.codebook, dim=1).T / _TEMPERATURE

    def loss(self, stream: Stream, targets: Targets) -> Tensor:
        assert targets.units is not None
        return mean_frame_loss(self(stream), targets.units)
