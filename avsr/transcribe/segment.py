"""A stretch of one person's speech."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

from avsr.search.word_times import Word

OFF_SCREEN = "off-screen"

# Thai, Lao, Burmese, Khmer, and Chinese and Japanese with their punctuation.
_UNSPACED = re.compile(
    "[\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3000-\u30ff\u3400-\u9fff\uf900-\ufaff\uff00-\uff9f"
    "\U00020000-\U0003ffff]+"
)


@dataclass(frozen=True)
class Segment:
    speaker: str  # the face's number, from "1", or OFF_SCREEN
    start: float  # seconds from the start of playback
    end: float
    text: str
    words: list[Word]
    streams: str  # what it was read from: v, a or av
    uncertain: bool = False  # outside the model's grammar, cut short, or of low confidence


def spaced(words: Sequence[Word]) -> str:
    """The words as text, with spaces unless their script has none."""
    texts = [each.word for each in words]
    return "".join(texts[:1]) + "".join(
        after if _UNSPACED.fullmatch(before[-1:] + after[:1]) else f" {after}"
        for before, after in pairwise(texts)
    )
