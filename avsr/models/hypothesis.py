"""What a search or a head decodes: token sequences, with the frames of each token."""

from collections.abc import Sequence
from typing import NamedTuple


class TokenSpan(NamedTuple):
    """The frames in which a token was spoken, and its probability."""

    start: int  # frames
    end: int
    probability: float


class Hypothesis(NamedTuple):
    """A token sequence and its score, as every search returns it."""

    tokens: list[int]
    score: float
    alignment: Sequence[TokenSpan] = ()  # from a search that aligns its tokens
    log_probs: Sequence[float] = ()  # of each token, from a search that does not align
