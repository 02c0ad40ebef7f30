"""Streams to timed words, with a saved model."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import NamedTuple

import torch
from torch.nn import functional as F
from torch.nn.attention import SDPBackend, sdpa_kernel

from avsr.console import log
from avsr.data.batch import BOUNDARY, Stream, collate_streams
from avsr.data.example import Example
from avsr.data.streams import VIEWS, View, source_of
from avsr.errors import UserError
from avsr.models.device import uses_bfloat16
from avsr.models.heads.ctc import CTC
from avsr.models.model import Model
from avsr.recognizers.blend import blended
from avsr.recognizers.optimise import optimised_for_inference
from avsr.recognizers.reader import ModelReader, Sentence, read_clips
from avsr.recognizers.saved import SavedModel
from avsr.search.alignment import align
from avsr.search.automaton import Automaton
from avsr.search.config import Method, SearchConfig
from avsr.search.pair import ModelPair
from avsr.search.searcher import Searcher, readers_of
from avsr.search.spelling import Speller
from avsr.search.word_times import Word, timed_words

_SINGLE_VIEWS: tuple[View, View] = ("v", "a")
# Not cuDNN's attention, which compiles a kernel for each new shape, and so for each search step.
_ATTENTION = [SDPBackend.FLASH_ATTENTION, SDPBackend.EFFICIENT_ATTENTION, SDPBackend.MATH]


class PairOutput(NamedTuple):
    """What `encode` gives for two models that are fused late."""

    video: Stream
    audio: Stream
    audio_weight: float


class Recognizer:
    """Recognition is `embed`, `encode` and `read_nbest`, which a caller may share among searches.

    With `free_speech`, a clip may hold any number of the grammar's sentences, or none.
    `batch_frames` says how many frames, padding included, a caller should give it at once.

    It runs its own copy of the model, so later changes to `saved` do not reach it. A caller who
    will make none can pass `share_weights`, which saves the memory of that copy.
    """

    def __init__(
        self,
        saved: SavedModel,
        search: SearchConfig,
        device: torch.device,
        free_speech: bool = False,
        share_weights: bool = False,
    ) -> None:
        self.device, self.bfloat16 = device, uses_bfloat16(search.precision, device)
        self.model = optimised_for_inference(saved.model, device, self.bfloat16, share_weights)
        self.batch_frames = search.frames_at_once(device.type != "cpu")
        self._frontend_frames = search.batch_frames
        tokenizer = saved.tokenizer
        self.method = Method.of(search, readers_of(self.model), bool(saved.grammar), bool(saved.lm))
        one_word = self.method.kind == "classifier"
        automaton = None
        if saved.grammar and self.method.grammar:
            automaton = Automaton.from_grammar(saved.grammar, tokenizer, free_speech)
        if self.method.kind == "transducer" and (
            search.length_bonus or (saved.lm and search.lm_weight)
        ):
            log.warning("the transducer's search uses no language model or length bonus")
            search = search.model_copy(update={"length_bonus": 0.0})
        lm = None
        if saved.lm and self.method.lm:
            lm = optimised_for_inference(saved.lm, device, share_weights=share_weights)
        model = self.model
        models = [model.audio, model.video] if isinstance(model, ModelPair) else [model]
        self.by_source = {"audio": models[0], "video": models[-1]}
        self.readers = [
            ModelReader(
                x, Searcher(search, x, len(tokenizer), lm, automaton, free_speech), tokenizer
            )
            for x in models
        ]
        trained = [x for x in reversed(_SINGLE_VIEWS) if x in saved.config.streams]
        self._blended: list[View] = ["av", *trained] if search.blend and "a" in trained else []
        self.speller = None
        if search.spelling and not (automaton or one_word):  # listed words need no correction
            if not saved.words:
                raise UserError(
                    "search.spelling: the model has no words.txt; put one in its folder, with a "
                    "word and its count on each line"
                )
            self.speller = Speller(saved.words)

    @contextmanager
    def _running(self, lower: str = "search.gpu_batch_frames or search.beam") -> Iterator[None]:
        try:
            with (
                torch.no_grad(),  # not inference_mode, under which autocast keeps no cast weights
                torch.autocast(self.device.type, torch.bfloat16, self.bfloat16),
                sdpa_kernel(_ATTENTION),
            ):
                yield
        except torch.OutOfMemoryError:
            raise UserError(f"the GPU ran out of memory; lower {lower}") from None

    def embed(self, examples: Sequence[Example], names: Iterable[str]) -> dict[str, Stream]:
        """What the model draws from those of `names` (video, audio) that any example has."""
        embedded = {}
        with self._running("search.batch_frames"):
            for source in set(map(source_of, names)):
                model = self.by_source[source]
                wanted = [name for name in model.frontends if source_of(name) == source]
                streams = collate_streams(examples, wanted)
                for name, stream in streams.items():
                    embedded[name] = self._embed_in_parts(model, name, stream)
                if streams and model.config.word_boundary:
                    boundary = collate_streams(examples, [BOUNDARY])[BOUNDARY]
                    embedded |= model.embed(BOUNDARY, boundary.to(self.device))
        return embedded

    def _embed_in_parts(self, model: Model, name: str, stream: Stream) -> Stream:
        """A few clips at a time, since a frame takes far more memory here than in a search."""
        clips, parts = max(1, self._frontend_frames // stream.x.shape[1]), []
        for x, lengths, present in zip(*(each.split(clips) for each in stream), strict=True):
            longest = int(lengths.max())
            part = Stream(
                *(each.contiguous() for each in (x[:, :longest], lengths, present[:, :longest]))
            )
            parts.append(model.embed(name, part.to(self.device))[name])
        return _joined(parts)

    def encode(self, embedded: dict[str, Stream], view: View) -> Stream | PairOutput:
        with self._running():
            if isinstance(self.model, ModelPair):
                video, audio = (self._encode_one(embedded, x, x in view) for x in _SINGLE_VIEWS)
                return PairOutput(video, audio, self.model.audio_weight)
            if view == "av" and self.model.fusion:
                embedded = self.model.fusion.in_step(embedded)
            if view == "av" and self._blended and (ctc := self.model.output_head(CTC)):
                stacked = self.model.combine(embedded, self._blended)["output"]
                return blended(ctc, *map(Stream, *(x.chunk(len(self._blended)) for x in stacked)))
            return self.model.combine(embedded, [view])["output"]

    def _encode_one(self, embedded: dict[str, Stream], view: View, shown: bool) -> Stream:
        """The output of one model of a pair; absent throughout if it has nothing to read."""
        [source] = VIEWS[view]
        own = {k: x for k, x in embedded.items() if k == BOUNDARY or source_of(k) == source}
        if shown and own.keys() - {BOUNDARY}:
            return self.by_source[source].combine(own, [view])["output"]
        some = next(iter(embedded.values()))
        return some._replace(present=torch.zeros_like(some.present))

    def read_nbest(self, output: Stream | PairOutput) -> list[list[Sentence]]:
        """Each clip's sentences, the best first; none for a clip in which no stream is present."""
        with self._running():
            if isinstance(output, PairOutput):
                weights = [output.audio_weight, 1 - output.audio_weight]
                clips = read_clips(self.readers, [output.audio, output.video], weights)
            else:
                clips = read_clips(self.readers, [output], [1])
        if speller := self.speller:
            for words, _ in (sentence for sentences in clips for sentence in sentences):
                words[:] = [replace(x, word=speller.correct(x.word)) for x in words]
        return clips

    def recognize_nbest(self, examples: Sequence[Example], view: View) -> list[list[Sentence]]:
        embedded = self.embed(examples, VIEWS[view])
        return self.read_nbest(self.encode(embedded, view)) if embedded else [[] for _ in examples]

    def recognize(self, examples: Sequence[Example], view: View) -> list[list[Word]]:
        return [each[0].words if each else [] for each in self.recognize_nbest(examples, view)]

    def align(self, examples: Sequence[Example], view: View) -> list[list[Word]]:
        """The times of each example's own text; none where the model cannot write or fit it.

        Only a frame classifier knows where words begin and end, so other models give none.
        """
        reader, embedded = self.readers[0], self.embed(examples, VIEWS[view])
        if not (embedded and reader.frames):
            return [[] for _ in examples]
        output = self.encode(embedded, view)
        output = output.audio if isinstance(output, PairOutput) else output
        with self._running():
            sentences, results = [reader.tokenizer.encode(each.text) for each in examples], []
            aligned = align(sentences, reader.frames(output), output.lengths.tolist())
        readable = output.present.any(1).tolist()
        for example, tokens, spans, read in zip(
            examples, sentences, aligned, readable, strict=True
        ):
            words = timed_words(tokens, reader.tokenizer, spans, spans) if read else []
            results.append(words if [each.word for each in words] == example.text.split() else [])
        return results


def _joined(parts: Sequence[Stream]) -> Stream:
    """One batch of (B, T, dim) streams whose T differ."""
    frames = max(each.x.shape[1] for each in parts)
    return Stream(
        torch.cat([F.pad(each.x, (0, 0, 0, frames - each.x.shape[1])) for each in parts]),
        torch.cat([each.lengths for each in parts]),
        torch.cat([F.pad(each.present, (0, frames - each.x.shape[1])) for each in parts]),
    )
