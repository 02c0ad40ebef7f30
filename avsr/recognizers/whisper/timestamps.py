"""Decoding with timestamp tokens, which keep Whisper from skipping sentences of a long window."""

import numpy as np
import torch
from transformers import GenerationConfig, WhisperTimeStampLogitsProcessor

from avsr.recognizers.whisper.decoders import GreedyDecoder


class TimestampDecoder:
    """Inserts timestamp tokens between the text tokens that a `GreedyDecoder` chooses.

    The timestamps' values are too coarse to use, so word times still come from cross-attention.
    """

    def __init__(
        self, text_decoder: GreedyDecoder, settings: GenerationConfig, max_tokens: int
    ) -> None:
        """`max_tokens` is the number of tokens of both kinds that the decoder can still take."""
        self._text_decoder, self._max_tokens = text_decoder, max_tokens
        self._rules = WhisperTimeStampLogitsProcessor(settings, begin_index=0)
        self._tokens: list[int] = []

    def choose(self, logits: np.ndarray) -> int:
        """Choose the next text or timestamp token from the (vocabulary,) logits."""
        so_far = torch.tensor([self._tokens], dtype=torch.long)
        allowed = self._rules(so_far, torch.from_numpy(logits)[None])[0].numpy()
        if (token := int(allowed.argmax())) <= self._text_decoder.end:
            token = self._text_decoder.choose(allowed[: self._text_decoder.end + 1])
        self._tokens.append(token)
        if len(self._tokens) >= self._max_tokens and not self._text_decoder.done:
            self._text_decoder.done = self._text_decoder.unfinished = True
        return token
