"""Confidence-weighted mix of the audio-only, video-only and fused encoder outputs.

It guards against one stream misleading the fused output, such as audio with a louder speaker in it.
"""

import torch
from torch import Tensor
from torch.nn import functional as F

from avsr.data.batch import Stream
from avsr.models.parts import Head
from avsr.text.tokenizer import BLANK

# Chosen on GRID's dev clips.
_SHARPNESS = 4  # half the entropy gives sixteen times the weight
_MIN_AGREEMENT = 0.5
# Token probabilities are averaged over this many frames before two outputs are compared.
_SMOOTHING_FRAMES = 15


def blend_outputs(ctc: Head, fused: Stream, audio: Stream, video: Stream | None = None) -> Stream:
    """Mix one model's (B, T, dim) encoder outputs, with weights chosen for each clip.

    The audio output gets more weight the lower its CTC entropy is, and none if too few of the fused
    output's tokens are also in it (their `agreement`). The video output gets weight where its
    confidence, exp(-entropy), exceeds that agreement.
    """
    fused_probs, audio_probs = _probabilities(ctc, fused), _probabilities(ctc, audio)
    agreement, x = _agreement(fused_probs, audio_probs), fused.x
    threshold = torch.full_like(agreement, _MIN_AGREEMENT)
    if video is not None:
        confidence = (-_entropy(_probabilities(ctc, video))).exp() * video.present.any(1)
        shares = (confidence - agreement).clamp(min=0)[:, None] * video.present
        x, threshold = x + shares[..., None] * (video.x - x), threshold.maximum(confidence)
    share = (_SHARPNESS * (_entropy(fused_probs) / _entropy(audio_probs)).log()).sigmoid()
    share *= audio.present.any(1) & (agreement >= threshold)
    return fused.replace(x + share[:, None, None] * (audio.x - x))


def _probabilities(ctc: Head, stream: Stream) -> Tensor:
    return ctc(stream).exp() * stream.mask[..., None]


def _entropy(probabilities: Tensor) -> Tensor:
    """(B,): the total entropy of the frames, divided by the expected number of tokens."""
    entropy = torch.special.entr(probabilities).sum((1, 2))
    return (entropy + 1e-3) / (_without_blank(probabilities).sum((1, 2)) + 1e-6)


def _agreement(first: Tensor, second: Tensor) -> Tensor:
    """(B,): the fraction of the first output's tokens that the second has at a similar time."""
    ours, theirs = (
        F.avg_pool1d(
            F.pad(_without_blank(each).mT, (_SMOOTHING_FRAMES, _SMOOTHING_FRAMES)),
            _SMOOTHING_FRAMES,
            1,
        )
        for each in (first, second)
    )
    return ours.minimum(theirs).sum((1, 2)) / (ours.sum((1, 2)) + 1e-6)


def _without_blank(probabilities: Tensor) -> Tensor:
    return probabilities[..., BLANK + 1 :]
