"""Masked prediction of the sound's clusters, for pretraining without transcripts.

As in AV-HuBERT, the targets are k-means clusters of cepstra. As in RAVEn, the lips must predict
them at every frame, and the sound only where it is hidden.
"""

from pydantic import PositiveInt
from torch import Tensor, nn

from avsr.data.batch import Stream, Targets
from avsr.models.heads.frame_classifier import mean_frame_loss
from avsr.models.parts import Head


class MaskedUnits(Head):
    needs_text = False
    classes: int

    def __init__(self, input_dim: int, vocabulary: int, *, units: PositiveInt = 100) -> None:
        super().__init__()
        self.classes = units
        self.predict = nn.Linear(input_dim, units)

    def loss(self, stream: Stream, targets: Targets) -> Tensor:
        assert targets.units is not None
        return mean_frame_loss(self.predict(stream.x), targets.units)
