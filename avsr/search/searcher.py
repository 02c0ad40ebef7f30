"""The search that a model's heads and the settings call for."""

import math
from dataclasses import replace
from functools import cached_property

import torch
from torch import Tensor

from avsr.data.batch import Stream
from avsr.errors import UserError
from avsr.models.heads.classifier import Classifier
from avsr.models.heads.ctc import CTC
from avsr.models.heads.transducer import Transducer
from avsr.models.model import Model
from avsr.models.parts import Decoder, Head
from avsr.search.automaton import Automaton
from avsr.search.beam import BeamSearch
from avsr.search.best_path import Viterbi, collapse
from avsr.search.config import Method, Reader, SearchConfig
from avsr.search.ctc_prefix import CTCPrefixScorer
from avsr.search.grammar_scorer import ArcTable, GrammarScorer
from avsr.search.pair import ModelPair
from avsr.search.scorers import DecoderScorer, LengthBonus, Scorer
from avsr.search.transducer import transducer_search
from avsr.search.transducer_prefix import TransducerPrefixScorer
from avsr.search.word_times import Found, Guess

_HEADS: dict[Reader, type[Head]] = {
    "ctc": CTC,
    "decoder": Decoder,
    "transducer": Transducer,
    "classifier": Classifier,
}
_FEWEST_WORDS = 10  # that a classifier lists, for top-10 accuracy


def readers_of(model: Model | ModelPair) -> tuple[Reader, ...]:
    return tuple(name for name, kind in _HEADS.items() if model.output_head(kind))


def best_words(log_probs: Tensor, lengths: Tensor, nbest: int) -> list[list[Found]]:
    """From a classifier's (B, vocabulary) log-probabilities. A word spans its clip."""
    scores, tokens = log_probs.topk(min(max(nbest, _FEWEST_WORDS), log_probs.shape[1] - 1))
    return [
        [
            Found([token], score, [Guess(0, length, math.exp(score))])
            for token, score in zip(*best, strict=True)
        ]
        for length, *best in zip(lengths.tolist(), tokens.tolist(), scores.tolist(), strict=True)
    ]


class Searcher:
    """With `may_be_silent`, a clip may hold no sentence of the automaton at all."""

    def __init__(
        self,
        config: SearchConfig,
        model: Model,
        vocabulary: int,
        lm: Decoder | None = None,
        automaton: Automaton | None = None,
        may_be_silent: bool = False,
    ) -> None:
        if not (readers := readers_of(model)):
            raise UserError("the model has no head that a search can read; add a ctc head")
        self.config, self.vocabulary, self.may_be_silent = config, vocabulary, may_be_silent
        self.method = Method.of(config, readers, automaton is not None, lm is not None)
        kind, self.classifier = self.method.kind, model.output_head(Classifier)
        self.ctc = None if self.classifier else model.output_head(CTC)
        self.decoder = model.output_head(Decoder) if kind in ("attention", "joint") else None
        self.transducer = model.output_head(Transducer) if kind == "transducer" else None
        self.lm = lm if config.lm_weight else None
        self.viterbi = Viterbi(automaton) if automaton and kind == "greedy" else None
        if automaton and may_be_silent:
            automaton = replace(automaton, finals=automaton.finals | {0})
        self.automaton, self.device = automaton, next(model.parameters()).device

    @cached_property
    def _arcs(self) -> ArcTable | None:
        return ArcTable(self.automaton, self.vocabulary, self.device) if self.automaton else None

    def __call__(self, output: Stream, ctc: Tensor | None) -> list[list[Found]]:
        """Each clip's best hypotheses. `ctc` is what the head `self.ctc` makes of `output`."""
        config = self.config
        if self.classifier:
            return best_words(self.classifier(output), output.lengths, config.nbest)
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
        proposer, *judges = self.scorers(1, output, ctc)
        return self.beam_search([proposer], judges, output, config.beam)

    def _best_paths(self, ctc: Tensor, lengths: list[int]) -> list[list[Found]]:
        peaks, labels = (each.cpu().numpy() for each in ctc.max(2))
        log_probs, results = (ctc.cpu() if self.viterbi else ctc), []
        for row, length in enumerate(lengths):
            path = collapse(
                labels[row, :length], labels[row, :length], peaks[row, :length].sum().item()
            )
            if self.viterbi and (path.tokens or not self.may_be_silent):
                path = self.viterbi(log_probs[row, :length].numpy())
            results.append([Found(path.tokens, path.score)] if path.score > -torch.inf else [])
        return results

    def scorers(self, weight: float, output: Stream, ctc: Tensor | None) -> list[Scorer]:
        """The model's own, which share `weight`. The first proposes tokens; any other judges."""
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
        self, proposers: list[Scorer], judges: list[Scorer], output: Stream, beam: int
    ) -> list[list[Found]]:
        """The language model, the grammar and the length bonus join the models' scorers."""
        config, lengths = self.config, output.lengths
        limits = lengths.clamp(max=config.max_tokens) if config.max_tokens else lengths
        pre_beam = (config.pre_beam or int(1.5 * beam)) if judges else None
        aligned = any(isinstance(each, CTCPrefixScorer) for each in proposers + judges)
        proposers, judges = proposers.copy(), judges.copy()
        if self.lm:
            proposers.append(DecoderScorer(config.lm_weight, self.lm, output))
        if self._arcs:
            proposers.append(GrammarScorer(self._arcs, limits, lengths if aligned else None))
        if config.length_bonus:
            judges.append(LengthBonus(config.length_bonus, self.vocabulary, lengths.device))
        clips = BeamSearch(proposers, judges, beam, pre_beam, config.nbest)(limits)
        return [[Found(h.tokens, h.score, log_probs=h.log_probs) for h in each] for each in clips]
