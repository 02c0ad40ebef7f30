"""The base class of the recognizers that run one trained network, or a late fusion of two."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Iterable, Sequence
from functools import cached_property, partial
from typing import Generic, NamedTuple, Self, TypeVar

from avsr.data.batch import Stream
from avsr.data.example import Example
from avsr.data.streams import VIEWS, View
from avsr.recognizers.base import Recognizer, Segment
from avsr.recognizers.chunk import Chunk
from avsr.recognizers.config import SavedConfig
from avsr.recognizers.neural.sentence_finder import SentenceFinder
from avsr.recognizers.neural.word_finder import CORPUS_CLIP, Arrays, WordFinder
from avsr.search.config import HeadKind, SearchConfig
from avsr.search.word_times import Word, between_pauses, confidence, shifted
from avsr.text.grammar import Grammar

Encoded = TypeVar("Encoded")

_SURE = 0.5  # without a grammar, a segment of lower mean confidence is uncertain


class Sentence(NamedTuple):
    """One entry of a clip's n-best list."""

    words: list[Word]
    score: float  # the search's weighted sum of log-probabilities

    @property
    def text(self) -> str:
        return " ".join(each.word for each in self.words)


class SavedRecognizer(Recognizer, ABC, Generic[Encoded]):
    """Recognizes clips in three steps: `embed`, `encode` and `decode`.

    A `view` selects video ("v"), audio ("a") or both ("av"). Call the steps separately to reuse
    their outputs for several views or search settings.
    """

    config: SavedConfig
    search: SearchConfig
    heads: tuple[HeadKind, ...]  # the output heads, such as CTC, that decoding can use
    grammar: Grammar | None  # a fixed sentence pattern, like GRID's, that constrains the search
    batch_frames: int  # the most frames that a batch should have, padding included

    @abstractmethod
    def with_search(self, search: SearchConfig, free_speech: bool = False) -> Self:
        """A recognizer that shares this one's network and precision, but has another search.

        With `free_speech`, a clip may hold any number of the grammar's sentences, including none.
        """

    @abstractmethod
    def embed(self, examples: Sequence[Example], sources: Iterable[str]) -> dict[str, Stream]:
        """Run the layers before fusion for each modality in `sources`: "video", "audio" or both.

        The result has a (B, T, dim) stream for each frontend whose input is in any of the examples.
        """

    @abstractmethod
    def encode(self, embedded: dict[str, Stream], view: View) -> Encoded:
        """Run the rest of the encoder on the embedded streams of `view`."""

    @abstractmethod
    def decode(self, encoded: Encoded) -> list[list[Sentence]]:
        """Each clip's n-best list, which is empty if the clip has no usable video or audio."""

    @abstractmethod
    def align(self, examples: Sequence[Example], view: View) -> list[list[Word]]:
        """Force-align each example's own text, and return its timed words.

        The list is empty if the model cannot spell the text or fit it into the clip. It is also
        empty without a trained frame classifier (a head that labels every frame), since no other
        head marks where words begin and end.
        """

    def recognize_nbest(self, examples: Sequence[Example], view: View) -> list[list[Sentence]]:
        """Each example's sentences, best first."""
        embedded = self.embed(examples, VIEWS[view])
        return self.decode(self.encode(embedded, view)) if embedded else [[] for _ in examples]

    def recognize(self, examples: Sequence[Example], view: View) -> list[list[Word]]:
        return [each[0].words if each else [] for each in self.recognize_nbest(examples, view)]

    def transcribe(
        self, chunks: Sequence[Chunk], view: View, languages: Counter[str]
    ) -> list[list[Segment]]:
        if self.grammar:
            constrained, free = (partial(x._words, view=view) for x in self._grammar_and_free)
            finder = SentenceFinder(len(self.grammar.slots), constrained, free, view)
            return finder.transcribe(chunks)
        if "classifier" in self.heads:
            found = [shifted(self._one_word(each.arrays, view), each.start) for each in chunks]
        else:
            found = self._words(chunks, view)
        return [
            [Segment.of(run, view, confidence(run) < _SURE) for run in between_pauses(words)]
            for words in found
        ]

    @cached_property
    def _grammar_and_free(self) -> tuple[Self, Self]:
        """Recognizers for continuous speech, one with the grammar and one without it."""
        free = self.search.model_copy(update={"grammar": False, "spelling": False})
        return self.with_search(self.search, free_speech=True), self.with_search(free)

    def _one_word(self, arrays: Arrays, view: View) -> list[Word]:
        """Classify a clip, first locating the word if the classifier expects it to be centred."""
        model, length = self.config.model, len(next(iter(arrays.values())))
        finder = WordFinder(partial(self._classify, view=view), model.window or CORPUS_CLIP)
        poolings = {head.options.get("pooling") for head in model.heads.values()}
        reads_only_the_middle = length > model.window if model.window else "centre" in poolings
        if reads_only_the_middle:
            return finder.find(arrays, view)
        whole = finder.classify_whole(arrays, view)
        if "mean" in poolings and length > CORPUS_CLIP and not self.config.tokens.phrases:
            # The model may have been trained on short clips, so that long pauses drown the word.
            return max(whole, finder.find(arrays, view), key=confidence)
        return whole

    def _classify(self, clips: Sequence[Arrays], view: View) -> list[dict[str, float]]:
        examples = [Example("", dict(arrays)) for arrays in clips]
        return [
            {word.word: word.confidence for sentence in sentences for word in sentence.words}
            for sentences in self.recognize_nbest(examples, view)
        ]

    def _words(self, chunks: Sequence[Chunk], view: View) -> list[list[Word]]:
        """Decode in batches of similar lengths, each of at most `batch_frames` with its padding."""
        waiting = sorted(range(len(chunks)), key=lambda at: -len(chunks[at].speech))
        results: list[list[Word]] = [[] for _ in chunks]
        while waiting:
            count = max(1, self.batch_frames // len(chunks[waiting[0]].speech))
            batch, waiting = waiting[:count], waiting[count:]
            examples = [Example("", chunks[at].arrays) for at in batch]
            for at, words in zip(batch, self.recognize(examples, view), strict=True):
                results[at] = shifted(words, chunks[at].start)
        return results
