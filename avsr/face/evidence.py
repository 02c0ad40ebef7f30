"""The evidence, frame by frame, that each face in a part of a recording is the one that speaks."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from avsr.clock import FPS, SAMPLES_PER_FRAME
from avsr.face.synchrony import (
    LAGS,
    SPEAKING,
    activity,
    gape,
    loudness,
    shifted_beats,
    sound_weight,
    trusted_motion,
    voicing,
)

_SHORTEST_WINDOW = FPS  # frames that the filters need; a shorter span borrows its neighbours'

# The evidence of one frame. Its mean is about 1.5 for the speaker, 0.4 for a mouth that says
# something else, and -0.7 for a listener.
_ACTIVITY_CURVE = (-1.2, 0.5, 2.0), (-1.2, 0.5, 0.6)  # log(activity / SPEAKING) to evidence
_SYNCHRONY_WEIGHT, _CHANCE_SYNCHRONY = 2.5, 0.15
_BACKGROUND_SIZE = 0.5  # a face below this share of the largest face's size is less likely
_OVERLAP_WEIGHT = 0.2  # of frames that two segments share, in which two mouths may be right
_LAG_COST = 8.0  # in summed evidence, for each frame by which the sound is out of step


@dataclass(frozen=True)
class Track:
    """One person, in the N frames that show them."""

    frames: np.ndarray  # (N,) increasing
    landmarks: np.ndarray  # (N, 68, 2)
    anchors: np.ndarray  # (N, 4) complex: the smoothed eyes, nose and mouth that place the crop
    lips: np.ndarray  # (N, features): see `avsr.face.lips`

    def rows(self, frames: range) -> slice:
        return slice(*self.frames.searchsorted([frames.start, frames.stop]).tolist())


@dataclass(frozen=True)
class Evidence:
    """One face in one span. Each array has a value for each frame of the span."""

    seen: np.ndarray  # bool
    weights: np.ndarray  # from 0 to 1: that there is sound; 0 where the face is unseen
    activity: np.ndarray  # see `avsr.face.synchrony.activity`
    products: np.ndarray  # of the mouth's opening and the loudness, both standardised
    values: np.ndarray  # the evidence that this face speaks
    shared: np.ndarray  # bool: another span covers the frame too

    def __getitem__(self, frames: slice) -> "Evidence":
        return Evidence(*(array[frames] for array in vars(self).values()))

    def mean(self, array: np.ndarray) -> float:
        return float(self.weights @ array / (self.weights.sum() + 1e-6))

    @property
    def synchrony(self) -> float:
        return self.mean(self.products)

    @property
    def gains(self) -> np.ndarray:
        """What each frame adds to this face's score."""
        return self.values * self.weights * np.where(self.shared, _OVERLAP_WEIGHT, 1)


def measure_faces(
    tracks: Mapping[int, Track], frames: range, samples: np.ndarray | None, covering: np.ndarray
) -> dict[int, Evidence]:
    """The evidence for each person who is seen in these frames.

    `covering` counts, for each frame of the recording, the spans that cover it.
    """
    visible = {p: track for p, track in tracks.items() if len(track.frames[track.rows(frames)])}
    if not visible:
        return {}
    context = max(_SHORTEST_WINDOW - len(frames), 0) // 2
    window = range(max(frames.start - context, 0), min(frames.stop + context, len(covering)))
    own = slice(frames.start - window.start, frames.stop - window.start)
    mouths = {person: _mouth(track, window)[:, own] for person, track in visible.items()}
    sizes, activities, _ = np.max(list(mouths.values()), axis=0)
    if (level := _loudness(samples, window)) is None:
        weights, beats = (activities / SPEAKING).clip(max=1), None
    else:
        weights, beats = sound_weight(voicing(level))[own], shifted_beats(level)[:, own]

    found, shared = {}, covering[frames.start : frames.stop] > 1
    for person, (size, active, opening) in mouths.items():
        seen, products = size > 0, np.zeros(len(frames))
        values = np.interp(np.log(active / SPEAKING + 1e-6), *_ACTIVITY_CURVE)
        if beats is not None:
            gains = _SYNCHRONY_WEIGHT * beats @ (opening * weights * seen)
            products = opening * beats[np.argmax(gains - _LAG_COST * abs(LAGS))]
            values += _SYNCHRONY_WEIGHT * (products - _CHANCE_SYNCHRONY)
        values[seen] += 0.5 * np.log(size[seen] / sizes[seen] / _BACKGROUND_SIZE).clip(max=0)
        found[person] = Evidence(seen, weights * seen, active, products, values, shared)
    return found


def _mouth(track: Track, window: range) -> np.ndarray:
    """(3, T): the face's size (0 where it is unseen), and its mouth's activity and opening."""
    rows = track.rows(window)
    frames = track.frames[rows] - window.start
    lips = np.zeros((frames[-1] + 1 - frames[0], track.lips.shape[1]))
    lips[frames - frames[0]] = track.lips[rows]
    motion, measures = trusted_motion(lips), np.zeros((3, len(window)), np.float32)
    measures[0, frames] = abs(track.anchors[rows, 1] - track.anchors[rows, 0])
    measures[1:, frames[0] : frames[-1] + 1] = activity(motion), gape(motion)
    return measures


def _loudness(samples: np.ndarray | None, window: range) -> np.ndarray | None:
    """One value a frame, or None if these frames are silent."""
    if samples is None:
        return None
    heard = samples[window.start * SAMPLES_PER_FRAME : window.stop * SAMPLES_PER_FRAME]
    if not heard.any():
        return None
    return loudness(np.pad(heard, (0, len(window) * SAMPLES_PER_FRAME - len(heard))))
