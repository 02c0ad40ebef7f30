"""Correction of misspelt words by a dictionary, for models that write characters."""

from collections.abc import Mapping

from rapidfuzz.distance import OSA
from rapidfuzz.process import extractOne

_MOST_EDITS = 2


class Speller:
    def __init__(self, counts: Mapping[str, int]) -> None:
        self._known = set(counts)
        # Of equally near words, extractOne returns the first.
        self._commonest_first = sorted(counts, key=lambda word: (-counts[word], word))

    def correct(self, word: str) -> str:
        """The commonest of the nearest known words, or `word` itself if none is near.

        An edit adds, drops or changes a character, or swaps two neighbours. A word gets fewer
        edits than it has characters, or any short word would do for any other.
        """
        edits = min(_MOST_EDITS, len(word) - 1)
        if word in self._known or edits < 1:
            return word
        nearest = extractOne(word, self._commonest_first, scorer=OSA.distance, score_cutoff=edits)
        return nearest[0] if nearest else word
