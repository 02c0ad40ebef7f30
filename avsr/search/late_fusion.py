"""One search over the weighted scores of two models.

It goes a token at a time: two models' CTC spikes fall on different frames, so their frames cannot
simply be added.
"""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional as F

from avsr.data.batch import Stream
from avsr.search.ctc_prefix import CTCPrefixScorer
from avsr.search.scorers import Scorer
from avsr.search.searcher import Searcher, best_words
from avsr.search.word_times import Found

SLIGHT_GAP = 2  # frames in a clip: codecs pad by as much, and no word fits
_LEAST_BEAM = 8  # where the models disagree, the best beginning is often not the best sentence
_SPIKES_APART = 4  # frames by which two models' spikes for one token may differ


class Opinion(NamedTuple):
    """What one model makes of some clips, each of which has its stream at some frame."""

    searcher: Searcher
    weight: float
    output: Stream
    ctc: Tensor | None  # what the head `searcher.ctc` makes of `output`
    has_gaps: bool  # its stream is absent for more than a slight gap


def without_the_broken(audio: Stream, video: Stream) -> tuple[Stream, Stream]:
    """For models that cannot be kept out of a gap, since one of the two has no CTC head.

    A stream with gaps is marked absent for the whole clip, unless it is the better of two such.
    Sound may lack up to half: its gaps are digital silence, which is mostly pauses.
    """
    heard, seen = audio.present.sum(1), video.present.sum(1)
    hears, sees = 2 * heard >= audio.lengths, seen + SLIGHT_GAP >= video.lengths
    return (
        audio._replace(present=audio.present & (hears | (heard >= seen))[:, None]),
        video._replace(present=video.present & (sees | (seen > heard) & ~hears)[:, None]),
    )


def fused_search(first: Opinion, second: Opinion) -> list[list[Found]]:
    """Each clip's best hypotheses, under the first searcher's grammar and language model."""
    searcher, lengths = first.searcher, first.output.lengths
    if searcher.classifier:
        return best_words(_fused_words([first, second]), lengths, searcher.config.nbest)
    proposers, judges = list[Scorer](), list[Scorer]()
    for own, other in ((first, second), (second, first)):
        if not own.weight:
            continue
        patched = _patched(own, other)
        if own.has_gaps and patched is not None:  # its other heads would have a say in the gaps
            proposers.append(CTCPrefixScorer(own.weight, patched, lengths))
        else:
            ctc = own.ctc if patched is None else patched
            proposer, *rest = own.searcher.scorers(own.weight, own.output, ctc)
            proposers.append(proposer)
            judges += rest
    beam = max(searcher.config.beam, _LEAST_BEAM)
    return searcher.beam_search(proposers, judges, first.output, beam)


def _fused_words(opinions: Sequence[Opinion]) -> Tensor:
    """(B, vocabulary). A model's weight shrinks with the share of frames that it lacks."""
    weights = torch.stack([each.weight * each.output.present.sum(1) for each in opinions])
    log_probs = torch.stack(
        [head(each.output)[:, 1:] for each in opinions if (head := each.searcher.classifier)]
    )
    fused = (log_probs * (weights / weights.sum(0))[..., None]).sum(0)
    return F.pad(fused, (1, 0), value=-torch.inf)


def _patched(own: Opinion, other: Opinion) -> Tensor | None:
    """A model's CTC log-probabilities, with the other's in its gaps; None unless both have them.

    Beside a gap the two are mixed. A token whose two spikes lie on either side of the gap's edge
    would otherwise be lost or doubled.
    """
    if own.ctc is None or other.ctc is None:
        return None
    absent = own.output.mask & ~own.output.present
    near = F.avg_pool1d(absent.float(), 2 * _SPIKES_APART + 1, 1, _SPIKES_APART)
    share = (near.masked_fill(absent, 1) * other.output.present)[..., None]
    return torch.logaddexp(own.ctc + (1 - share).log(), other.ctc + share.log())
