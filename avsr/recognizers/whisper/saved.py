"""Whisper behind the interface of a saved model, so that a recipe can decode and score it."""

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any, Self

from avsr.data.example import Example
from avsr.data.streams import View
from avsr.errors import UserError
from avsr.recognizers.config import WhisperConfig
from avsr.recognizers.neural.base import SavedRecognizer, Sentence
from avsr.recognizers.whisper.recognizer import WhisperRecognizer
from avsr.search.config import BATCH_KEYS, SearchConfig
from avsr.search.word_times import Word
from avsr.text.normalise import normalise_words

if TYPE_CHECKING:
    import torch


class SavedWhisper(SavedRecognizer[Sequence[Example]]):
    """Decodes greedily, and normalises the text as the corpus's transcripts were.

    The steps before `decode` only pass the examples on.
    """

    config: WhisperConfig

    def __init__(self, config: WhisperConfig, search: SearchConfig, device: "torch.device") -> None:
        self.config, self.search, self.batch_frames = config, search, search.batch_frames
        self.heads, self.grammar = config.readers, None
        self._whisper = WhisperRecognizer(
            config.whisper, device, config.language, precision=search.precision
        )

    def with_search(self, search: SearchConfig, free_speech: bool = False) -> Self:
        for key, value in search:
            is_free = key in ("grammar", "precision", *BATCH_KEYS)
            if not is_free and value != getattr(self.config.search, key):
                raise UserError(f"search.{key}: {self.config.whisper} has no such setting")
        return self

    def embed(self, examples: Sequence[Example], sources: Iterable[str]) -> dict[str, Any]:
        return {"audio": examples}

    def encode(self, embedded: dict[str, Any], view: View) -> Sequence[Example]:
        return embedded["audio"]

    def decode(self, encoded: Sequence[Example]) -> list[list[Sentence]]:
        found = self._whisper.recognize(encoded, "a")
        return [
            [Sentence(normalise_words(words, self.config.language or ""), 0)] for words in found
        ]

    def align(self, examples: Sequence[Example], view: View) -> list[list[Word]]:
        return [[] for _ in examples]
