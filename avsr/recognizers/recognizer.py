"""Streams to timed words, with a saved model."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager

import torch

from avsr.data.batch import Stream, collate_streams
from avsr.data.example import Example
from avsr.data.streams import VIEWS, View
from avsr.errors import UserError
from avsr.models.device import uses_bfloat16
from avsr.models.heads.ctc import CTC
from avsr.models.heads.frame_classifier import FrameClassifier
from avsr.recognizers.saved import SavedModel
from avsr.search.automaton import Automaton
from avsr.search.best_path import Viterbi, greedy
from avsr.search.config import SearchConfig
from avsr.search.word_times import Word, timed_words


class Recognizer:
    """`recognize` is `embed`, `encode` and `read`, which a caller may also share among searches.

    With `free_speech`, a clip may hold any number of the grammar's sentences, or none.
    """

    def __init__(
        self,
        saved: SavedModel,
        search: SearchConfig,
        device: torch.device,
        free_speech: bool = False,
    ) -> None:
        self.model, self.tokenizer = saved.model.to(device).eval(), saved.tokenizer
        self.device, self.free_speech = device, free_speech
        self.bfloat16 = uses_bfloat16(search.precision, device)
        if not (ctc := self.model.output_head(CTC)):
            raise UserError("the model has no head that a search can read; add a ctc head")
        self.ctc = ctc
        frames = self.model.output_head(FrameClassifier)
        self.frames = frames if frames and frames.trained else None
        self.viterbi = None
        if search.grammar and saved.grammar:
            self.viterbi = Viterbi(
                Automaton.from_grammar(saved.grammar, self.tokenizer, free_speech)
            )

    @contextmanager
    def _running(self) -> Iterator[None]:
        with (
            torch.inference_mode(),
            torch.autocast(self.device.type, torch.bfloat16, self.bfloat16),
        ):
            yield

    def embed(self, examples: Sequence[Example], names: Iterable[str]) -> dict[str, Stream]:
        """Those of the streams `names` that any of the examples has."""
        with self._running():
            return {
                name: self.model.embed(name, stream.to(self.device))
                for name, stream in collate_streams(examples, names).items()
            }

    def encode(self, embedded: dict[str, Stream], view: View) -> Stream:
        with self._running():
            return self.model.combine(embedded, [view])["output"]

    def read(self, output: Stream) -> list[list[Word]]:
        """Each clip's words; none for a clip in which no stream is present."""
        with self._running():
            ctc = self.ctc(output).cpu().numpy()
            frames = self.frames(output).cpu().numpy() if self.frames else None
        results = []
        for row, length in enumerate((output.lengths * output.present.any(1)).tolist()):
            log_probs = ctc[row, :length]
            tokens = greedy(log_probs).tokens if length else []
            if self.viterbi and length and (tokens or not self.free_speech):
                tokens = self.viterbi(log_probs).tokens
            timing = None if frames is None else frames[row, :length]
            results.append(timed_words(tokens, self.tokenizer, log_probs, timing) if tokens else [])
        return results

    def recognize(self, examples: Sequence[Example], view: View) -> list[list[Word]]:
        embedded = self.embed(examples, VIEWS[view])
        return self.read(self.encode(embedded, view)) if embedded else [[] for _ in examples]
