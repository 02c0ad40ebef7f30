"""An index for splicing, which finds a speaker's clips that have a word at a given position."""

import zlib
from collections.abc import Sequence
from itertools import chain

import numpy as np

from avsr.data.directory import Utterance
from avsr.data.utterances import Utterances

_WORD_BITS = 32


class DonorIndex:
    """The clips from which `Splicer` may take parts, held in two sorted arrays.

    Each timed word has a 64-bit key: its speaker and its position in the sentence in the high bits,
    and the word's CRC-32 in the low bits. A query is a binary search for a range of keys.
    """

    def __init__(self, utterances: Sequence[Utterance]) -> None:
        utterances = Utterances.of(utterances)
        self._timed = utterances[utterances.timed_words() > 0]
        texts = [text.encode() for text in self._timed.texts()]
        counts = np.fromiter(map(len, map(bytes.split, texts)), int)
        words = np.fromiter(map(zlib.crc32, chain.from_iterable(map(bytes.split, texts))), int)
        self._speakers, speakers = np.unique(self._timed.speakers(), return_inverse=True)
        self._positions = int(counts.max(initial=0))
        rows = np.arange(len(texts)).repeat(counts)
        places = (
            np.arange(len(words)) + (speakers * self._positions - counts.cumsum() + counts)[rows]
        )
        keys = places << _WORD_BITS | words
        order = keys.argsort(kind="stable")
        self._keys, self._rows = keys[order], rows[order].astype(np.int32)

    def draw(
        self, speaker: str, position: int, word: str | None, rng: np.random.Generator
    ) -> Utterance | None:
        """Draw a clip of `speaker` that has `word` at `position`, or any word if `word` is None.

        Returns None if no such clip was found.
        """
        low = (int(self._speakers.searchsorted(speaker)) * self._positions + position) << _WORD_BITS
        if word is None:
            high = low + (1 << _WORD_BITS)
        else:
            low += zlib.crc32(word.encode())
            high = low + 1
        first, last = self._keys.searchsorted([low, high])
        if first == last:
            return None
        donor = self._timed[int(self._rows[first + rng.integers(last - first)])]
        # Checksums may clash, and timings are compared with their text only now.
        fits = position < len(donor.words) and word in (None, donor.words[position].word)
        return donor if fits and donor.speaker == speaker else None
