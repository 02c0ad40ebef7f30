"""Runs one saved model on mouth crops and audio, and returns words with their times."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from copy import copy
from dataclasses import replace
from typing import Self

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F
from torch.nn.attention import SDPBackend, sdpa_kernel

from avsr.console import log
from avsr.data.batch import BOUNDARY, Stream, collate_streams
from avsr.data.example import Example
from avsr.data.streams import VIEWS, View, source_of
from avsr.errors import UserError
from avsr.models.hypothesis import Hypothesis, TokenSpan
from avsr.recognizers.neural.base import SavedRecognizer, Sentence
from avsr.recognizers.neural.blend import blend_outputs
from avsr.recognizers.optimise import inference_precision, optimised_for_inference
from avsr.recognizers.saved import SavedModel
from avsr.search.alignment import align
from avsr.search.automaton import Automaton
from avsr.search.config import HeadKind, Method, SearchConfig
from avsr.search.forced import forced_scores
from avsr.search.searcher import Searcher, searchable_heads
from avsr.search.spelling import Speller
from avsr.search.word_times import Word, timed_words

# Not cuDNN's attention, which compiles a kernel for each new shape, and so for each search step.
_ATTENTION = [SDPBackend.FLASH_ATTENTION, SDPBackend.EFFICIENT_ATTENTION, SDPBackend.MATH]

# On a CPU, a network with fewer than _SMALL_PARAMETERS uses one thread for its search, and for any
# batch of fewer than _SMALL_BATCH_FRAMES. The operators are then so small that threads mostly wait
# for each other, which stalls them if another program is using a core.
_SMALL_PARAMETERS, _SMALL_BATCH_FRAMES = 10_000_000, 1000


class NeuralRecognizer(SavedRecognizer[Stream]):
    """Recognizes batches of clips with one saved model.

    It runs its own copy of the network. A `view` selects video ("v"), audio ("a") or both ("av").
    `share_weights` saves memory by sharing tensors with `saved`, which must then stay unchanged.
    """

    def __init__(
        self,
        saved: SavedModel,
        search: SearchConfig,
        device: torch.device,
        share_weights: bool = False,
    ) -> None:
        size = sum(x.numel() for each in (saved.model, saved.lm) if each for x in each.parameters())
        precision = inference_precision(search.precision, device, size)
        self.device, self.bfloat16 = device, precision == "bf16"
        self.model = optimised_for_inference(saved.model, device, precision, share_weights)
        self.lm = saved.lm and optimised_for_inference(saved.lm, device, precision, share_weights)
        self.config, self.tokenizer = saved.config, saved.tokenizer
        self._own_grammar, self._training_words = saved.grammar, saved.words
        self.heads = searchable_heads(self.model)
        self.is_small = device.type == "cpu" and size < _SMALL_PARAMETERS
        self._set_search(search, free_speech=False)

    def with_search(self, search: SearchConfig, free_speech: bool = False) -> Self:
        recognizer = copy(self)
        vars(recognizer).pop("_grammar_and_free", None)
        recognizer._set_search(search, free_speech)
        return recognizer

    def _set_search(self, search: SearchConfig, free_speech: bool) -> None:
        self.search = search = usable_search(search, self.heads, bool(self.lm))
        self.batch_frames = search.max_batch_frames(self.device.type != "cpu")
        self.method = Method.of(search, self.heads, bool(self._own_grammar), bool(self.lm))
        self.grammar = self._own_grammar if self.method.grammar else None
        automaton, lm = None, self.lm if self.method.lm else None
        if self.grammar:
            automaton = Automaton.from_grammar(self.grammar, self.tokenizer, free_speech)
        vocabulary = len(self.tokenizer)
        self.searcher = Searcher(search, self.model, vocabulary, lm, automaton, free_speech)
        self._speller = None
        # The words of a grammar or of a word classifier need no correction.
        if search.spelling and not (self.grammar or self.method.kind == "classifier"):
            if not self._training_words:
                raise UserError(
                    "search.spelling: the model has no words.txt; put one in its folder, with a "
                    "word and its count on each line"
                )
            self._speller = Speller(self._training_words)

    @contextmanager
    def inference(
        self, frames: int = 0, memory_settings: str = "search.gpu_batch_frames or search.beam"
    ) -> Iterator[None]:
        """Set no_grad, autocast and threads. `frames` is the batch size, or 0 during a search."""
        threads = torch.get_num_threads()
        if one_thread := threads > 1 and self.is_small and frames < _SMALL_BATCH_FRAMES:
            torch.set_num_threads(1)
        try:
            with (
                torch.no_grad(),
                torch.autocast(self.device.type, torch.bfloat16, self.bfloat16),
                sdpa_kernel(_ATTENTION),
            ):
                yield
        except torch.OutOfMemoryError:
            raise UserError(f"the GPU ran out of memory; lower {memory_settings}") from None
        finally:
            if one_thread:
                torch.set_num_threads(threads)

    def embed(self, examples: Sequence[Example], sources: Iterable[str]) -> dict[str, Stream]:
        sources = set(map(source_of, sources))
        wanted = [name for name in self.model.frontends if source_of(name) in sources]
        with self.inference(sum(map(len, examples)), "search.batch_frames"):
            streams = collate_streams(examples, wanted)
            embedded = {name: self._embed_in_parts(name, x) for name, x in streams.items()}
            if embedded and self.model.config.word_boundary:
                boundary = collate_streams(examples, [BOUNDARY])[BOUNDARY]
                embedded |= self.model.embed(BOUNDARY, boundary.to(self.device))
        return embedded

    def _embed_in_parts(self, name: str, stream: Stream) -> Stream:
        """Embed a few clips at a time, since a frontend needs far more memory than a search."""
        clips, parts = max(1, self.search.batch_frames // stream.x.shape[1]), []
        for x, lengths, present in zip(*(each.split(clips) for each in stream), strict=True):
            longest = int(lengths.max())
            part = Stream(
                *(each.contiguous() for each in (x[:, :longest], lengths, present[:, :longest]))
            )
            parts.append(self.model.embed(name, part.to(self.device))[name])
        return _concatenate(parts)

    def encode(self, embedded: dict[str, Stream], view: View) -> Stream:
        """Fuse the embedded streams of `view`, and return the (B, T, dim) encoder output."""
        with self.inference(next(iter(embedded.values())).present.numel()):
            if view == "av" and self.model.fusion:
                # This corrects any audio-video offset.
                embedded = self.model.fusion.synchronised(embedded)
            can_blend = view == "av" and self.search.blend and "a" in self.config.streams
            if can_blend and (ctc := self.model.output_head("ctc")):
                views: list[View] = ["av", "a", "v"] if "v" in self.config.streams else ["av", "a"]
                stacked = self.model.combine(embedded, views)["output"]
                return blend_outputs(ctc, *map(Stream, *(x.chunk(len(views)) for x in stacked)))
            return self.model.combine(embedded, [view])["output"]

    def decode(self, encoded: Stream) -> list[list[Sentence]]:
        results = [list[Sentence]() for _ in encoded.lengths]
        if rows := encoded.present.any(1).nonzero()[:, 0].tolist():
            with self.inference():
                output = Stream(*(each[rows] for each in encoded))
                ctc = self.searcher.ctc_log_probs(output)
                found = self.timed_sentences(self.searcher(output, ctc), output, ctc)
            for row, sentences in zip(rows, found, strict=True):
                results[row] = sentences
        return results

    def timed_sentences(
        self, found: list[list[Hypothesis]], output: Stream, ctc: Tensor | None
    ) -> list[list[Sentence]]:
        """Align each clip's hypotheses with this model, and group their tokens into timed words."""
        lengths, results = output.lengths.tolist(), [list[Sentence]() for _ in found]
        head = self.searcher.frame_classifier
        frames = head(output) if head else None
        for rank in range(max(map(len, found))):
            hypotheses = [each[rank] if rank < len(each) else Hypothesis([], 0) for each in found]
            alignment = self.searcher.token_times(hypotheses, output, ctc)
            spans = [list[TokenSpan]()] * len(found)
            if frames is not None:
                spans = align([each.tokens for each in hypotheses], frames, lengths)
            for row, (tokens, score, *_) in enumerate(hypotheses):
                if rank < len(found[row]):
                    words = timed_words(tokens, self.tokenizer, alignment[row], spans[row])
                    if self._speller:
                        words = [replace(x, word=self._speller.correct(x.word)) for x in words]
                    results[row].append(Sentence(words, score))
        return results

    def hypotheses(
        self, example: Example, view: View
    ) -> tuple[list[Sentence], Callable[[Sequence[Sequence[str]]], np.ndarray]]:
        """One clip's n-best list, and a function that scores other sentences on the same clip.

        A sentence is a sequence of lower-case words. One that the model cannot give scores -inf.
        """
        output = self.encode(self.embed([example], VIEWS[view]), view)
        [nbest] = self.decode(output)

        def log_probs(sentences: Sequence[Sequence[str]]) -> np.ndarray:
            if self.searcher.self_decoding:  # such a head scores only its own hypotheses
                known = {tuple(each.text.lower().split()): each.score for each in nbest}
                return np.array([known.get(tuple(each), -np.inf) for each in sentences])
            spell = self.tokenizer.spell
            spelt = [[spell(word) or spell(word.upper()) for word in each] for each in sentences]
            tokens = [[token for word in each for token in word] for each in spelt]
            with self.inference():
                scorers = self.searcher.scorers(1, output, self.searcher.ctc_log_probs(output))
                scores = forced_scores(scorers, tokens, self.device).cpu().numpy()
            return np.where([all(each) for each in spelt], scores, -np.inf)

        return nbest, log_probs

    def align(self, examples: Sequence[Example], view: View) -> list[list[Word]]:
        if not (self.searcher.frame_classifier and (embedded := self.embed(examples, VIEWS[view]))):
            return [[] for _ in examples]
        output, results = self.encode(embedded, view), []
        sentences = [self.tokenizer.encode(each.text) for each in examples]
        with self.inference():
            frames = self.searcher.frame_classifier(output)
            aligned = align(sentences, frames, output.lengths.tolist())
        present = output.present.any(1).tolist()
        for example, tokens, spans, has_input in zip(
            examples, sentences, aligned, present, strict=True
        ):
            words = timed_words(tokens, self.tokenizer, spans, spans) if has_input else []
            results.append(words if [each.word for each in words] == example.text.split() else [])
        return results


def usable_search(search: SearchConfig, heads: Sequence[HeadKind], has_lm: bool) -> SearchConfig:
    """For a transducer, which supports neither, zero the LM weight and length bonus, and warn."""
    is_transducer = Method.of(search, heads, False, has_lm).kind == "transducer"
    if is_transducer and (search.length_bonus or (has_lm and search.lm_weight)):
        log.warning("the transducer's search uses no language model or length bonus")
        return search.model_copy(update={"length_bonus": 0.0, "lm_weight": 0.0})
    return search


def _concatenate(parts: Sequence[Stream]) -> Stream:
    """Pad (B, T, dim) streams to the same T, and join them into one batch."""
    frames = max(each.x.shape[1] for each in parts)
    return Stream(
        torch.cat([F.pad(each.x, (0, 0, 0, frames - each.x.shape[1])) for each in parts]),
        torch.cat([each.lengths for each in parts]),
        torch.cat([F.pad(each.present, (0, frames - each.x.shape[1])) for each in parts]),
    )
