"""Runs a saved model on mouth crops and audio, and returns words with their times."""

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
from avsr.models.model import Model, ModelPair
from avsr.recognizers.blend import blend_outputs
from avsr.recognizers.decoding import ModelDecoder, Sentence, decode_clips
from avsr.recognizers.optimise import optimised_for_inference
from avsr.recognizers.saved import SavedModel
from avsr.search.alignment import align
from avsr.search.automaton import Automaton
from avsr.search.config import Method, SearchConfig
from avsr.search.searcher import Searcher, searchable_heads
from avsr.search.spelling import Speller
from avsr.search.word_times import Word, timed_words

_SINGLE_VIEWS: tuple[View, View] = ("v", "a")
# Not cuDNN's attention, which compiles a kernel for each new shape, and so for each search step.
_ATTENTION = [SDPBackend.FLASH_ATTENTION, SDPBackend.EFFICIENT_ATTENTION, SDPBackend.MATH]


class PairOutput(NamedTuple):
    """The encoder outputs of the two models of a late fusion."""

    video: Stream
    audio: Stream
    audio_weight: float


class Recognizer:
    """Recognises batches of clips with a saved model.

    `recognize` and `recognize_nbest` do all the work. To share work among several searches, call
    their three steps instead: `embed`, `encode` and `read_nbest`. A `view` names the streams to
    use: "v", "a" or "av". A batch should have at most `batch_frames` frames, padding included.

    Args:
        free_speech: Allow any number of the grammar's sentences in a clip, including none.
        share_weights: Save memory by sharing tensors with `saved`, which must then stay unchanged.
            By default, the recognizer runs its own copy of the model.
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
        self.batch_frames = search.max_batch_frames(device.type != "cpu")
        self._frontend_frames = search.batch_frames
        tokenizer = saved.tokenizer
        self.method = Method.of(
            search, searchable_heads(self.model), bool(saved.grammar), bool(saved.lm)
        )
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
        self.decoders = [
            ModelDecoder(
                x, Searcher(search, x, len(tokenizer), lm, automaton, free_speech), tokenizer
            )
            for x in models
        ]
        trained = [x for x in reversed(_SINGLE_VIEWS) if x in saved.config.streams]
        self._blend_views: list[View] = ["av", *trained] if search.blend and "a" in trained else []
        self.speller = None
        if search.spelling and not (automaton or one_word):  # listed words need no correction
            if not saved.words:
                raise UserError(
                    "search.spelling: the model has no words.txt; put one in its folder, with a "
                    "word and its count on each line"
                )
            self.speller = Speller(saved.words)

    @contextmanager
    def _running(self, settings: str = "search.gpu_batch_frames or search.beam") -> Iterator[None]:
        try:
            with (
                torch.no_grad(),
                torch.autocast(self.device.type, torch.bfloat16, self.bfloat16),
                sdpa_kernel(_ATTENTION),
            ):
                yield
        except torch.OutOfMemoryError:
            raise UserError(f"the GPU ran out of memory; lower {settings}") from None

    def embed(self, examples: Sequence[Example], names: Iterable[str]) -> dict[str, Stream]:
        """Run the frontends and stream encoders of the sources in `names` ("video", "audio").

        The result has a (B, T, dim) stream for each frontend whose input is in any of the examples.
        """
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
        """Embed a few clips at a time, since a frontend needs far more memory than a search."""
        clips, parts = max(1, self._frontend_frames // stream.x.shape[1]), []
        for x, lengths, present in zip(*(each.split(clips) for each in stream), strict=True):
            longest = int(lengths.max())
            part = Stream(
                *(each.contiguous() for each in (x[:, :longest], lengths, present[:, :longest]))
            )
            parts.append(model.embed(name, part.to(self.device))[name])
        return _concatenate(parts)

    def encode(self, embedded: dict[str, Stream], view: View) -> Stream | PairOutput:
        """Fuse the embedded streams of `view`, and return the (B, T, dim) encoder output."""
        with self._running():
            if isinstance(self.model, ModelPair):
                video, audio = (self._encode_one(embedded, x, x in view) for x in _SINGLE_VIEWS)
                return PairOutput(video, audio, self.model.audio_weight)
            if view == "av" and self.model.fusion:
                embedded = self.model.fusion.in_step(embedded)
            if view == "av" and self._blend_views and (ctc := self.model.output_head(CTC)):
                stacked = self.model.combine(embedded, self._blend_views)["output"]
                return blend_outputs(
                    ctc, *map(Stream, *(x.chunk(len(self._blend_views)) for x in stacked))
                )
            return self.model.combine(embedded, [view])["output"]

    def _encode_one(self, embedded: dict[str, Stream], view: View, shown: bool) -> Stream:
        """The output of one model of a late fusion, marked absent if its stream is not used."""
        [source] = VIEWS[view]
        own = {k: x for k, x in embedded.items() if k == BOUNDARY or source_of(k) == source}
        if shown and own.keys() - {BOUNDARY}:
            return self.by_source[source].combine(own, [view])["output"]
        some = next(iter(embedded.values()))
        return some._replace(present=torch.zeros_like(some.present))

    def read_nbest(self, output: Stream | PairOutput) -> list[list[Sentence]]:
        """Decode each clip's n-best list, which is empty if no stream is present in the clip."""
        with self._running():
            if isinstance(output, PairOutput):
                weights = [output.audio_weight, 1 - output.audio_weight]
                clips = decode_clips(self.decoders, [output.audio, output.video], weights)
            else:
                clips = decode_clips(self.decoders, [output], [1])
        if speller := self.speller:
            for words, _ in (sentence for sentences in clips for sentence in sentences):
                words[:] = [replace(x, word=speller.correct(x.word)) for x in words]
        return clips

    def recognize_nbest(self, examples: Sequence[Example], view: View) -> list[list[Sentence]]:
        """Return each example's sentences, best first."""
        embedded = self.embed(examples, VIEWS[view])
        return self.read_nbest(self.encode(embedded, view)) if embedded else [[] for _ in examples]

    def recognize(self, examples: Sequence[Example], view: View) -> list[list[Word]]:
        """Return the words of each example's best sentence."""
        return [each[0].words if each else [] for each in self.recognize_nbest(examples, view)]

    def align(self, examples: Sequence[Example], view: View) -> list[list[Word]]:
        """Force-align each example's own text, and return its timed words.

        The list is empty if the model cannot spell the text or fit it into the clip. It is also
        empty without a trained frame classifier, since no other head marks where words begin and
        end.
        """
        decoder, embedded = self.decoders[0], self.embed(examples, VIEWS[view])
        if not (embedded and decoder.frames):
            return [[] for _ in examples]
        output = self.encode(embedded, view)
        output = output.audio if isinstance(output, PairOutput) else output
        with self._running():
            sentences, results = [decoder.tokenizer.encode(each.text) for each in examples], []
            aligned = align(sentences, decoder.frames(output), output.lengths.tolist())
        readable = output.present.any(1).tolist()
        for example, tokens, spans, read in zip(
            examples, sentences, aligned, readable, strict=True
        ):
            words = timed_words(tokens, decoder.tokenizer, spans, spans) if read else []
            results.append(words if [each.word for each in words] == example.text.split() else [])
        return results


def _concatenate(parts: Sequence[Stream]) -> Stream:
    """Pad (B, T, dim) streams to the same T, and join them into one batch."""
    frames = max(each.x.shape[1] for each in parts)
    return Stream(
        torch.cat([F.pad(each.x, (0, 0, 0, frames - each.x.shape[1])) for each in parts]),
        torch.cat([each.lengths for each in parts]),
        torch.cat([F.pad(each.present, (0, frames - each.x.shape[1])) for each in parts]),
    )
