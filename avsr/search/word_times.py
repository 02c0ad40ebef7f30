"""When each word of a hypothesis was spoken, and how sure the model is of it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from avsr.clock import FPS
from avsr.text.tokenizer import Tokenizer


@dataclass(frozen=True)
class Word:
    word: str
    start: float  # seconds
    end: float
    confidence: float  # 0 to 1


class Guess(NamedTuple):
    """When a token was spoken, and how likely it is."""

    start: int  # frames
    end: int
    probability: float


class Found(NamedTuple):
    """A hypothesis, as every search gives it."""

    tokens: list[int]
    score: float
    guesses: Sequence[Guess] = ()  # from a search that knows when each token was spoken
    log_probs: Sequence[float] = ()  # of each token, from a search that does not


def timed_words(
    tokens: Sequence[int], tokenizer: Tokenizer, guesses: Sequence[Guess], spans: Sequence[Guess]
) -> list[Word]:
    """A word's confidence is the lowest of its tokens' `guesses`; with none, there are no words.

    The times come from `spans`, or from `guesses` if that is empty.
    """
    spans = spans or guesses
    return [
        Word(
            word,
            spans[positions[0]].start / FPS,
            spans[positions[-1]].end / FPS,
            round(min(guesses[at].probability for at in positions), 4),
        )
        for word, positions in (tokenizer.words(tokens) if guesses else ())
    ]
