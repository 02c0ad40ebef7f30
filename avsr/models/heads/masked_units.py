"""Masked prediction of audio clusters, for self-supervised pretraining.

As in AV-HuBERT (Shi et al., 2022), the targets are k-means clusters of cepstral features. As in
RAVEn (Haliassos et al., 2023), video-only input predicts them at every frame, and input with audio
only at the masked frames.
"""

from pydantic import PositiveInt
from torch import Tensor, nn

from avsr.data.batch import Stream, Targets
from avsr.models.heads.frame_classifier import mean_frame_loss
from avsr.models.parts import Head


class MaskedUnits(Head):
    """A linear layer from (B, T, input_dim) to (B, T, units) logits of the clusters."""

    kind = "masked_units"
    needs_text = False
    classes: int

    def __init__(self, input_dim: int, vocabulary: int, *, units: PositiveInt = 100) -> None:
        super().__init__()
        self.classes = units
        self.predict = nn.Linear(input_dim, units)

    def loss(self, stream: Stream, targets: Targets) -> Tensor:
        assert targets.units is not None
        return mean_frame_loss(self.predict(stream.x), targets.units)
