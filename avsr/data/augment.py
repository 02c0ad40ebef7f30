"""Augmentation along the time axis: splicing, trimming, speed perturbation and time masks.

Every transform keeps a clip's video, audio and word timings synchronised.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from avsr.data.damage import hidden
from avsr.data.directory import Utterance
from avsr.data.disguise import draw_duration_factor
from avsr.data.donors import DonorIndex
from avsr.data.example import Example, WordSpan

_EXCERPT = 20  # frames: a word, and about one on either side


class Splicer:
    """Makes new sentences by concatenating parts of clips of the same speaker.

    Words keep their positions, so a sentence of a closed grammar stays within the grammar. Half of
    the joins lie between two words. The others lie inside a word that both clips have, which keeps
    the movement into and out of that word natural.
    """

    def __init__(
        self, utterances: Sequence[Utterance], load: Callable[[Utterance], Example]
    ) -> None:
        self._load, self._donors = load, DonorIndex(utterances)

    def splice(
        self, utterance: Utterance, chance: float, rng: np.random.Generator, near: int | None = None
    ) -> Example:
        """Load the utterance, switching to another clip with probability `chance` at each word.

        If `near` is a word's position, joins are made only at that word and its neighbours.
        """
        first = clip = self._load(utterance)
        if not (clip.words and chance):
            return clip
        pieces: list[tuple[Example, int, int]] = []
        words: list[WordSpan] = []
        start = offset = 0  # a frame of `clip` lands at that frame plus `offset`
        while (position := len(words)) < len(clip.words):
            word, begin, end = clip.words[position]
            words.append(WordSpan(word, begin + offset, end + offset))
            far = near is not None and abs(position - near) > 1
            if far or position + 1 == len(clip.words) or rng.random() >= chance:
                continue
            inside = rng.random() < 0.5
            at, wanted = (position, word) if inside else (position + 1, None)
            if (other := self._donors.draw(utterance.speaker, at, wanted, rng)) is None:
                continue
            donor = self._load(other)
            if donor.arrays.keys() != clip.arrays.keys():
                continue
            if inside:
                share, same = rng.uniform(0.3, 0.7), donor.words[position]
                leave = begin + max(1, round(share * (end - begin)))
                enter = same.start + round(share * (same.end - same.start))
                words[-1] = WordSpan(word, begin + offset, leave + offset + same.end - enter)
            else:
                leave, enter = end, donor.words[position + 1].start
            pieces.append((clip, start, leave))
            clip, start, offset = donor, enter, offset + leave - enter
        pieces.append((clip, start, len(clip)))
        arrays = {
            name: np.concatenate([source.arrays[name][a:b] for source, a, b in pieces])
            for name in first.arrays
        }
        text = " ".join(span.word for span in words)
        return replace(first, arrays=arrays, text=text, words=words)


def trim(example: Example, margin: int, rng: np.random.Generator) -> Example:
    """Keep between 1 and `margin` frames of the silence at each end."""
    if not example.words:
        return example
    before, after = rng.integers(1, margin + 1, 2)
    start = max(0, example.words[0].start - before)
    return _select(example, np.arange(start, min(len(example), example.words[-1].end + after)))


def excerpt(example: Example, position: int, rng: np.random.Generator) -> Example:
    """Cut a short window around the word at `position`.

    The window's text is the words of which more than half lies within it.
    """
    _, start, end = example.words[min(position, len(example.words) - 1)]
    frames = min(len(example), max(_EXCERPT, end - start))
    slack = (frames - end + start) // 4
    first = (start + end - frames) // 2 + rng.integers(-slack, slack + 1)
    cut = _select(example, np.arange(frames) + np.clip(first, 0, len(example) - frames))
    pairs = zip(cut.words, example.words, strict=True)
    said = [
        part.word for part, whole in pairs if 2 * (part.end - part.start) > whole.end - whole.start
    ]
    return replace(cut, text=" ".join(said), words=[x for x in cut.words if x.end > x.start])


def vary_length(example: Example, rng: np.random.Generator) -> Example:
    """Variable-length augmentation (Martinez et al., 2020): cut anywhere outside the words."""
    if not example.words:
        return example
    start = rng.integers(example.words[0].start + 1)
    return _select(example, np.arange(start, rng.integers(example.words[-1].end, len(example) + 1)))


def change_speed(example: Example, factor: float) -> Example:
    """Speed perturbation as in Kaldi: play the clip `factor` times as fast, raising its pitch."""
    faster = _stretched(example, 1 / factor, 0.5)
    count = len(faster)
    if (audio := example.arrays.get("audio")) is None:
        return faster
    times = np.arange(count * audio.shape[1]) * (len(example) / count)
    samples = np.interp(times, np.arange(audio.size), audio.ravel()).astype(np.float32)
    return replace(faster, arrays=faster.arrays | {"audio": samples.reshape(count, -1)})


def change_speaking_rate(example: Example, rng: np.random.Generator) -> Example:
    """Change the speaking rate at random by repeating or dropping frames, keeping the pitch."""
    return _stretched(example, draw_duration_factor(rng), rng.random())


def mask_time(example: Example, longest: float, rng: np.random.Generator) -> Example:
    """Mask one random span of each stream, of at most the fraction `longest` of the clip."""
    arrays = dict(example.arrays)
    for stream in sorted(arrays.keys() & {"video", "audio"}):
        length = rng.integers(int(longest * len(example)) + 1)
        start = rng.integers(len(example) - length + 1)
        arrays |= hidden(example, stream, slice(start, start + length))
    return replace(example, arrays=arrays)


def stutter(example: Example, chance: float, rng: np.random.Generator) -> Example:
    """Drop each frame with probability `chance`, and repeat it with the same probability."""
    copies = rng.choice(3, len(example), p=[chance, 1 - 2 * chance, chance])
    kept = [0, *(span.start for span in example.words)]  # no word vanishes
    copies[kept] = np.maximum(copies[kept], 1)
    return _select(example, np.repeat(np.arange(len(example)), copies))


def _stretched(example: Example, factor: float, phase: float) -> Example:
    """Resample to `factor` times as many frames. `phase`, from 0 to 1, offsets the sampling."""
    count = max(1, round(len(example) * factor))
    return _select(example, ((np.arange(count) + phase) * len(example) / count).astype(int))


def _select(example: Example, frames: np.ndarray) -> Example:
    """The clip made of the frame indices `frames`, which must not decrease."""
    words = [
        WordSpan(word, *map(int, frames.searchsorted([start, end])))
        for word, start, end in example.words
    ]
    arrays = {name: array[frames] for name, array in example.arrays.items()}
    return replace(example, arrays=arrays, words=words)
