"""The head for isolated-word recognition."""

import math
from typing import Literal

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from avsr.data.batch import Stream, Targets
from avsr.models.device import full_precision
from avsr.models.hypothesis import Hypothesis, TokenSpan
from avsr.models.parts import Rate, SelfDecodingHead

_CENTRE_RADIUS = 2  # frames either side of the middle
_MIN_NBEST = 10  # so that top-10 accuracy can be computed


class Classifier(SelfDecodingHead):
    """Pools (B, T, input_dim) frames over time, and predicts one word for each clip.

    B is clips and T is frames. Only frames whose input is usable (`stream.present`) are pooled.
    Token 0 is the CTC blank, which is never predicted, so row k of `output` is token k + 1.

    Args:
        smoothing: The amount of label smoothing.
        pooling: "mean" averages all frames, "attention" learns their weights, and "centre" averages
            the middle ones. The last two help when a clip also holds neighbouring words.
    """

    kind = "classifier"

    def __init__(
        self,
        input_dim: int,
        vocabulary: int,
        *,
        smoothing: Rate = 0.0,
        pooling: Literal["mean", "attention", "centre"] = "mean",
    ) -> None:
        super().__init__()
        self.vocabulary, self.smoothing, self.pooling = vocabulary, smoothing, pooling
        self.output = nn.Linear(input_dim, max(1, vocabulary - 1))  # a layer cannot be empty
        self.attention = nn.Linear(input_dim, 1, bias=False) if pooling == "attention" else None

    def forward(self, stream: Stream) -> Tensor:
        """(B, vocabulary) log-probabilities; the blank's is -inf."""
        log_probs = self._logits(stream).log_softmax(1)
        return F.pad(log_probs, (1, 0), value=-torch.inf)[:, : self.vocabulary]

    def loss(self, stream: Stream, targets: Targets) -> Tensor:
        """(B,): the cross-entropy; zero for a clip with an unknown label or no present frame."""
        rows = (F.pad(targets.tokens, (0, 1))[:, 0] - 1).clamp(min=0)
        losses = F.cross_entropy(
            self._logits(stream), rows, reduction="none", label_smoothing=self.smoothing
        )
        return losses * ((targets.lengths > 0) & stream.present.any(1))

    def decode(self, stream: Stream, nbest: int) -> list[list[Hypothesis]]:
        return best_words(self(stream), stream.lengths, nbest)

    def _logits(self, stream: Stream) -> Tensor:
        used = _centre_frames(stream) if self.pooling == "centre" else stream.present
        x = stream.x.masked_fill(~used[..., None], 0)
        if self.attention:
            scores = full_precision(self.attention(x)[..., 0])
            weights = scores.masked_fill(~used, torch.finfo(scores.dtype).min).softmax(1)
        else:
            weights = used / used.sum(1, keepdim=True).clamp(min=1)
        return full_precision(self.output((x * weights[..., None]).sum(1)))


def best_words(log_probs: Tensor, lengths: Tensor, nbest: int) -> list[list[Hypothesis]]:
    """The top words in a classifier's (B, vocabulary) log-probabilities. Each spans its clip."""
    scores, tokens = log_probs.topk(min(max(nbest, _MIN_NBEST), log_probs.shape[1] - 1))
    return [
        [
            Hypothesis([token], score, [TokenSpan(0, length, math.exp(score))])
            for token, score in zip(*best, strict=True)
        ]
        for length, *best in zip(lengths.tolist(), tokens.tolist(), scores.tolist(), strict=True)
    ]


def _centre_frames(stream: Stream) -> Tensor:
    """(B, T) bool: the usable frames that are nearest to the middle of each clip."""
    frames = torch.arange(stream.x.shape[1], device=stream.x.device)
    distances = (frames - (stream.lengths[:, None] - 1) / 2).abs()
    nearest = distances.masked_fill(~stream.present, torch.inf).amin(1, keepdim=True)
    return stream.present & (distances <= nearest + _CENTRE_RADIUS)
