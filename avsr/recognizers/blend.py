"""Leaning on one stream alone, where the other misleads."""

import torch
from torch import Tensor
from torch.nn import functional as F

from avsr.data.batch import Stream
from avsr.models.heads.ctc import CTC
from avsr.text.tokenizer import BLANK

# Chosen on GRID's dev clips.
_SHARPNESS = 4  # half the doubt gives sixteen times the weight
_LEAST_AGREEMENT = 0.5
_NEARBY = 15  # frames over which a token's probability is spread, to compare two readings


def blended(ctc: CTC, both: Stream, sound: Stream, lips: Stream | None = None) -> Stream:
    """A mean of one model's encodings, weighted for each clip by how sure each is.

    Sound that tells of other words, as of a louder speaker, has no say, and gives way to lips that
    are sure of theirs.
    """
    fused, heard = _probabilities(ctc, both), _probabilities(ctc, sound)
    agreement, x = _agreement(fused, heard), both.x
    needed = torch.full_like(agreement, _LEAST_AGREEMENT)
    if lips is not None:
        sureness = (-_doubt(_probabilities(ctc, lips))).exp() * lips.present.any(1)
        shares = (sureness - agreement).clamp(min=0)[:, None] * lips.present
        x, needed = x + shares[..., None] * (lips.x - x), needed.maximum(sureness)
    share = (_SHARPNESS * (_doubt(fused) / _doubt(heard)).log()).sigmoid()
    share *= sound.present.any(1) & (agreement >= needed)
    return both.holding(x + share[:, None, None] * (sound.x - x))


def _probabilities(ctc: CTC, stream: Stream) -> Tensor:
    return ctc(stream).exp() * stream.mask[..., None]


def _doubt(probabilities: Tensor) -> Tensor:
    """(B,): entropy for each token that is spoken."""
    entropy = torch.special.entr(probabilities).sum((1, 2))
    return (entropy + 1e-3) / (_tokens(probabilities).sum((1, 2)) + 1e-6)


def _agreement(first: Tensor, second: Tensor) -> Tensor:
    """(B,): the share of the first reading's tokens that the second has at about the same time."""
    ours, theirs = (
        F.avg_pool1d(F.pad(_tokens(each).mT, (_NEARBY, _NEARBY)), _NEARBY, 1)
        for each in (first, second)
    )
    return ours.minimum(theirs).sum((1, 2)) / (ours.sum((1, 2)) + 1e-6)


def _tokens(probabilities: Tensor) -> Tensor:
    return probabilities[..., BLANK + 1 :]
