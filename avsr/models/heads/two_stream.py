"""The word classifier of a two-stream network, whose streams teach each other."""

from typing import Literal, cast

import torch
from pydantic import NonNegativeFloat, PositiveFloat, PositiveInt
from torch import Tensor, nn
from torch.nn import functional as F

from avsr.data.batch import Stream, Targets
from avsr.models.encoders.recurrent import BiGRU
from avsr.models.heads.classifier import Classifier, best_words
from avsr.models.hypothesis import Hypothesis
from avsr.models.parts import Rate, SelfDecodingHead


class TwoStreamClassifier(SelfDecodingHead):
    """A Bi-GRU and a `Classifier` for each half of the (B, T, input_dim) features.

    From Xiao et al., "Deformation Flow Based Two-Stream Network for Lip Reading" (2020). The
    prediction is the product of the two classifiers' probabilities.

    Args:
        distillation: The weight of the bidirectional knowledge distillation between the two.
        temperature: That of the distillation.
    """

    kind = "classifier"

    def __init__(
        self,
        input_dim: int,
        vocabulary: int,
        *,
        hidden: PositiveInt = 1024,
        layers: PositiveInt = 2,
        smoothing: Rate = 0.0,
        pooling: Literal["mean", "attention", "centre"] = "mean",
        distillation: NonNegativeFloat = 1.0,
        temperature: PositiveFloat = 2.0,
    ) -> None:
        super().__init__()
        if input_dim % 2:
            raise ValueError("it reads two streams of one width; use the frontend deformation_flow")
        self.distillation, self.temperature = distillation, temperature
        self.encoders = nn.ModuleList(
            BiGRU(input_dim // 2, hidden=hidden, layers=layers) for _ in range(2)
        )
        self.classifiers = nn.ModuleList(
            Classifier(2 * hidden, vocabulary, smoothing=smoothing, pooling=pooling)
            for _ in range(2)
        )

    def _branches(self, stream: Stream) -> list[tuple[Classifier, Stream]]:
        parts = zip(self.classifiers, self.encoders, stream.x.chunk(2, -1), strict=True)
        return [(cast(Classifier, head), encoder(stream.replace(x))) for head, encoder, x in parts]

    def forward(self, stream: Stream) -> Tensor:
        """(B, vocabulary) log-probabilities; the blank's is -inf."""
        first, second = (head(encoded) for head, encoded in self._branches(stream))
        return (first + second).log_softmax(1)

    def loss(self, stream: Stream, targets: Targets) -> Tensor:
        branches = self._branches(stream)
        own = torch.stack([head.loss(encoded, targets) for head, encoded in branches])
        log_probs = torch.stack([head(encoded)[:, 1:] for head, encoded in branches])
        soft = (log_probs / self.temperature).log_softmax(2)
        divergences = F.kl_div(soft, soft.detach().flip(0), reduction="none", log_target=True)
        return (own + self.distillation * divergences.sum(2)).sum(0)

    def decode(self, stream: Stream, nbest: int) -> list[list[Hypothesis]]:
        return best_words(self(stream), stream.lengths, nbest)
