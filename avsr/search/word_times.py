"""Words with times and confidences, made from tokens that are aligned to video frames."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from statistics import fmean

from avsr.clock import FPS
from avsr.models.hypothesis import TokenSpan
from avsr.text.tokenizer import Tokenizer

_PAUSE_SECONDS = 0.6  # a longer gap between words counts as a pause

# Thai, Lao, Burmese, Khmer, and Chinese and Japanese with their punctuation.
UNSPACED = re.compile(
    "[\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3000-\u312f\u31f0-\u31ff\u3400-\u9fff\uf900-\ufaff"
    "\uff00-\uff9f\U00020000-\U0003ffff]+"
)
_SENTENCE_END = re.compile(r"[.?!\u3002\uff1f\uff01\u061f\u0964]\W*$")
_CLAUSE_END = re.compile(r"[,;:\u3001\uff0c\uff1b\uff1a\u060c]\W*$")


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


def shifted(words: Sequence[Word], frames: int) -> list[Word]:
    """The words with their times moved later by this many frames."""
    seconds = frames / FPS
    return [
        replace(x, start=round(x.start + seconds, 3), end=round(x.end + seconds, 3)) for x in words
    ]


def middle_frame(word: Word) -> float:
    """The middle of the word, in frames."""
    return (word.start + word.end) / 2 * FPS


def confidence(words: Sequence[Word]) -> float:
    """The mean confidence of the words, or 0 if there are none."""
    return fmean(each.confidence for each in words) if words else 0.0


def ends_sentence(text: str) -> bool:
    """Whether the text ends in a full stop or the like, before any closing quotation mark."""
    return bool(_SENTENCE_END.search(text))


def ends_clause(text: str) -> bool:
    """Whether the text ends in a comma, a colon or the like."""
    return bool(_CLAUSE_END.search(text))


def between_pauses(words: list[Word]) -> list[list[Word]]:
    """Split the words into groups at each long pause."""
    gaps = [after.start - before.end for before, after in pairwise(words)]
    cuts = [0, *(at for at, gap in enumerate(gaps, 1) if gap > _PAUSE_SECONDS), len(words)]
    return [words[start:end] for start, end in pairwise(cuts) if end > start]


def gaps_between(words: Sequence[Word], start: int, end: int) -> list[tuple[int, int]]:
    """The spans of frames from `start` to `end` that lie outside the words, which are in order."""
    starts = [start, *(max(start, math.ceil(round(each.end * FPS, 3))) for each in words)]
    ends = [*(min(end, math.floor(round(each.start * FPS, 3))) for each in words), end]
    return [(first, last) for first, last in zip(starts, ends, strict=True) if first < last]


def spaced(words: Sequence[Word]) -> str:
    """Join the words into text, with no spaces in scripts that have none, such as Chinese."""
    texts = [each.word for each in words]
    return "".join(texts[:1]) + "".join(
        after if UNSPACED.fullmatch(before[-1:] + after[:1]) else f" {after}"
        for before, after in pairwise(texts)
    )
