"""Decodes encoder outputs into timed sentences, using one model or a late fusion of two."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from torch import Tensor

from avsr.data.batch import Stream
from avsr.models.heads.frame_classifier import FrameClassifier
from avsr.models.hypothesis import Hypothesis, TokenSpan
from avsr.models.model import Model
from avsr.search.alignment import align
from avsr.search.late_fusion import (
    MAX_IGNORED_GAP,
    ModelOutput,
    drop_incomplete_streams,
    fused_search,
)
from avsr.search.searcher import Searcher
from avsr.search.soft_alignment import align_softly
from avsr.search.word_times import Word, timed_words
from avsr.text.tokenizer import Tokenizer


class Sentence(NamedTuple):
    """One entry of a clip's n-best list."""

    words: list[Word]
    score: float  # the search's weighted sum of log-probabilities

    @property
    def text(self) -> str:
        return " ".join(each.word for each in self.words)


class ModelDecoder:
    """One model's searcher, together with the heads that align its hypotheses."""

    def __init__(self, model: Model, searcher: Searcher, tokenizer: Tokenizer) -> None:
        self.searcher, self.tokenizer = searcher, tokenizer
        frames = None if searcher.self_decoding else model.output_head(FrameClassifier)
        self.frames = frames if frames and frames.trained else None

    def model_output(self, output: Stream, weight: float, has_gaps: bool) -> ModelOutput:
        """Bundle an encoder output with its CTC log-probabilities, ready for a search."""
        ctc = self.searcher.ctc(output) if self.searcher.ctc else None
        return ModelOutput(self.searcher, weight, output, ctc, has_gaps)

    def add_word_times(
        self, found: list[list[Hypothesis]], output: Stream, ctc: Tensor | None
    ) -> list[list[Sentence]]:
        """Align each clip's hypotheses with this model, and group their tokens into timed words."""
        lengths, results = output.lengths.tolist(), [list[Sentence]() for _ in found]
        frames = self.frames(output) if self.frames else None
        for rank in range(max(map(len, found))):
            hypotheses = [each[rank] if rank < len(each) else Hypothesis([], 0) for each in found]
            alignment = self._token_times(hypotheses, output, ctc)
            spans = [list[TokenSpan]()] * len(found)
            if frames is not None:
                spans = align([each.tokens for each in hypotheses], frames, lengths)
            for row, hypothesis in enumerate(hypotheses):
                if rank < len(found[row]):
                    words = timed_words(
                        hypothesis.tokens, self.tokenizer, alignment[row], spans[row]
                    )
                    results[row].append(Sentence(words, hypothesis.score))
        return results

    def _token_times(
        self, hypotheses: list[Hypothesis], output: Stream, ctc: Tensor | None
    ) -> list[Sequence[TokenSpan]]:
        """Use CTC alignment if possible, else the search's own times, else soft alignment."""
        times = [each.alignment for each in hypotheses]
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


def decode_clips(
    decoders: Sequence[ModelDecoder], outputs: Sequence[Stream], weights: Sequence[float]
) -> list[list[Sentence]]:
    """Return each clip's n-best list, using every model whose stream is present in that clip.

    The arguments have one entry for each model. In a late fusion, the audio model comes first.
    """
    if len(decoders) > 1 and not all(x.searcher.ctc or x.searcher.self_decoding for x in decoders):
        outputs = drop_incomplete_streams(*outputs)
    # Clips are searched together if each model's stream is alike in them: complete, with gaps, or
    # absent.
    groups: dict[tuple[tuple[int, bool], ...], list[int]] = defaultdict(list)
    counts, lengths = [x.present.sum(1).tolist() for x in outputs], outputs[0].lengths.tolist()
    for row, length in enumerate(lengths):
        present = {at: each[row] for at, each in enumerate(counts) if each[row]}
        if key := tuple((at, count + MAX_IGNORED_GAP < length) for at, count in present.items()):
            groups[key].append(row)

    results: list[list[Sentence]] = [[] for _ in lengths]
    for key, rows in groups.items():
        model_outputs = {
            decoders[at]: decoders[at].model_output(
                Stream(*(each[rows] for each in outputs[at])), weights[at], has_gaps
            )
            for at, has_gaps in key
        }
        for row, sentences in zip(rows, _decode_group(model_outputs), strict=True):
            results[row] = sentences
    return results


def _decode_group(model_outputs: dict[ModelDecoder, ModelOutput]) -> list[list[Sentence]]:
    # Word times come from the model that has CTC, then no gaps, then the larger weight.
    decoder, best = max(
        model_outputs.items(), key=lambda x: (x[1].ctc is not None, not x[1].has_gaps, x[1].weight)
    )
    if len(model_outputs) > 1:
        found = fused_search(*model_outputs.values())
    else:
        found = decoder.searcher(best.output, best.ctc)
    return decoder.add_word_times(found, best.output, best.ctc)
