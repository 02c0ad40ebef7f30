"""When each word of a hypothesis was spoken, and how sure the model is of it."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from avsr.clock import FPS
from avsr.search.automaton import Automaton
from avsr.search.best_path import Viterbi
from avsr.text.tokenizer import Tokenizer


@dataclass(frozen=True)
class Word:
    word: str
    start: float  # seconds
    end: float
    confidence: float  # 0 to 1


def timed_words(
    tokens: Sequence[int], tokenizer: Tokenizer, ctc: np.ndarray, frames: np.ndarray | None = None
) -> list[Word]:
    """Align `tokens` with (T, vocabulary) log-probabilities.

    Times come from the frame classifier's if they are given, or else from CTC's. A word's
    confidence is the lowest of its tokens' peak CTC probabilities.
    """
    align = Viterbi(Automaton.chain(tokens))
    spikes = align(ctc).spans
    spans = spikes if frames is None else align(frames).spans
    peaks = [
        ctc[start:end, token].max() for token, (start, end) in zip(tokens, spikes, strict=True)
    ]
    return [
        Word(
            word,
            spans[positions[0]][0] / FPS,
            spans[positions[-1]][1] / FPS,
            round(float(np.exp(min(peaks[at] for at in positions))), 4),
        )
        for word, positions in tokenizer.words(tokens)
    ]
