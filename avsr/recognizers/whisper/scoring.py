"""Whisper's log-probabilities of given sentences, whatever their case and punctuation."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np
from scipy.special import logsumexp

from avsr.recognizers.whisper.network import Decoder
from avsr.recognizers.whisper.vocabulary import Vocabulary
from avsr.text.normalise import normalise

_MOST_TOKENS = 400  # in one pass, since each has a row of logits


class SentenceScorer:
    """A lip model writes "f two" where Whisper would write "F2,", and both must score alike.

    Each token's probability is therefore summed over the tokens that differ from it only in case,
    in a leading space or in being a numeral. Punctuation counts as the end of the sentence after
    the last word, and is ruled out before it.
    """

    def __init__(self, vocabulary: Vocabulary) -> None:
        self._vocabulary = vocabulary

    def __call__(self, decoder: Decoder, prompt: list[int], texts: Sequence[str]) -> np.ndarray:
        """The log-probability of each text, as all that follows the tokens of `prompt`."""
        end = self._vocabulary.end
        sentences = [self._vocabulary.encode(f" {text}") if text else [] for text in texts]
        longest = max(map(len, sentences))
        rows = np.array([[*prompt, *x, *[end] * (longest - len(x))] for x in sentences], np.int64)
        scores = []
        for batch in np.array_split(
            np.arange(len(rows)), min(len(rows), 1 + rows.size // _MOST_TOKENS)
        ):
            decoder.restart()
            logits, _ = decoder(rows[batch], longest + 1)
            scores += [self._score(x, sentences[at]) for at, x in zip(batch, logits, strict=True)]
        return np.array(scores)

    def _score(self, logits: np.ndarray, tokens: list[int]) -> float:
        forms, end = self._forms, self._vocabulary.end
        logits = logits[: len(tokens) + 1, : end + 1]
        weights = np.exp(logits - logits.max(1, keepdims=True))
        is_mark = forms == forms[end]
        totals = weights.sum(1)
        totals[:-1] -= weights[:-1, :end][:, is_mark[:end]].sum(1) * ~is_mark[tokens]
        own = [
            logsumexp(row[forms == forms[token]]) - row.max()
            for row, token in zip(logits, [*tokens, end], strict=True)
        ]
        return float(np.minimum(own - np.log(totals.clip(min=1e-6)), 0).sum())

    @cached_property
    def _forms(self) -> np.ndarray:
        """A number for each token, which is the same for those that are written alike."""
        numerals = {str(number): normalise(str(number)) for number in range(21)}
        texts = [self._vocabulary.decode([x]).strip().lower() for x in range(self._vocabulary.end)]
        texts = ["" if set(x) <= set('.,?!;:-"') else numerals.get(x, x) for x in texts]
        numbers = {text: at for at, text in enumerate(dict.fromkeys(["", *texts]))}
        return np.array([numbers[text] for text in [*texts, ""]])
