"""Signals and scores for active speaker detection, with one value for each of T video frames.

Optical flow on the lips (`avsr.face.lips`) gives the mouth's opening, and its *activity*: how fast
it opens and closes. *Synchrony* is the correlation of the opening with the audio envelope.
`score_faces` combines the two, with a penalty for small faces, into a score called the *evidence*
that a face speaks. A *span* is the range of frames of one utterance. Pixels are those of a face
that is scaled to have 54 between the eyes.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from avsr.clock import FPS, SAMPLE_RATE, SAMPLES_PER_FRAME
from avsr.face.lips import DARKENING, FEATURES, MISMATCH, OPENING
from avsr.face.scene import Scene

SPEAKING_ACTIVITY = 0.05  # the `activity` that divides speaking mouths from listening ones
LAGS = np.arange(-4, 5)  # the offsets between sound and picture that are tried, in frames

_BLOCK = 1000  # frames whose spectra are held in memory at once
_BAND = 800, 4000  # Hz; the formants, which are louder when the mouth is open
_FLOOR = 0.03  # power below this share of the loud frames' power is background noise
_SYLLABLE_FRAMES = 3.0  # a Gaussian's deviation; slower changes are posture or expression
_PHRASE_FRAMES = 6.0  # the deviation of the Gaussian that averages the motion
_MAX_SPEED = 1.5  # pixels a frame; faster lips are no further evidence of speech
_OPENING_NOISE = 0.15  # pixels; the noise in the measured opening
_DARK_PIXELS = 10.0  # converts the darkening of the mouth's interior to pixels of opening

# A frame's lip features are unreliable if the optical flow's error exceeds either limit.
_MAX_MISMATCH = 0.1
_MAX_MISMATCH_RATIO = 2.0  # as a multiple of the mean error in nearby frames

# Periodic motion is chewing or a tic, so its activity is scaled down.
_PERIODS = np.arange(6, 33)  # the periods that are tested, in frames
_PERIODIC_RADIUS = 14  # frames on either side over which the autocorrelation is taken
_PERIODIC_RANGE = 0.68, 0.82  # the autocorrelations between which the scale falls from 1
_PERIODIC_WEIGHT = 0.3  # the scale for fully periodic motion

_SHORTEST_WINDOW = FPS  # frames that the filters need; a shorter span is given context

# The terms of one frame's evidence. Its mean is about 1.5 for the speaker, 0.4 for a mouth that
# says something else, and -0.7 for a listener.
_ACTIVITY_CURVE = (-1.2, 0.5, 2.0), (-1.2, 0.5, 0.6)  # log relative activity -> evidence
_SYNCHRONY_WEIGHT, _CHANCE_SYNCHRONY = 2.5, 0.15
_BACKGROUND_SIZE = 0.5  # a face below this share of the largest face's size is less likely
_OVERLAP_WEIGHT = 0.2  # for frames that two spans share, since two mouths may speak in them
_LAG_COST = 8.0  # when the audio-video offset is chosen, the penalty for each frame of offset


def gaussian_smooth(values: np.ndarray, frames: float) -> np.ndarray:
    """Smooth along time with a Gaussian whose standard deviation is `frames`."""
    radius = round(3 * frames)
    weights = np.exp(-0.5 * (np.arange(-radius, radius + 1) / frames) ** 2)

    def convolve(series: np.ndarray) -> np.ndarray:
        return np.convolve(series, weights)[radius:-radius]

    return convolve(values) / convolve(np.ones(len(values)))


def lip_motion(scenes: Sequence[Scene], person: int) -> np.ndarray:
    """One person's (T, features) lip features, zero where they are unseen or unreliable."""
    unseen = np.zeros(FEATURES)
    return reliable_motion(
        np.array([s.faces[person].lips if person in s.faces else unseen for s in scenes])
    )


def reliable_motion(lips: np.ndarray) -> np.ndarray:
    """Set to zero the frames of (T, features) lip features in which the optical flow failed."""
    mismatch = lips[:, MISMATCH]
    limit = _MAX_MISMATCH_RATIO * gaussian_smooth(mismatch, _SYLLABLE_FRAMES)
    return lips * (mismatch <= limit.clip(max=_MAX_MISMATCH))[:, None]


def activity(motion: np.ndarray) -> np.ndarray:
    """(T,) the speed at which a mouth both opens and closes, in pixels a frame.

    It is the lower of the mean opening speed and the mean closing speed, so a smile, which moves
    the lips one way, scores little. Periodic motion, such as chewing, is scaled down.
    """
    speed = gaussian_smooth(motion[:, OPENING], 0.7)

    def both_ways(speed: np.ndarray) -> np.ndarray:
        opening, closing = (
            gaussian_smooth((sign * speed).clip(0, _MAX_SPEED), _PHRASE_FRAMES) for sign in (1, -1)
        )
        return np.minimum(opening, closing)

    level = np.minimum(both_ways(speed), both_ways(speed - gaussian_smooth(motion[:, OPENING], 2)))
    return level * np.interp(_periodicity(speed), _PERIODIC_RANGE, (1, _PERIODIC_WEIGHT))


def mouth_opening(motion: np.ndarray) -> np.ndarray:
    """(T,) how open the mouth is, filtered to the syllable rate and scaled to about unit size."""
    opening = np.cumsum(motion[:, OPENING] + _DARK_PIXELS * motion[:, DARKENING])
    return _syllable_rate_part(opening, _OPENING_NOISE)


def loudness(samples: np.ndarray) -> np.ndarray:
    """(T,) the log power of 16 kHz sound in the formant band. It is 0 for silence."""
    half = SAMPLES_PER_FRAME // 2
    # Lips lead the sound by about half a frame, so a frame's own samples are the ones to match.
    windows = sliding_window_view(np.pad(samples, half // 2), 3 * half)[::SAMPLES_PER_FRAME]
    blocks = np.array_split(windows, 1 + len(windows) // _BLOCK)
    spectra = (np.fft.rfft(block * np.hanning(3 * half)) for block in blocks)
    low, high = (hertz * 3 * half // SAMPLE_RATE for hertz in _BAND)
    power = np.concatenate([(np.abs(each[:, low:high]) ** 2).sum(axis=1) for each in spectra])
    return np.log1p(power / (_FLOOR * np.percentile(power, 95) + 1e-12))


def shifted_envelopes(level: np.ndarray) -> np.ndarray:
    """(lags, T) the audio envelope, shifted by each of `LAGS`.

    The envelope is the `loudness`, filtered to the syllable rate and scaled to about unit size.
    """
    return sliding_window_view(np.pad(_syllable_rate_part(level, 0.1), LAGS[-1]), len(level))


def voicing(level: np.ndarray) -> np.ndarray:
    """(T,) from 0 to 1: how far each frame's `loudness` lies above the background."""
    above = level - np.percentile(level, 10)
    return (gaussian_smooth(above, 1.5) / (0.5 * above.max() + 1e-6)).clip(0, 1)


def sound_weight(voiced: np.ndarray) -> np.ndarray:
    """(T,) from 0 to 1: the weight of each frame's evidence, given its `voicing`; 0 in pauses."""
    return (2 * gaussian_smooth(voiced, 2)).clip(max=1)


def viterbi(scores: np.ndarray, change_costs: np.ndarray, entry_costs: np.ndarray) -> list[int]:
    """The state of each frame on the path with the highest total of `scores` (T, states).

    Changing state at a frame costs `change_costs` (T,), and starting in or changing to a state
    costs `entry_costs` (states,).
    """
    states = np.arange(len(entry_costs))
    totals, backpointers = -entry_costs, []
    for frame_scores, change_cost in zip(scores, change_costs, strict=True):
        after_change = totals.max() - change_cost - entry_costs
        backpointers.append(np.where(totals >= after_change, states, totals.argmax()))
        totals = np.maximum(totals, after_change) + frame_scores
    state, path = int(totals.argmax()), []
    for previous in reversed(backpointers):
        path.append(state)
        state = int(previous[state])
    return path[::-1]


@dataclass(frozen=True)
class PersonTrack:
    """The measurements of one person, in the N frames of a recording that show them."""

    frames: np.ndarray  # (N,) increasing
    landmarks: np.ndarray  # (N, 68, 2)
    anchors: np.ndarray  # (N, 4) complex: the smoothed eye, nose and mouth centres, as x + iy
    lips: np.ndarray  # (N, features): see `avsr.face.lips`

    def rows(self, frames: range) -> slice:
        """The rows of the arrays that lie within these frames of the recording."""
        return slice(*self.frames.searchsorted([frames.start, frames.stop]).tolist())


@dataclass(frozen=True)
class Evidence:
    """The evidence that one face speaks. Each array has a value for each frame of a span."""

    seen: np.ndarray  # bool: the face is visible
    weights: np.ndarray  # from 0 to 1; 0 in pauses and where the face is unseen
    activity: np.ndarray  # see the function `activity`
    products: np.ndarray  # the mouth's opening times the audio envelope, at the best lag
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


def _periodicity(speed: np.ndarray) -> np.ndarray:
    """(T,) the highest local autocorrelation of the lips' speed at any of `_PERIODS`."""
    radius = _PERIODIC_RADIUS + _PERIODS[-1]
    windows = sliding_window_view(np.pad(speed, radius), 2 * _PERIODIC_RADIUS + 1)
    windows = windows / (np.linalg.norm(windows, axis=1, keepdims=True) + _OPENING_NOISE)
    shifted = [
        windows[_PERIODS[-1] + shift :][: len(speed)] for shift in (0, *_PERIODS, *-_PERIODS)
    ]
    return gaussian_smooth(
        np.max([np.einsum("tw,tw->t", shifted[0], other) for other in shifted[1:]], axis=0), 2
    )


def _syllable_rate_part(values: np.ndarray, noise: float) -> np.ndarray:
    """Remove slow changes and divide by the local RMS. `noise` keeps a still signal small."""
    fast = values - gaussian_smooth(values, _SYLLABLE_FRAMES)
    return fast / np.sqrt(gaussian_smooth(fast**2, 2 * _PHRASE_FRAMES) + noise**2)
