"""Whisper's timestamp tokens, which keep its decoder from skipping sentences of a long window."""

import numpy as np
import torch
from transformers import GenerationConfig, WhisperTimeStampLogitsProcessor

from avsr.recognizers.whisper.writing import FreeWriter


class TimestampedWriter:
    """Writes timestamps between the text tokens of `writer`, which never sees them.

    Their values are too coarse to use: word times come from the decoder's attention.
    """

    def __init__(self, writer: FreeWriter, settings: GenerationConfig, room: int) -> None:
        """`room` is the number of tokens of both kinds that the decoder can still take."""
        self._writer, self._room = writer, room
        self._rules = WhisperTimeStampLogitsProcessor(settings, begin_index=0)
        self._tokens: list[int] = []

    def choose(self, logits: np.ndarray) -> int:
        so_far = torch.tensor([self._tokens], dtype=torch.long)
        allowed = self._rules(so_far, torch.from_numpy(logits)[None])[0].numpy()
        if (token := int(allowed.argmax())) <= self._writer.end:
            token = self._writer.choose(allowed[: self._writer.end + 1])
        self._tokens.append(token)
        if len(self._tokens) >= self._room and not self._writer.done:
            self._writer.done = self._writer.ran_on = True
        return token
