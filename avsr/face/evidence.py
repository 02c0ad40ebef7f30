"""Scoring, frame by frame, how likely each face in a span of a recording is to be the speaker.

The score, called evidence, adds up the mouth's activity, its synchrony with the sound, and a
penalty for small faces in the background. `avsr.face.choice` chooses a face from it.
"""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from avsr.clock import FPS, SAMPLES_PER_FRAME
from avsr.face.synchrony import (
    LAGS,
    SPEAKING_ACTIVITY,
    activity,
    loudness,
    mouth_opening,
    reliable_motion,
    shifted_envelopes,
    sound_weight,
    voicing,
)

_SHORTEST_WINDOW = FPS  # frames that the filters need; a shorter span is given context

# The terms of one frame's evidence. Its mean is about 1.5 for the speaker, 0.4 for a mouth that
# says something else, and -0.7 for a listener.
_ACTIVITY_CURVE = (-1.2, 0.5, 2.0), (-1.2, 0.5, 0.6)  # log of relative activity to evidence
_SYNCHRONY_WEIGHT, _CHANCE_SYNCHRONY = 2.5, 0.15
_BACKGROUND_SIZE = 0.5  # a face below this share of the largest face's size is less likely
_OVERLAP_WEIGHT = 0.2  # for frames that two spans share, since two mouths may speak in them
_LAG_COST = 8.0  # taken from the summed evidence for each frame of offset in the sound


@dataclass(frozen=True)
class PersonTrack:
    """The measurements of one person, in the N frames of a recording that show them."""

    frames: np.ndarray  # (N,) increasing
    landmarks: np.ndarray  # (N, 68, 2)
    anchors: np.ndarray  # (N, 4) complex: the smoothed eyes, nose and mouth that place the crop
    lips: np.ndarray  # (N, features): see `avsr.face.lips`

    def rows(self, frames: range) -> slice:
        """The rows of the arrays that lie within these frames of the recording."""
        return slice(*self.frames.searchsorted([frames.start, frames.stop]).tolist())


@dataclass(frozen=True)
class Evidence:
    """The evidence that one face speaks. Each array has a value for each frame of a span."""

    seen: np.ndarray  # bool: the face is visible
    weights: np.ndarray  # from 0 to 1; 0 in pauses and where the face is unseen
    activity: np.ndarray  # see `avsr.face.synchrony.activity`
    products: np.ndarray  # of the mouth's opening and the audio envelope
    values: np.ndarray  # the evidence that this face speaks
    shared: np.ndarray  # bool: another span covers the frame too

    def __getitem__(self, frames: slice) -> "Evidence":
        return Evidence(*(array[frames] for array in vars(self).values()))

    def mean(self, array: np.ndarray) -> float:
        """The mean of a per-frame array under `weights`."""
        return float(self.weights @ array / (self.weights.sum() + 1e-6))

    @property
    def synchrony(self) -> float:
        """Roughly the correlation between the mouth's opening and the audio envelope."""
        return self.mean(self.products)

    @property
    def scores(self) -> np.ndarray:
        """The weighted evidence: what each frame adds to this face's total."""
        return self.values * self.weights * np.where(self.shared, _OVERLAP_WEIGHT, 1)


def score_faces(
    tracks: Mapping[int, PersonTrack],
    frames: range,
    samples: np.ndarray | None,
    span_counts: np.ndarray,
) -> dict[int, Evidence]:
    """The evidence for each person who is seen in these frames.

    `samples` are the whole recording's sound, or None. `span_counts` holds, for each frame of the
    recording, the number of spans that cover it.
    """
    visible = {p: track for p, track in tracks.items() if len(track.frames[track.rows(frames)])}
    if not visible:
        return {}
    context = max(_SHORTEST_WINDOW - len(frames), 0) // 2
    window = range(max(frames.start - context, 0), min(frames.stop + context, len(span_counts)))
    own = slice(frames.start - window.start, frames.stop - window.start)
    mouths = {person: _mouth_signals(track, window)[:, own] for person, track in visible.items()}
    sizes, activities, _ = np.max(list(mouths.values()), axis=0)
    if (level := _loudness(samples, window)) is None:
        weights, envelopes = (activities / SPEAKING_ACTIVITY).clip(max=1), None
    else:
        weights, envelopes = sound_weight(voicing(level))[own], shifted_envelopes(level)[:, own]

    evidence, shared = {}, span_counts[frames.start : frames.stop] > 1
    for person, (size, mouth_activity, opening) in mouths.items():
        seen, products = size > 0, np.zeros(len(frames))
        values = np.interp(np.log(mouth_activity / SPEAKING_ACTIVITY + 1e-6), *_ACTIVITY_CURVE)
        if envelopes is not None:
            scores = _SYNCHRONY_WEIGHT * envelopes @ (opening * weights * seen)
            products = opening * envelopes[np.argmax(scores - _LAG_COST * abs(LAGS))]
            values += _SYNCHRONY_WEIGHT * (products - _CHANCE_SYNCHRONY)
        values[seen] += 0.5 * np.log(size[seen] / sizes[seen] / _BACKGROUND_SIZE).clip(max=0)
        evidence[person] = Evidence(seen, weights * seen, mouth_activity, products, values, shared)
    return evidence


def _mouth_signals(track: PersonTrack, window: range) -> np.ndarray:
    """(3, T): the face's size (0 where it is unseen), and its mouth's activity and opening."""
    rows = track.rows(window)
    frames = track.frames[rows] - window.start
    lips = np.zeros((frames[-1] + 1 - frames[0], track.lips.shape[1]))
    lips[frames - frames[0]] = track.lips[rows]
    motion, measures = reliable_motion(lips), np.zeros((3, len(window)), np.float32)
    measures[0, frames] = abs(track.anchors[rows, 1] - track.anchors[rows, 0])
    measures[1:, frames[0] : frames[-1] + 1] = activity(motion), mouth_opening(motion)
    return measures


def _loudness(samples: np.ndarray | None, window: range) -> np.ndarray | None:
    """The loudness of each frame of the window, or None if the window has no sound."""
    if samples is None:
        return None
    excerpt = samples[window.start * SAMPLES_PER_FRAME : window.stop * SAMPLES_PER_FRAME]
    if not excerpt.any():
        return None
    return loudness(np.pad(excerpt, (0, len(window) * SAMPLES_PER_FRAME - len(excerpt))))
