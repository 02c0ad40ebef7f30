"""Whisper, shown some text as if that had been said just before."""

from functools import cached_property
from typing import Any

import torch
from transformers import WhisperTokenizer

from avsr.models.hub import fetching
from avsr.recognizers.whisper import WhisperRecognizer
from avsr.recognizers.whisper_writing import FreeWriter, GrammarWriter

_LONGEST = 160  # tokens, of the 448 that the decoder has room for


class PromptedWhisper(WhisperRecognizer):
    def __init__(self, name: str, *arguments: Any, **options: Any) -> None:
        super().__init__(name, *arguments, **options)
        self._name = name
        self._before: list[int] = []
        self.model.get_decoder().register_forward_pre_hook(self._preface, with_kwargs=True)

    def show(self, sentences: list[str]) -> None:
        """As many of the first sentences as there is room for. With none, nothing is shown."""
        tokens: list[int] = []
        for sentence in sentences:
            more = self._tokenizer.encode(
                f" {sentence}", add_special_tokens=False, split_special_tokens=True
            )
            tokens += more if len(tokens) + len(more) < _LONGEST else []
        self._before = tokens and [
            self._tokenizer.convert_tokens_to_ids("<|startofprev|>"),
            *tokens,
        ]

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
        return writer
