"""Encoded clips to timed sentences: by one model's heads, or by those of two together."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from torch import Tensor

from avsr.data.batch import Stream
from avsr.models.heads.frame_classifier import FrameClassifier
from avsr.models.model import Model
from avsr.search.alignment import align
from avsr.search.late_fusion import SLIGHT_GAP, Opinion, fused_search, without_the_broken
from avsr.search.searcher import Searcher
from avsr.search.soft_alignment import align_softly
from avsr.search.word_times import Found, Guess, Word, timed_words
from avsr.text.tokenizer import Tokenizer


class Sentence(NamedTuple):
    words: list[Word]
    score: float  # the search's weighted sum of log-probabilities

    @property
    def text(self) -> str:
        return " ".join(each.word for each in self.words)


class ModelReader:
    def __init__(self, model: Model, searcher: Searcher, tokenizer: Tokenizer) -> None:
        self.searcher, self.tokenizer = searcher, tokenizer
        frames = None if searcher.classifier else model.output_head(FrameClassifier)
        self.frames = frames if frames and frames.trained else None

    def opinion(self, output: Stream, weight: float, has_gaps: bool) -> Opinion:
        ctc = self.searcher.ctc(output) if self.searcher.ctc else None
        return Opinion(self.searcher, weight, output, ctc, has_gaps)

    def timed(
        self, found: list[list[Found]], output: Stream, ctc: Tensor | None
    ) -> list[list[Sentence]]:
        """The hypotheses' words, by this model's alignment."""
        lengths, results = output.lengths.tolist(), [list[Sentence]() for _ in found]
        frames = self.frames(output) if self.frames else None
        for rank in range(max(map(len, found))):
            hypotheses = [each[rank] if rank < len(each) else Found([], 0) for each in found]
            guesses = self._token_times(hypotheses, output, ctc)
            spans = [list[Guess]()] * len(found)
            if frames is not None:
                spans = align([each.tokens for each in hypotheses], frames, lengths)
            for row, hypothesis in enumerate(hypotheses):
                if rank < len(found[row]):
                    words = timed_words(hypothesis.tokens, self.tokenizer, guesses[row], spans[row])
                    results[row].append(Sentence(words, hypothesis.score))
        return results

    def _token_times(
        self, hypotheses: list[Found], output: Stream, ctc: Tensor | None
    ) -> list[Sequence[Guess]]:
        """By CTC's forced alignment, or else from the search, or else by a soft alignment."""
        times = [each.guesses for each in hypotheses]
        if ctc is not None:
            aligned = align([each.tokens for each in hypotheses], ctc, output.lengths.tolist())
            times = [spikes or own for spikes, own in zip(aligned, times, strict=True)]
        if rows := [row for row, each in enumerate(hypotheses) if each.tokens and not times[row]]:
            head = self.searcher.transducer or self.searcher.decoder
            source = head if ctc is None else ctc[rows]
            assert source is not None
            clips = Stream(*(each[rows] for each in output))
            aligned = align_softly([hypotheses[row] for row in rows], clips, source)
            for row, own in zip(rows, aligned, strict=True):
                times[row] = own
        return times


def read_clips(
    readers: Sequence[ModelReader], outputs: Sequence[Stream], weights: Sequence[float]
) -> list[list[Sentence]]:
    """Each clip's sentences, from those of the one or two models that have any frame of it.

    Of two, the model of the sound comes first.
    """
    if len(readers) > 1 and not all(x.searcher.ctc or x.searcher.classifier for x in readers):
        outputs = without_the_broken(*outputs)
    # Clips are searched together if the same models have them whole, with gaps, or not at all.
    groups: dict[tuple[tuple[int, bool], ...], list[int]] = defaultdict(list)
    counts, lengths = [x.present.sum(1).tolist() for x in outputs], outputs[0].lengths.tolist()
    for row, length in enumerate(lengths):
        present = {at: each[row] for at, each in enumerate(counts) if each[row]}
        if key := tuple((at, count + SLIGHT_GAP < length) for at, count in present.items()):
            groups[key].append(row)

    results: list[list[Sentence]] = [[] for _ in lengths]
    for key, rows in groups.items():
        opinions = {
            readers[at]: readers[at].opinion(
                Stream(*(each[rows] for each in outputs[at])), weights[at], has_gaps
            )
            for at, has_gaps in key
        }
        for row, sentences in zip(rows, _read_group(opinions), strict=True):
            results[row] = sentences
    return results


def _read_group(opinions: dict[ModelReader, Opinion]) -> list[list[Sentence]]:
    # The model that gives the times.
    reader, best = max(
        opinions.items(), key=lambda x: (x[1].ctc is not None, not x[1].has_gaps, x[1].weight)
    )
    if len(opinions) > 1:
        found = fused_search(*opinions.values())
    else:
        found = reader.searcher(best.output, best.ctc)
    return reader.timed(found, best.output, best.ctc)
