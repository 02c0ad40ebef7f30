"""Correction of misspelt words by a dictionary, for models that write characters."""

from collections.abc import Mapping

import numpy as np
from rapidfuzz.distance import OSA
from rapidfuzz.process import extractOne

_MAX_EDITS = 2


class Speller:
    """A spelling corrector. `counts` holds the known words and their frequencies."""

    def __init__(self, counts: Mapping[str, int]) -> None:
        self._known = set(counts)
        # Of equally near words, extractOne returns the first.
        commonest_first = sorted(counts, key=lambda word: (-counts[word], word))
        self._words = np.array(commonest_first, object)
        self._characters = np.array([_character_set(word) for word in commonest_first], np.uint64)

    def correct(self, word: str) -> str:
        """Return the most frequent of the nearest known words, or `word` itself if none is near.

        An edit inserts, deletes or substitutes a character, or swaps two neighbours. The number of
        edits must be below the word's length, or any short word would match any other.
        """
        edits = min(_MAX_EDITS, len(word) - 1)
        if word in self._known or edits < 1:
            return word
        # An edit adds at most one character and removes at most one, so comparing the sets of
        # characters cheaply rules out nearly all of a large dictionary.
        word_mask = np.uint64(_character_set(word))
        differences = np.stack([self._characters & ~word_mask, word_mask & ~self._characters])
        for _ in range(edits):
            differences &= differences - np.uint64(1)  # clears the lowest bit
        candidates = self._words[~differences.any(0)].tolist()
        nearest = extractOne(word, candidates, scorer=OSA.distance, score_cutoff=edits)
        return nearest[0] if nearest else word


def _character_set(word: str) -> int:
    """A 64-bit mask with one bit set for each character of the word."""
    return sum({1 << ord(character) % 64 for character in word})
