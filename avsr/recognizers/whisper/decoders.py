"""Greedy decoders that choose Whisper's tokens for one clip.

Decoding is free, forced to a given text, or constrained by a closed grammar. The caller passes each
step's logits to `choose` until `done` is set, and then asks for the `words`.
"""

import math
import re
import unicodedata
from collections.abc import Callable
from itertools import accumulate, pairwise
from typing import NamedTuple

import numpy as np
from scipy.special import logsumexp, softmax

from avsr.text.grammar import Grammar
from avsr.text.normalise import normalise

Spelling = tuple[int, ...]  # the token ids of one written form of a word
Slot = list[tuple[str, Spelling]]  # the words that the grammar allows at one position in a sentence

_UNSPACED = {"ja", "km", "lo", "my", "th", "yue", "zh"}  # languages with no spaces between words
_LONGEST_CHARACTER = 4  # tokens, since each of its UTF-8 bytes may be one
# Decoding is stuck in a loop once the last 64 tokens only repeat a phrase of up to 16 tokens.
_LOOP_TOKENS, _LONGEST_LOOP_PHRASE = 64, 16


class DecodedWord(NamedTuple):
    """A word, with the range of tokens that spell it and a confidence from 0 to 1."""

    word: str
    start: int  # the index of its first token
    end: int
    confidence: float


class GreedyDecoder:
    """Chooses the likeliest token at each step.

    Decoding stops at the token `end`. It also stops in a repetition loop or after `limit` tokens,
    and is then marked `unfinished`.
    """

    def __init__(
        self, decode: Callable[[list[int]], str], language: str, end: int, limit: int
    ) -> None:
        self.decode, self.spaced = decode, language not in _UNSPACED
        self.end, self.limit = end, limit
        self.tokens: list[int] = []
        self.probabilities: list[float] = []
        self.done = self.unfinished = False

    def choose(self, logits: np.ndarray) -> int:
        """Choose the next token from the (vocabulary,) logits."""
        token = int(logits.argmax())
        if token != self.end:
            self.tokens.append(token)
            self.probabilities.append(float(softmax(logits)[token]))
        self.unfinished = len(self.tokens) == self.limit or _is_looping(self.tokens)
        self.done = token == self.end or self.unfinished
        return token

    def words(self) -> list[DecodedWord]:
        """Group the tokens into words, leaving out the repetitions of a final loop.

        A word's confidence is the lowest probability of its tokens, not counting punctuation.
        """
        tokens = _without_loop(self.tokens) if self.unfinished else self.tokens
        starts = [at for at in range(len(tokens)) if not at or self._starts_word(tokens[at:])]
        words = []
        for start, end in pairwise([*starts, len(tokens)]):
            text = self.decode(tokens[start:end]).strip()
            spoken = [
                at for at in range(start, end) if not _is_punctuation(self.decode([tokens[at]]))
            ]
            if spoken:
                lowest = min(self.probabilities[at] for at in spoken)
                words.append(DecodedWord(text, spoken[0], spoken[-1] + 1, lowest))
            elif words and text:
                words[-1] = words[-1]._replace(word=f"{words[-1].word} {text}")
        return words

    def _starts_word(self, tokens: list[int]) -> bool:
        first = self.decode(tokens[:_LONGEST_CHARACTER])[:1]
        return first.isspace() or (not self.spaced and first.isalpha())


class ForcedDecoder(GreedyDecoder):
    """Emits the given tokens whatever the logits are, so that a known text can be aligned.

    Every token has probability 1, because a human transcript is more reliable than the model for
    rare words. A text of more than `limit` tokens gives no words.
    """

    def __init__(
        self,
        decode: Callable[[list[int]], str],
        language: str,
        end: int,
        limit: int,
        forced_tokens: list[int],
    ) -> None:
        super().__init__(decode, language, end, limit)
        self._forced_tokens = forced_tokens if len(forced_tokens) <= limit else []

    def choose(self, logits: np.ndarray) -> int:
        self.done = len(self.tokens) == len(self._forced_tokens)
        if self.done:
            return self.end
        self.tokens.append(token := self._forced_tokens[len(self.tokens)])
        self.probabilities.append(1.0)
        return token


class TimestampDecoder:
    """Inserts timestamp tokens between the text tokens that a `GreedyDecoder` chooses.

    They keep Whisper from skipping sentences of a long window. Their values are too coarse to use,
    so word times still come from cross-attention.
    """

    def __init__(
        self, text_decoder: GreedyDecoder, first: int, latest_start: int | None, max_tokens: int
    ) -> None:
        """`first` is the token of time 0, and `max_tokens` limits text and timestamps together.

        The first timestamp is at most `latest_start` steps of 20 ms.
        """
        self._text_decoder, self._max_tokens = text_decoder, max_tokens
        self._first, self._latest_start = first, latest_start
        self._tokens: list[int] = []

    def choose(self, logits: np.ndarray) -> int:
        """Choose the next text or timestamp token from the (vocabulary,) logits."""
        text, times = logits[: self._text_decoder.end + 1], logits[self._first :]
        self._forbid(text, times)
        if times.max() > -np.inf and logsumexp(times) > text.max():
            token = self._first + int(times.argmax())
        else:
            token = self._text_decoder.choose(text)
        self._tokens.append(token)
        if len(self._tokens) >= self._max_tokens and not self._text_decoder.done:
            self._text_decoder.done = self._text_decoder.unfinished = True
        return token

    def _forbid(self, text: np.ndarray, times: np.ndarray) -> None:
        """Apply Whisper's rules: each run of text lies between two timestamps, which never fall."""
        if not self._tokens:
            text[:] = -np.inf
            if self._latest_start is not None:
                times[self._latest_start + 1 :] = -np.inf
            return
        before, last = (token >= self._first for token in [self._first, *self._tokens][-2:])
        latest = max(self._tokens) - self._first
        if last and before:  # a run of text has been opened
            times[:] = -np.inf
        elif last:  # one has been closed, so the next may open at the same time
            text[:-1] = times[:latest] = -np.inf
        else:
            times[: latest + 1] = -np.inf


def _is_punctuation(text: str) -> bool:
    return all(x.isspace() or (unicodedata.category(x)[0] == "P" and x not in "%&") for x in text)


def _is_looping(tokens: list[int]) -> bool:
    last = tokens[-_LOOP_TOKENS:]
    return len(last) == _LOOP_TOKENS and any(
        last[x:] == last[:-x] for x in range(1, _LONGEST_LOOP_PHRASE + 1)
    )


def _without_loop(tokens: list[int]) -> list[int]:
    """If the tokens end in a repeated phrase, drop all but its first occurrence."""
    text = "".join(map(chr, tokens))
    for loop in re.finditer(r"(?=((.+?)\2{2,}))", text, re.DOTALL):
        if loop[2].startswith(text[loop.end(1) :]):
            return tokens[: loop.end(2)]
    return tokens


def spell_grammar(grammar: Grammar, encode: Callable[[str], list[int]], end: int) -> list[Slot]:
    """Tokenize each slot's words in all the forms that Whisper may write.

    A last slot is added for the token `end`.
    """
    numerals = {normalise(str(number)): str(number) for number in range(100)}

    def forms(word: str) -> list[str]:
        written = {f" {x}" for x in (word, word.lower(), word.capitalize())}
        if numeral := numerals.get(word.lower()):
            written |= {f" {numeral}", numeral}  # as in "F2"
        return sorted(written)

    slots = [
        [(word, tuple(encode(form))) for word in words for form in forms(word)]
        for words in grammar.slots.values()
    ]
    return [*slots, [("", (end,))]]


class _Parse(NamedTuple):
    """One way to parse the tokens so far as words of the grammar."""

    words: tuple[str, ...] = ()
    sizes: tuple[int, ...] = ()  # the number of tokens in each word
    rest: Spelling = ()  # the tokens that are still to come in the last word


class GrammarDecoder:
    """Chooses the likeliest of the tokens that can lead to a sentence of the grammar."""

    def __init__(self, slots: list[Slot]) -> None:
        self.slots, self.parses = slots, [_Parse()]
        # For each step, the probability of each allowed token and the parses that it leads to.
        self.steps: list[list[tuple[float, list[_Parse]]]] = []
        self.done = self.unfinished = False

    def choose(self, logits: np.ndarray) -> int:
        """Choose the next token from the (vocabulary,) logits."""
        choices: dict[int, list[_Parse]] = {}
        for parse in self.parses:
            for words, sizes, rest in [parse] if parse.rest else self._extended(parse):
                choices.setdefault(rest[0], []).append(_Parse(words, sizes, rest[1:]))
        probabilities = softmax(logits[list(choices)])
        token = list(choices)[probabilities.argmax()]
        self.steps.append(list(zip(probabilities.tolist(), choices.values(), strict=True)))
        self.parses = choices[token]
        self.done = len(self.parses[0].words) == len(self.slots)
        return token

    def _extended(self, parse: _Parse) -> list[_Parse]:
        """Extend a parse by each word of the next slot."""
        return [
            _Parse((*parse.words, word), (*parse.sizes, len(tokens)), tokens)
            for word, tokens in self.slots[len(parse.words)]
        ]

    def words(self) -> list[DecodedWord]:
        """The sentence's words.

        A word's confidence is its probability among the words that the grammar allowed, summed over
        its written forms.
        """
        words, sizes, _ = self.parses[0]
        agreeing = [
            sum(
                p
                for p, parses_after in step
                if any(x.words == words[: len(x.words)] for x in parses_after)
            )
            for step in self.steps
        ]
        spans = pairwise(accumulate(sizes[:-1], initial=0))
        return [
            DecodedWord(word, start, end, min(1.0, math.prod(agreeing[start:end])))
            for word, (start, end) in zip(words[:-1], spans, strict=True)
        ]
