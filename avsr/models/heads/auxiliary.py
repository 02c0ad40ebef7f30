"""Auxiliary losses, which are used only in training. B is clips and T is frames."""

from typing import Literal

import torch
from pydantic import PositiveInt
from torch import Tensor, nn
from torch.nn import functional as F

from avsr.data.audio_input import log_mel
from avsr.data.batch import Stream, Targets
from avsr.data.example import Example
from avsr.models.device import full_precision
from avsr.models.parts import Head
from avsr.text.tokenizer import Tokenizer


def _mean_over_frames(values: Tensor, used: Tensor) -> Tensor:
    """(B, T, N) to (B, N), over the frames that the (B, T) mask `used` marks."""
    return values.where(used[..., None], 0).sum(1) / used.sum(1, keepdim=True).clamp(min=1)


class Penalty(Head):
    """Minimises the mean of what it reads, which is a loss that a part gives as a side output."""

    needs_text = needs_whole_clip = False
    classes = 1

    def __init__(self, input_dim: int, vocabulary: int) -> None:
        super().__init__()

    def loss(self, stream: Stream, targets: Targets) -> Tensor:
        return _mean_over_frames(full_precision(stream.x), stream.present).mean(1)


class MutualInformation(Head):
    """Maximises the mutual information between features and their clip's word.

    From Zhao et al., "Mutual Information Maximization for Effective Lip Reading" (2020). A
    discriminator learns to tell a pair of features and their word from a pair with another word. It
    scores all words at once, so every other word is a negative example and none has to be drawn.

    Args:
        scope: "local" pairs each frame with the word, and "global" the mean of the frames.
    """

    needs_whole_clip = False

    def __init__(
        self,
        input_dim: int,
        vocabulary: int,
        *,
        scope: Literal["local", "global"] = "local",
        hidden: PositiveInt = 256,
    ) -> None:
        super().__init__()
        self.scope = scope
        self.hidden, self.output = nn.Linear(input_dim, hidden), nn.Linear(hidden, vocabulary)

    def loss(self, stream: Stream, targets: Targets) -> Tensor:
        x, used = stream.x, stream.present
        if self.scope == "global":
            x, used = _mean_over_frames(x, used)[:, None], used.any(1, keepdim=True)
        scores = full_precision(self.output(self.hidden(x).relu()))
        words = torch.arange(scores.shape[2], device=scores.device)
        is_own = F.pad(targets.tokens, (0, 1))[:, :1, None] == words
        losses = F.softplus(-scores).where(is_own, F.softplus(scores) / max(1, len(words) - 1))
        return _mean_over_frames(losses, used).sum(1) * (targets.lengths > 0)


class CleanSpectrum(Head):
    """The L1 distance of enhanced log-mel features from those of the audio before noise was added.

    It reads (B, T, 4 * bins) features, with four hops in each frame. A learnt scale and offset for
    each bin undo their normalisation.
    """

    needs_text = False

    def __init__(self, input_dim: int, vocabulary: int) -> None:
        super().__init__()
        if input_dim % 4:
            raise ValueError("it reads four stacked log-mel frames; set reads to fused.enhanced")
        self.classes = input_dim
        self.scale = nn.Parameter(torch.ones(input_dim))
        self.offset = nn.Parameter(torch.zeros(input_dim))

    def make_targets(self, example: Example, tokenizer: Tokenizer) -> Tensor:
        if "audio" not in example.arrays:
            return torch.zeros(len(example), len(self.scale))
        # Log power lies between -16 and 0, which this brings to about unit variance.
        return (log_mel(example, len(self.scale) // 4).flatten(1) + 10) / 4

    def loss(self, stream: Stream, targets: Targets) -> Tensor:
        assert targets.own is not None
        distances = (stream.x * self.scale + self.offset - targets.own).abs()
        return _mean_over_frames(distances, stream.present).mean(1)
