"""The readers that put words to a video's turns: Whisper, or subtitles that have been timed."""

from __future__ import annotations

from bisect import bisect_left
from collections import Counter
from collections.abc import Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Self

import numpy as np

from avsr.data.example import Example
from avsr.data.streams import View
from avsr.search.word_times import Word
from avsr.transcribe.readers.base import Phrase, Reader, between_pauses, middle_frame
from avsr.transcribe.readers.whisper import WhisperReader
from avsr.transcribe.turns import Excerpt

if TYPE_CHECKING:
    from avsr.workflows.harvest.prompted import PromptedWhisper


class Listener(WhisperReader):
    """One model for both readings, of one video at a time."""

    @property
    def language(self) -> str:
        """The one that was given or, so far in this video, heard most."""
        return self._language or max(self._languages, key=self._languages.__getitem__, default="en")

    def language_of(self, sound: np.ndarray) -> str:
        self.primed([], None)
        self._recognizer.recognize([Example(self.name, {"audio": sound})], "a", self._languages)
        return self.language

    def for_recording(self) -> Self:
        return self.primed([], None)

    def primed(self, sentences: list[str], language: str | None) -> Self:
        self._languages = Counter()
        self._recognizer.language = language or self._language
        self._recognizer.show(sentences)
        return self

    @cached_property
    def _recognizer(self) -> PromptedWhisper:
        from avsr.models.device import choose_device
        from avsr.workflows.harvest.prompted import PromptedWhisper

        device = choose_device()
        return PromptedWhisper(self.name, device, self._language, precision=self._precision)


class KnownWords(Reader):
    """Gives each turn those of `words` that fall within it."""

    margin = WhisperReader.margin

    def __init__(self, name: str, words: Sequence[Word], language: str) -> None:
        self.name, self.views, self.language = name, ["a"], language
        self._words = sorted(words, key=middle_frame)

    def read(self, excerpts: Sequence[Excerpt], view: View) -> list[list[Phrase]]:
        spans = (
            [bisect_left(self._words, at, key=middle_frame) for at in (x.own.start, x.own.stop)]
            for x in excerpts
        )
        return [
            [Phrase(run, False) for run in between_pauses(self._words[first:last])]
            for first, last in spans
        ]
