"""Whisper as the reader of a video's turns, for the first reading and the second."""

from __future__ import annotations

from collections import Counter
from functools import cached_property
from typing import TYPE_CHECKING, Self

from avsr.data.example import Example
from avsr.search.word_times import Word
from avsr.transcribe.readers.whisper import WhisperReader

if TYPE_CHECKING:
    from avsr.workflows.harvest.prompted import PromptedWhisper


class Listener(WhisperReader):
    """One model for both readings, of one video at a time."""

    @property
    def language(self) -> str:
        """The one that was given or, so far in this video, heard most."""
        return self._language or max(self._languages, key=self._languages.__getitem__, default="en")

    def for_recording(self) -> Self:
        return self.primed([], None)

    def primed(self, sentences: list[str], language: str | None) -> Self:
        self._languages = Counter()
        self._recognizer.language = language or self._language
        self._recognizer.show(sentences)
        return self

    def align(self, example: Example, text: str) -> list[Word]:
        return self._recognizer.align(example, text)

    @cached_property
    def _recognizer(self) -> PromptedWhisper:
        from avsr.models.device import choose_device
        from avsr.workflows.harvest.prompted import PromptedWhisper

        device = choose_device()
        return PromptedWhisper(self.name, device, self._language, precision=self._precision)
