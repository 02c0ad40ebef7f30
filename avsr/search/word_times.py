"""Groups aligned tokens into words with times and confidences."""

from collections.abc import Sequence
from dataclasses import dataclass

from avsr.clock import FPS
from avsr.models.hypothesis import TokenSpan
from avsr.text.tokenizer import Tokenizer


@dataclass(frozen=True)
class Word:
    """A recognised word."""

    word: str
    start: float  # seconds
    end: float
    confidence: float  # 0 to 1


def timed_words(
    tokens: Sequence[int],
    tokenizer: Tokenizer,
    alignment: Sequence[TokenSpan],
    spans: Sequence[TokenSpan],
) -> list[Word]:
    """Group tokens into words. Without an `alignment`, there are no words.

    A word's confidence is the lowest probability of its tokens in `alignment`. Its times come from
    `spans`, a frame classifier's more exact alignment, or from `alignment` if that is empty.
    """
    spans = spans or alignment
    return [
        Word(
            word,
            spans[positions[0]].start / FPS,
            spans[positions[-1]].end / FPS,
            round(min(alignment[at].probability for at in positions), 4),
        )
        for word, positions in (tokenizer.words(tokens) if alignment else ())
    ]
