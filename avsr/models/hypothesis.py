"""The results of decoding: token sequences, with their scores and the timing of each token."""

from collections.abc import Sequence
from typing import NamedTuple


class TokenSpan(NamedTuple):
    """The frames in which a token was spoken, and its probability."""

    start: int  # in video frames (25 per second) from the start of the clip
    end: int
    probability: float


class Hypothesis(NamedTuple):
    """A token sequence and its score, as every search returns it."""

    tokens: list[int]
    score: float
    alignment: Sequence[TokenSpan] = ()  # one per token, if the search gives token times
    log_probs: Sequence[float] = ()  # one per token, if the search gives no times
