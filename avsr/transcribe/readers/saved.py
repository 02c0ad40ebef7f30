"""Recognizes turns with a trained or imported model."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING

from avsr.clock import FPS
from avsr.config import validate
from avsr.console import log
from avsr.data.example import Example
from avsr.data.streams import VIEWS, View
from avsr.errors import UserError
from avsr.recognizers.config import SavedConfig, read_grammar
from avsr.search.config import SearchConfig
from avsr.search.word_times import Word
from avsr.transcribe.readers.base import Phrase, TurnRecognizer, between_pauses, confidence, shifted
from avsr.transcribe.readers.grammar import SentenceFinder
from avsr.transcribe.readers.word_finder import CORPUS_CLIP, Arrays, WordFinder
from avsr.transcribe.turns import Chunk

if TYPE_CHECKING:
    from avsr.recognizers.recognizer import Recognizer
    from avsr.recognizers.saved import SavedModel

_WORD_FRAMES = 5 * FPS
_SURE = 0.5  # mean confidence, without a grammar


class SavedTurnRecognizer(TurnRecognizer):
    """Decodes with the model's own search and grammar, or classifies a clip as one word."""

    def __init__(self, folder: Path, allow_plugins: bool, search: Mapping[str, object]) -> None:
        self.folder, self.name, self._allow_plugins = folder, str(folder), allow_plugins
        self.config = config = SavedConfig.read(folder)
        if config.model.word_boundary:
            raise UserError(
                f"{folder}: must be told where the word starts and ends, which a video does not "
                "say; use a model trained with model.word_boundary=false"
            )
        self.search = validate(SearchConfig, config.search.model_dump() | dict(search), "search")
        self.views = [view for view in VIEWS if view in config.streams]
        self.crop, self.landmarks = config.crop, "landmarks" in config.model.frontends
        self.whole_clips = "classifier" in config.readers
        self.longest = _WORD_FRAMES if self.whole_clips else None
        obeys_grammar = not self.whole_clips and "custom" not in config.readers
        self.grammar = read_grammar(folder) if self.search.grammar and obeys_grammar else None

    def prepare(self) -> None:
        _ = self._recognizer

    @cached_property
    def _saved(self) -> SavedModel:
        from avsr.recognizers.saved import SavedModel

        saved = SavedModel.load(self.folder, self._allow_plugins)
        if self.config.synthetic:
            log.warning("%s: trained on the synthetic demo; it cannot read real people", self.name)
        if self.grammar:
            form = " ".join(self.grammar.slots)
            log.info("%s: knows only sentences of the form: %s", self.name, form)
        return saved

    @cached_property
    def _recognizer(self) -> Recognizer:
        return self._new_recognizer(self.search)

    @cached_property
    def _without_grammar(self) -> Recognizer:
        return self._new_recognizer(
            self.search.model_copy(update={"grammar": False, "spelling": False})
        )

    def _new_recognizer(self, search: SearchConfig) -> Recognizer:
        from avsr.models.device import choose_device
        from avsr.recognizers.recognizer import Recognizer

        return Recognizer(
            self._saved, search, choose_device(), free_speech=True, share_weights=True
        )

    def recognize(self, chunks: Sequence[Chunk], view: View) -> list[list[Phrase]]:
        if self.grammar:
            finder = SentenceFinder(
                len(self.grammar.slots),
                lambda clips: self._words(self._recognizer, clips, view),
                lambda clips: self._words(self._without_grammar, clips, view),
            )
            return finder.read(chunks)
        if self.whole_clips:
            found = [shifted(self._one_word(each.arrays, view), each.start) for each in chunks]
        else:
            found = self._words(self._recognizer, chunks, view)
        return [
            [Phrase(run, confidence(run) < _SURE) for run in between_pauses(words)]
            for words in found
        ]

    def _one_word(self, arrays: Arrays, view: View) -> list[Word]:
        """Classify a clip, first locating the word if the classifier expects it to be centred."""
        model, length = self.config.model, len(next(iter(arrays.values())))
        finder = WordFinder(partial(self._classify, view=view), model.window or CORPUS_CLIP)
        poolings = {head.options.get("pooling") for head in model.heads.values()}
        reads_only_the_middle = length > model.window if model.window else "centre" in poolings
        if reads_only_the_middle:
            return finder.read(arrays, view)
        whole = finder.read_whole(arrays, view)
        if "mean" in poolings and length > CORPUS_CLIP and not self.config.tokens.phrases:
            # The model may have been trained on short clips, so that long pauses drown the word.
            return max(whole, finder.read(arrays, view), key=confidence)
        return whole

    def _classify(self, clips: Sequence[Arrays], view: View) -> list[dict[str, float]]:
        examples = [Example(self.name, dict(arrays)) for arrays in clips]
        return [
            {word.word: word.confidence for sentence in sentences for word in sentence.words}
            for sentences in self._recognizer.recognize_nbest(examples, view)
        ]

    def _words(
        self, recognizer: Recognizer, chunks: Sequence[Chunk], view: View
    ) -> list[list[Word]]:
        """Decode in batches of similar lengths, each of at most `batch_frames` with its padding."""
        waiting = sorted(range(len(chunks)), key=lambda at: -len(chunks[at].speech))
        results: list[list[Word]] = [[] for _ in chunks]
        while waiting:
            count = max(1, recognizer.batch_frames // len(chunks[waiting[0]].speech))
            batch, waiting = waiting[:count], waiting[count:]
            examples = [Example(self.name, chunks[at].arrays) for at in batch]
            for at, words in zip(batch, recognizer.recognize(examples, view), strict=True):
                results[at] = shifted(words, chunks[at].start)
        return results
