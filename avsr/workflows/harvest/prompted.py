"""Whisper, shown text: as if that had been said just before, or as what it is to write."""

from functools import cached_property
from typing import Any

import numpy as np
import torch
from transformers import WhisperTokenizer

from avsr.data.example import Example
from avsr.models.hub import fetching
from avsr.recognizers.whisper import WhisperRecognizer
from avsr.recognizers.whisper.writing import FreeWriter, GrammarWriter
from avsr.search.word_times import Word

_LONGEST = 160  # tokens, of the 448 that the decoder has room for


class _Copyist(FreeWriter):
    """Writes `script` whatever it hears, with full confidence: a person knows rare words better."""

    def __init__(self, free: FreeWriter, language: str, script: list[int]) -> None:
        super().__init__(free.decode, language, free.end, free.limit)
        self._script = script if len(script) <= free.limit else []

    def choose(self, logits: np.ndarray) -> int:
        self.done = len(self.tokens) == len(self._script)
        if self.done:
            return self.end
        self.tokens.append(token := self._script[len(self.tokens)])
        self.chances.append(1.0)
        return token


class PromptedWhisper(WhisperRecognizer):
    def __init__(self, name: str, *arguments: Any, **options: Any) -> None:
        super().__init__(name, *arguments, **options)
        self._name = name
        self._before: list[int] = []
        self._script: list[int] | None = None
        self.model.get_decoder().register_forward_pre_hook(self._preface, with_kwargs=True)

    def show(self, sentences: list[str]) -> None:
        """As many of the first sentences as there is room for. With none, nothing is shown."""
        tokens: list[int] = []
        for more in map(self._tokens, sentences):
            tokens += more if len(tokens) + len(more) < _LONGEST else []
        opening: Any = self._tokenizer.convert_tokens_to_ids("<|startofprev|>")
        self._before = [opening, *tokens] if tokens else []

    def align(self, example: Example, text: str) -> list[Word]:
        """The words of `text`, timed in at most 30 s of sound; none if they do not fit."""
        self._script = self._tokens(text)
        try:
            return self.recognize([example], "a")[0]
        finally:
            self._script = None

    def _tokens(self, text: str) -> list[int]:
        options = {"add_special_tokens": False, "split_special_tokens": True}
        return self._tokenizer.encode(f" {text}", **options)

    @cached_property
    def _tokenizer(self) -> WhisperTokenizer:
        with fetching(self._name) as source:
            return WhisperTokenizer.from_pretrained(source)

    def _preface(self, decoder: Any, arguments: tuple, inputs: dict[str, Any]) -> tuple:
        """Fill the cache before the first step, without attention weights, which would be large."""
        if self._before and inputs["cache"] is None:
            tokens = torch.tensor([self._before] * len(inputs["input_ids"]), device=self.device)
            shown = decoder.forward(**inputs | {"input_ids": tokens, "output_attentions": False})
            inputs = inputs | {"cache": shown.cache}
        return arguments, inputs

    def _writer(self, piece: Any, language: str) -> FreeWriter | GrammarWriter:
        writer = super()._writer(piece, language)
        if isinstance(writer, FreeWriter):
            taken = len(self._before) + 1 + len(self._prompt(language))
            writer.limit = min(writer.limit, self.model.config.max_target_positions - taken)
            if self._script is not None:
                return _Copyist(writer, language, self._script)
        return writer
