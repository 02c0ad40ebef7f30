"""Corruptions other than additive noise, for both training and testing.

They are occlusion (`covered`), blur (`blurred`), frozen frames (`dropped`), a lost face (`turned`),
silence (`muted`) and audio-video offset. A stream is a modality: video or audio.
"""

import re
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from avsr.clock import SAMPLE_RATE
from avsr.data.example import Example
from avsr.data.noise import clip_generator
from avsr.errors import UserError

PIXEL_ONLY_KINDS = ("covered", "blurred")  # these change the pixels and not the landmarks

_SPAN = (0.3, 0.6)  # share of the speech that is covered, turned away or muted
_COVER = (0.4, 0.6)  # height and width of the patch, as shares of the mouth crop's
_BLUR = (0.03, 0.06)  # the Gaussian's deviation, as a share of the crop's height
_DROPPED_BURSTS, _LONGEST_BURST = 0.12, 5  # chance that a freeze starts; longest one, in frames
_LONGEST_OFFSET = 2000  # ms

Arrays = dict[str, np.ndarray]


def mask_stream(example: Example, stream: str, frames: slice) -> Arrays:
    """A copy of the face-detected mask `found`, or of `audio`, that is zero in `frames`."""
    name = "found" if stream == "video" else "audio"
    array = example.arrays[name].copy()
    array[frames] = 0
    return {name: array}


def _random_span(example: Example, rng: np.random.Generator) -> slice:
    """A random span of frames within the speech."""
    words = example.words
    first, last = (words[0].start, words[-1].end) if words else (0, len(example))
    if first == last:  # a faster speaking rate dropped the one frame of the only word
        first, last = 0, len(example)
    length = max(1, round(rng.uniform(*_SPAN) * (last - first)))
    start = int(rng.integers(first, last - length + 1))
    return slice(start, start + length)


def _covered(example: Example, rng: np.random.Generator) -> Arrays:
    """Occlude the lips with a patch, as a hand or microphone does. The face counts as found."""
    video = example.arrays["video"].copy()
    size = np.array(video.shape[1:3])
    patch = (size * rng.uniform(*_COVER, 2)).astype(int)
    top, left = ((size - patch) / 2 + size * rng.uniform(-0.05, 0.05, 2)).astype(int)
    texture = rng.uniform(30, 220) + rng.normal(0, 8, (*patch, *video.shape[3:]))
    frames = _random_span(example, rng)
    video[frames, top : top + patch[0], left : left + patch[1]] = texture.clip(0, 255)
    return {"video": video}


def _blurred(example: Example, rng: np.random.Generator) -> Arrays:
    from scipy.ndimage import gaussian_filter1d  # not OpenCV, which a training node may lack

    video = example.arrays["video"]
    deviation = rng.uniform(*_BLUR) * video.shape[1]
    # The blur is two matrix products, so its cost does not grow with the Gaussian's width.
    down, across = (gaussian_filter1d(np.eye(n, dtype="f4"), deviation) for n in video.shape[1:3])
    planes = np.moveaxis(video, (1, 2), (-2, -1)).astype(np.float32)
    blurred = np.moveaxis(down @ planes @ across.T, (-2, -1), (1, 2))
    return {"video": blurred.round().astype(video.dtype, order="C")}


def _dropped(example: Example, rng: np.random.Generator) -> Arrays:
    """Freeze the video in bursts, as in a call over a poor connection."""
    shown = np.arange(len(example))
    for start in np.flatnonzero(rng.random(len(example)) < _DROPPED_BURSTS):
        shown[start + 1 : start + 1 + rng.integers(1, _LONGEST_BURST + 1)] = shown[start]
    return {name: array[shown] for name, array in example.arrays.items() if name in _VISUAL_ARRAYS}


def _delayed(audio: np.ndarray, milliseconds: int) -> np.ndarray:
    samples = np.clip(milliseconds * SAMPLE_RATE // 1000, -audio.size, audio.size)
    padded = np.pad(audio.ravel(), (max(samples, 0), max(-samples, 0)))
    return padded[max(-samples, 0) :][: audio.size].reshape(audio.shape)


_VISUAL_ARRAYS = ("video", "found", "landmarks")
# For each kind: the stream that it corrupts, and a function that returns the changed arrays.
KINDS: dict[str, tuple[str, Callable[[Example, np.random.Generator], Arrays]]] = {
    "covered": ("video", _covered),
    "blurred": ("video", _blurred),
    "dropped": ("video", _dropped),
    "turned": (
        "video",
        lambda example, rng: mask_stream(example, "video", _random_span(example, rng)),
    ),
    "muted": (
        "audio",
        lambda example, rng: mask_stream(example, "audio", _random_span(example, rng)),
    ),
}


def damaged(example: Example, kind: str, rng: np.random.Generator) -> Example:
    """Apply the corruption `kind`, one of `KINDS`, if the example has its stream."""
    stream, change = KINDS[kind]
    if stream not in example.arrays:
        return example
    return replace(example, arrays=example.arrays | change(example, rng))


def damaged_at_random(
    example: Example, kind: str, chance: float, rng: np.random.Generator
) -> Example:
    """Apply the corruption `kind` with probability `chance`."""
    return damaged(example, kind, rng) if rng.random() < chance else example


@dataclass(frozen=True)
class Damage:
    """A test condition: one of `KINDS`, or audio that is `early` or `late` by `milliseconds`."""

    kind: str
    milliseconds: int = 0

    @classmethod
    def parse(cls, text: str) -> "Damage":
        """Read a value of `--damage`, such as `covered` or `late=200`."""
        name = text.strip().lower()
        if name in KINDS:
            return cls(name)
        match = re.fullmatch(r"(early|late)\s*=?\s*([0-9]{1,6})\s*(ms)?", name)
        if not (match and 0 < int(match[2]) <= _LONGEST_OFFSET):
            raise UserError(
                f"--damage {text}: choose from {', '.join(KINDS)}, early=MS and late=MS, "
                f"with MS from 1 to {_LONGEST_OFFSET}"
            )
        return cls(match[1], int(match[2]))

    @property
    def name(self) -> str:
        return f"{self.kind}={self.milliseconds}" if self.needs_both else self.kind

    @property
    def needs_both(self) -> bool:
        """Whether it is an audio-video offset, which matters only to an audio-visual model."""
        return self.kind not in KINDS

    @property
    def streams(self) -> set[str]:
        """The streams that it changes."""
        return {"audio" if self.needs_both else KINDS[self.kind][0]}

    def apply(self, example: Example, seed: int) -> Example:
        """Corrupt a test example. The result depends only on `seed` and the example's id."""
        if not self.needs_both:
            return damaged(example, self.kind, clip_generator(example, seed, 1))
        if "audio" not in example.arrays:
            return example
        delay = self.milliseconds if self.kind == "late" else -self.milliseconds
        audio = _delayed(example.arrays["audio"], delay)
        return replace(example, arrays=example.arrays | {"audio": audio})
