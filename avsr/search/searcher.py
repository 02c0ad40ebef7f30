"""Chooses and runs the search that suits a model's heads and the `search` settings."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

import torch
from torch import Tensor

from avsr.data.batch import Stream
from avsr.errors import UserError
from avsr.models.hypothesis import Hypothesis, TokenSpan
from avsr.models.model import Model
from avsr.models.parts import Decoder
from avsr.search.alignment import align
from avsr.search.automaton import Automaton
from avsr.search.beam import BeamSearch
from avsr.search.best_path import Viterbi, collapse
from avsr.search.config import HEAD_KINDS, HeadKind, Method, SearchConfig
from avsr.search.ctc_prefix import CTCPrefixScorer
from avsr.search.grammar_scorer import ArcTable, GrammarScorer
from avsr.search.scorers import DecoderScorer, LengthBonus, Scorer
from avsr.search.soft_alignment import align_softly
from avsr.search.transducer import transducer_search
from avsr.search.transducer_prefix import TransducerPrefixScorer


def searchable_heads(model: Model) -> tuple[HeadKind, ...]:
    """The kinds of head that a search can use in this model."""
    return tuple(kind for kind in HEAD_KINDS if model.output_head(kind))


class Searcher:
    """Decodes one model's encoder output into hypotheses.

    `automaton` restricts the sentences. With `may_be_silent`, the empty sentence is allowed too.
    A `Stream` is a padded batch of B clips of T frames, with their lengths.
    """

    def __init__(
        self,
        config: SearchConfig,
        model: Model,
        vocabulary: int,
        lm: Decoder | None = None,
        automaton: Automaton | None = None,
        may_be_silent: bool = False,
    ) -> None:
        if not (heads := searchable_heads(model)):
            raise UserError("the model has no head that a search can read; add a ctc head")
        self.config, self.vocabulary, self.may_be_silent = config, vocabulary, may_be_silent
        self.method = Method.of(config, heads, automaton is not None, lm is not None)
        kind, self.self_decoding = self.method.kind, model.output_head("classifier", "custom")
        self.ctc = None if self.self_decoding else model.output_head("ctc")
        self.decoder = model.output_head("decoder") if kind in ("attention", "joint") else None
        self.transducer = model.output_head("transducer") if kind == "transducer" else None
        frames = None if self.self_decoding else model.output_head("frame_classifier")
        self.frame_classifier = frames if frames and frames.is_trained else None
        self.lm = lm if config.lm_weight else None
        self.viterbi = Viterbi(automaton) if automaton and kind == "greedy" else None
        if automaton and may_be_silent:
            automaton = replace(automaton, finals=automaton.finals | {0})
        self.automaton, self.device = automaton, next(model.parameters()).device

    @cached_property
    def _arcs(self) -> ArcTable | None:
        return ArcTable(self.automaton, self.vocabulary, self.device) if self.automaton else None

    def ctc_log_probs(self, output: Stream) -> Tensor | None:
        """(B, T, vocabulary) from the (B, T, dim) encoder output, if the model has a CTC head."""
        return self.ctc(output) if self.ctc else None

    def __call__(self, output: Stream, ctc: Tensor | None) -> list[list[Hypothesis]]:
        """Return each clip's hypotheses, best first.

        `output` is the (B, T, dim) encoder output, and `ctc` its CTC log-probabilities, if any.
        """
        config = self.config
        if head := self.self_decoding:
            found = head.decode(output, config.nbest)
            if any(len(each.alignment) != len(each.tokens) for clip in found for each in clip):
                raise UserError(
                    f"{type(head).__name__}.decode: a hypothesis has no times for its tokens; give "
                    "it an alignment with one TokenSpan for each token"
                )
            return found
        if self.transducer:
            return transducer_search(
                self.transducer,
                output,
                config.beam,
                config.nbest,
                self.automaton,
                config.max_tokens,
            )
        if ctc is not None and self.method.kind == "greedy":
            return self._best_paths(ctc, output.lengths.tolist())
        full_scorer, *partial_scorers = self.scorers(1, output, ctc)
        return self.beam_search([full_scorer], partial_scorers, output, config.beam)

    def _best_paths(self, ctc: Tensor, lengths: list[int]) -> list[list[Hypothesis]]:
        peaks, labels = (each.cpu().numpy() for each in ctc.max(2))
        log_probs, results = (ctc.cpu() if self.viterbi else ctc), []
        for row, length in enumerate(lengths):
            best = Hypothesis(collapse(labels[row, :length]), peaks[row, :length].sum().item())
            if self.viterbi and (best.tokens or not self.may_be_silent):
                best = self.viterbi(log_probs[row, :length].numpy())
            results.append([best] if best.score > -torch.inf else [])
        return results

    def token_times(
        self, hypotheses: list[Hypothesis], output: Stream, ctc: Tensor | None
    ) -> list[Sequence[TokenSpan]]:
        """The start and end frames of each token, given one hypothesis for each clip.

        They come from CTC forced alignment if possible, else from the search that found the
        hypothesis, and else from attention weights or frame posteriors (`align_softly`).
        """
        times = [each.alignment for each in hypotheses]
        if ctc is not None:
            aligned = align([each.tokens for each in hypotheses], ctc, output.lengths.tolist())
            times = [spikes or own for spikes, own in zip(aligned, times, strict=True)]
        if rows := [row for row, each in enumerate(hypotheses) if each.tokens and not times[row]]:
            head = self.transducer or self.decoder
            source = head if ctc is None else ctc[rows]
            assert source is not None
            clips = Stream(*(each[rows] for each in output))
            aligned = align_softly([hypotheses[row] for row in rows], clips, source)
            for row, own in zip(rows, aligned, strict=True):
                times[row] = own
        return times

    def scorers(self, weight: float, output: Stream, ctc: Tensor | None) -> list[Scorer]:
        """The model's scorers, whose weights sum to `weight`.

        The first scores the whole vocabulary. Any other is partial: it scores only the best tokens.
        """
        if self.transducer:
            return [TransducerPrefixScorer(weight, self.transducer, output)]
        share = {"attention": 0, "joint": self.config.ctc_weight}.get(self.method.kind, 1)
        scorers = list[Scorer]()
        if self.decoder:
            scorers.append(DecoderScorer(weight * (1 - share), self.decoder, output))
        if ctc is not None and share:
            scorers.append(CTCPrefixScorer(weight * share, ctc, output.lengths))
        return scorers

    def beam_search(
        self, full_scorers: list[Scorer], partial_scorers: list[Scorer], output: Stream, beam: int
    ) -> list[list[Hypothesis]]:
        """Search with the given scorers, plus any language model, grammar and length bonus."""
        config, lengths = self.config, output.lengths
        limits = lengths.clamp(max=config.max_tokens) if config.max_tokens else lengths
        pre_beam = (config.pre_beam or int(1.5 * beam)) if partial_scorers else None
        aligned = any(isinstance(each, CTCPrefixScorer) for each in full_scorers + partial_scorers)
        full_scorers, partial_scorers = full_scorers.copy(), partial_scorers.copy()
        if self.lm:
            group = full_scorers if config.lm_in_pre_beam else partial_scorers
            group.append(DecoderScorer(config.lm_weight, self.lm, output))
        if self._arcs:
            full_scorers.append(GrammarScorer(self._arcs, limits, lengths if aligned else None))
        if config.length_bonus:
            partial_scorers.append(
                LengthBonus(config.length_bonus, self.vocabulary, lengths.device)
            )
        settings = beam, pre_beam, config.nbest, config.length_normalised
        return BeamSearch(full_scorers, partial_scorers, *settings)(limits)
