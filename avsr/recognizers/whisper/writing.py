"""Greedy choice of Whisper's tokens for one clip: free, copied, or held to a closed grammar."""

import math
import re
import unicodedata
from collections.abc import Callable
from itertools import accumulate, pairwise
from typing import NamedTuple

import numpy as np
from scipy.special import softmax

from avsr.text.grammar import Grammar
from avsr.text.normalise import normalise

Spelling = tuple[int, ...]
Slot = list[tuple[str, Spelling]]

_UNSPACED = {"ja", "km", "lo", "my", "th", "yue", "zh"}  # languages with no spaces between words
_LONGEST_CHARACTER = 4  # tokens, of a byte each
_LOOP, _LONGEST_ROUND = 64, 16  # tokens; so many that only repeat a phrase will do so for ever


class Written(NamedTuple):
    word: str
    start: int  # tokens
    end: int
    confidence: float


class FreeWriter:
    """Takes the likeliest token each time, until `end`, a loop or `limit` of them."""

    def __init__(
        self, decode: Callable[[list[int]], str], language: str, end: int, limit: int
    ) -> None:
        self.decode, self.spaced = decode, language not in _UNSPACED
        self.end, self.limit = end, limit
        self.tokens: list[int] = []
        self.chances: list[float] = []
        self.done = self.ran_on = False

    def choose(self, logits: np.ndarray) -> int:
        token = int(logits.argmax())
        if token != self.end:
            self.tokens.append(token)
            self.chances.append(float(softmax(logits)[token]))
        self.ran_on = len(self.tokens) == self.limit or _is_looping(self.tokens)
        self.done = token == self.end or self.ran_on
        return token

    def words(self) -> list[Written]:
        """A word's confidence is the lowest probability of its tokens, punctuation aside."""
        tokens = _before_loop(self.tokens) if self.ran_on else self.tokens
        starts = [at for at in range(len(tokens)) if not at or self._starts_word(tokens[at:])]
        words = []
        for start, end in pairwise([*starts, len(tokens)]):
            text = self.decode(tokens[start:end]).strip()
            spoken = [at for at in range(start, end) if not _is_mark(self.decode([tokens[at]]))]
            if spoken:
                lowest = min(self.chances[at] for at in spoken)
                words.append(Written(text, spoken[0], spoken[-1] + 1, lowest))
            elif words and text:
                words[-1] = words[-1]._replace(word=f"{words[-1].word} {text}")
        return words

    def _starts_word(self, tokens: list[int]) -> bool:
        first = self.decode(tokens[:_LONGEST_CHARACTER])[:1]
        return first.isspace() or (not self.spaced and first.isalpha())


class Copyist(FreeWriter):
    """Writes `script` whatever it hears, with full confidence: a person knows rare words better."""

    def __init__(
        self,
        decode: Callable[[list[int]], str],
        language: str,
        end: int,
        limit: int,
        script: list[int],
    ) -> None:
        super().__init__(decode, language, end, limit)
        self._script = script if len(script) <= limit else []

    def choose(self, logits: np.ndarray) -> int:
        self.done = len(self.tokens) == len(self._script)
        if self.done:
            return self.end
        self.tokens.append(token := self._script[len(self.tokens)])
        self.chances.append(1.0)
        return token


def _is_mark(text: str) -> bool:
    return all(x.isspace() or (unicodedata.category(x)[0] == "P" and x not in "%&") for x in text)


def _is_looping(tokens: list[int]) -> bool:
    last = tokens[-_LOOP:]
    return len(last) == _LOOP and any(last[x:] == last[:-x] for x in range(1, _LONGEST_ROUND + 1))


def _before_loop(tokens: list[int]) -> list[int]:
    """Up to the end of the first round of a phrase that is repeated to the very end."""
    text = "".join(map(chr, tokens))
    for loop in re.finditer(r"(?=((.+?)\2{2,}))", text, re.DOTALL):
        if loop[2].startswith(text[loop.end(1) :]):
            return tokens[: loop.end(2)]
    return tokens


def spell_grammar(grammar: Grammar, encode: Callable[[str], list[int]], end: int) -> list[Slot]:
    """Each slot's words in the ways that Whisper writes them, and a last slot for `end`."""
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


class _Reading(NamedTuple):
    """One way to take the tokens so far."""

    words: tuple[str, ...] = ()
    sizes: tuple[int, ...] = ()  # tokens
    rest: Spelling = ()  # what the last word still lacks


class GrammarWriter:
    """Takes the likeliest of the tokens that can lead to a sentence of the grammar."""

    def __init__(self, slots: list[Slot]) -> None:
        self.slots, self.readings = slots, [_Reading()]
        self.steps: list[list[tuple[float, list[_Reading]]]] = []  # each choice and its chance
        self.done = self.ran_on = False

    def choose(self, logits: np.ndarray) -> int:
        choices: dict[int, list[_Reading]] = {}
        for reading in self.readings:
            for words, sizes, rest in [reading] if reading.rest else self._onward(reading):
                choices.setdefault(rest[0], []).append(_Reading(words, sizes, rest[1:]))
        chances = softmax(logits[list(choices)])
        token = list(choices)[chances.argmax()]
        self.steps.append(list(zip(chances.tolist(), choices.values(), strict=True)))
        self.readings = choices[token]
        self.done = len(self.readings[0].words) == len(self.slots)
        return token

    def _onward(self, reading: _Reading) -> list[_Reading]:
        return [
            _Reading((*reading.words, word), (*reading.sizes, len(tokens)), tokens)
            for word, tokens in self.slots[len(reading.words)]
        ]

    def words(self) -> list[Written]:
        """A word's confidence is its share of what the grammar allowed, however it is written."""
        words, sizes, _ = self.readings[0]
        agreeing = [
            sum(p for p, ways in step if any(x.words == words[: len(x.words)] for x in ways))
            for step in self.steps
        ]
        spans = pairwise(accumulate(sizes[:-1], initial=0))
        return [
            Written(word, start, end, min(1.0, math.prod(agreeing[start:end])))
            for word, (start, end) in zip(words[:-1], spans, strict=True)
        ]
