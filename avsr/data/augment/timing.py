"""Transforms of one example along its time axis: trimming, speed perturbation and time masks.

Every transform keeps a clip's video, audio and word timings synchronised. A frame is a 40 ms video
frame, and each array of an `Example`, including the audio, has one row per frame.
"""

from dataclasses import replace

import numpy as np

from avsr.clock import FPS
from avsr.data.augment.speaker import draw_duration_factor
from avsr.data.damage import mask_stream
from avsr.data.example import Example, WordSpan

_EXCERPT = 20  # frames; enough for a word and about one more word on either side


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


def perturb_speed(example: Example, largest: float, rng: np.random.Generator) -> Example:
    """Change the speed by a random fraction of at most `largest`."""
    return change_speed(example, 1 + largest * rng.uniform(-1, 1))


def change_speaking_rate(example: Example, rng: np.random.Generator) -> Example:
    """Change the speaking rate at random by repeating or dropping frames, keeping the pitch."""
    return _stretched(example, draw_duration_factor(rng), rng.random())


def mask_time(example: Example, longest: float, rng: np.random.Generator) -> Example:
    """Mask one span of the video and one of the audio, each at most `longest` of the clip."""
    arrays = dict(example.arrays)
    for stream in sorted(arrays.keys() & {"video", "audio"}):
        length = rng.integers(int(longest * len(example)) + 1)
        start = rng.integers(len(example) - length + 1)
        arrays |= mask_stream(example, stream, slice(start, start + length))
    return replace(example, arrays=arrays)


def mask_each_second(example: Example, seconds: float, rng: np.random.Generator) -> Example:
    """Adaptive time masking (Ma et al., 2022): a mask of up to `seconds` for each second."""
    for _ in range(round(len(example) / FPS)):
        example = mask_time(example, min(1, seconds * FPS / len(example)), rng)
    return example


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
