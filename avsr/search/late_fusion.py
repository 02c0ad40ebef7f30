"""Late fusion: one search over the weighted scores of an audio model and a video model.

The search is label-synchronous, because the two models' CTC spikes fall on different frames, so
their scores cannot be added frame by frame. A `Stream` is a padded batch of B clips of T frames. A
gap is a run of frames in which its `present` mask is false, as when the face is hidden.
"""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional as F

from avsr.data.batch import Stream
from avsr.models.heads.classifier import best_words
from avsr.models.hypothesis import Hypothesis
from avsr.search.ctc_prefix import CTCPrefixScorer
from avsr.search.scorers import Scorer
from avsr.search.searcher import Searcher

MAX_IGNORED_GAP = 2  # missing frames per clip; codecs pad by this much, and no word fits in it
_MIN_BEAM = 8  # where the models disagree, the best prefix often leads to a worse sentence
_MAX_SPIKE_OFFSET = 4  # frames by which two models' spikes for one token may differ


class ModelOutput(NamedTuple):
    """One model's outputs for a batch of clips, with its searcher and its weight in the fusion."""

    searcher: Searcher
    weight: float
    output: Stream  # of the encoder
    ctc: Tensor | None  # (B, T, vocabulary) CTC log-probabilities, if the model has a CTC head
    has_gaps: bool  # its stream is absent for more than `MAX_IGNORED_GAP` frames

    @classmethod
    def of(cls, searcher: Searcher, weight: float, output: Stream, has_gaps: bool) -> "ModelOutput":
        return cls(searcher, weight, output, searcher.ctc_log_probs(output), has_gaps)


def drop_incomplete_streams(audio: Stream, video: Stream) -> tuple[Stream, Stream]:
    """Mark a stream that has gaps as absent for the whole clip.

    This is needed when one model has no CTC head, since only CTC scores can be replaced inside a
    gap. If both streams have gaps, the more complete one is kept. Up to half of the audio may be
    missing, because its gaps are digital silence, which mostly falls in pauses.
    """
    audio_frames, video_frames = audio.present.sum(1), video.present.sum(1)
    audio_usable, video_usable = (
        2 * audio_frames >= audio.lengths,
        video_frames + MAX_IGNORED_GAP >= video.lengths,
    )
    return (
        audio._replace(
            present=audio.present & (audio_usable | (audio_frames >= video_frames))[:, None]
        ),
        video._replace(
            present=video.present
            & (video_usable | (video_frames > audio_frames) & ~audio_usable)[:, None]
        ),
    )


def fused_search(first: ModelOutput, second: ModelOutput) -> list[list[Hypothesis]]:
    """Return each clip's best hypotheses, using the first model's grammar and language model."""
    searcher, lengths = first.searcher, first.output.lengths
    if searcher.method.kind == "classifier":
        return best_words(_fused_words([first, second]), lengths, searcher.config.nbest)
    full_scorers, partial_scorers = list[Scorer](), list[Scorer]()
    for own, other in ((first, second), (second, first)):
        if not own.weight:
            continue
        filled = _ctc_with_gaps_filled(own, other)
        if own.has_gaps and filled is not None:  # only CTC scores can be replaced in a gap
            full_scorers.append(CTCPrefixScorer(own.weight, filled, lengths))
        else:
            ctc = own.ctc if filled is None else filled
            full_scorer, *rest = own.searcher.scorers(own.weight, own.output, ctc)
            full_scorers.append(full_scorer)
            partial_scorers += rest
    beam = max(searcher.config.beam, _MIN_BEAM)
    return searcher.beam_search(full_scorers, partial_scorers, first.output, beam)


def _fused_words(model_outputs: Sequence[ModelOutput]) -> Tensor:
    """Fuse two word classifiers into (B, vocabulary) log-probabilities.

    Each model's weight is scaled by the number of frames in which its stream is present.
    """
    weights = torch.stack([each.weight * each.output.present.sum(1) for each in model_outputs])
    log_probs = torch.stack(
        [head(x.output)[:, 1:] for x in model_outputs if (head := x.searcher.self_decoding)]
    )
    fused = (log_probs * (weights / weights.sum(0))[..., None]).sum(0)
    return F.pad(fused, (1, 0), value=-torch.inf)


def _ctc_with_gaps_filled(own: ModelOutput, other: ModelOutput) -> Tensor | None:
    """A model's CTC log-probabilities, with the other model's in its gaps; None if either has none.

    The two are cross-faded next to a gap. Otherwise a token whose two spikes lie on different sides
    of the gap's edge would be lost or doubled.
    """
    if own.ctc is None or other.ctc is None:
        return None
    absent = own.output.mask & ~own.output.present
    near = F.avg_pool1d(absent.float(), 2 * _MAX_SPIKE_OFFSET + 1, 1, _MAX_SPIKE_OFFSET)
    share = (near.masked_fill(absent, 1) * other.output.present)[..., None]
    return torch.logaddexp(own.ctc + (1 - share).log(), other.ctc + share.log())
