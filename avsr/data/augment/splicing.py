"""Splicing augmentation: new sentences made by joining words from one speaker's clips."""

import zlib
from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import chain

import numpy as np

from avsr.data.directory import Utterance
from avsr.data.example import Example, WordSpan
from avsr.data.utterances import Utterances

_WORD_BITS = 32


class Splicer:
    """Makes new sentences by concatenating parts of clips of the same speaker.

    Words keep their positions in the sentence, so a fixed grammar such as GRID's is preserved. Half
    of the joins lie between two words. The others lie inside a word that both clips have, which
    keeps the coarticulation with its neighbours natural.
    """

    def __init__(
        self, utterances: Sequence[Utterance], load: Callable[[Utterance], Example]
    ) -> None:
        self._load, self._index = load, WordIndex(utterances)

    def splice(
        self, example: Example, chance: float, rng: np.random.Generator, near: int | None = None
    ) -> Example:
        """Switch to another clip with probability `chance` at each word.

        If `near` is a word's position, joins are made only at that word and its neighbours.
        """
        clip = example
        if not (clip.words and chance):
            return clip
        pieces: list[tuple[Example, int, int]] = []
        words: list[WordSpan] = []
        start = offset = 0  # frame i of `clip` becomes frame i + `offset` of the result
        while (position := len(words)) < len(clip.words):
            word, begin, end = clip.words[position]
            words.append(WordSpan(word, begin + offset, end + offset))
            far = near is not None and abs(position - near) > 1
            if far or position + 1 == len(clip.words) or rng.random() >= chance:
                continue
            inside = rng.random() < 0.5
            at, wanted = (position, word) if inside else (position + 1, None)
            if (drawn := self._index.draw(example.speaker, at, wanted, rng)) is None:
                continue
            other = self._load(drawn)
            if other.arrays.keys() != clip.arrays.keys():
                continue
            if inside:
                share, same = rng.uniform(0.3, 0.7), other.words[position]
                leave = begin + max(1, round(share * (end - begin)))
                enter = same.start + round(share * (same.end - same.start))
                words[-1] = WordSpan(word, begin + offset, leave + offset + same.end - enter)
            else:
                leave, enter = end, other.words[position + 1].start
            pieces.append((clip, start, leave))
            clip, start, offset = other, enter, offset + leave - enter
        pieces.append((clip, start, len(clip)))
        arrays = {
            name: np.concatenate([source.arrays[name][a:b] for source, a, b in pieces])
            for name in example.arrays
        }
        text = " ".join(span.word for span in words)
        return replace(example, arrays=arrays, text=text, words=words)


class WordIndex:
    """Finds a speaker's clips that have a given word at a given position in the sentence.

    Each timed word has a 64-bit key: its speaker and its position in the sentence in the high bits,
    and the word's CRC-32 in the low bits. A query is a binary search for a range of keys.
    """

    def __init__(self, utterances: Sequence[Utterance]) -> None:
        utterances = Utterances.of(utterances)
        self._timed = utterances[utterances.have_timings()]
        texts = [text.encode() for text in self._timed.texts()]
        counts = np.fromiter(map(len, map(bytes.split, texts)), int)
        words = np.fromiter(map(zlib.crc32, chain.from_iterable(map(bytes.split, texts))), int)
        self._speakers, speakers = np.unique(self._timed.speakers(), return_inverse=True)
        self._positions = int(counts.max(initial=0))
        rows = np.arange(len(texts)).repeat(counts)
        # A key's high bits are: speaker index * words in the longest sentence + word position.
        high_bits = (
            np.arange(len(words)) + (speakers * self._positions - counts.cumsum() + counts)[rows]
        )
        keys = high_bits << _WORD_BITS | words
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
        other = self._timed[int(self._rows[first + rng.integers(last - first)])]
        # Two words may have one checksum, and a clip's timings may not match its text.
        fits = position < len(other.words) and word in (None, other.words[position].word)
        return other if fits and other.speaker == speaker else None
