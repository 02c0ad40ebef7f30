"""Frame by frame: whether a mouth moves as in speech, and whether it does so with the sound."""

from collections.abc import Sequence

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from avsr.clock import SAMPLE_RATE, SAMPLES_PER_FRAME
from avsr.face.lips import DARKENING, FEATURES, MISMATCH, OPENING
from avsr.face.scene import Scene

SPEAKING = 0.05  # the activity that divides speaking mouths from listening ones
LAGS = np.arange(-4, 5)  # frames by which a file's sound may be out of step

_BLOCK = 1000  # frames whose spectra are held at once
_BAND = 800, 4000  # Hz; the formants, which an open mouth lets out
_FLOOR = 0.03  # of the power of loud frames; changes below it are of the room, not the voice
_SYLLABLE = 3.0  # frames; slower changes are of posture or expression
_PHRASE = 6.0  # frames over which motion is averaged
_FASTEST = 1.5  # pixels a frame; a wider movement is no more like speech
_HIDDEN = 0.1  # a mismatch above this, or
_JOLT = 2.0  # so many times that of nearby frames, spoils a frame's measurement
_STILL = 0.15  # pixels of opening that are only noise
_PERIODS = np.arange(6, 33)  # frames; a motion that repeats at one of these
_CYCLE = 14  # over so many frames either side,
_REGULAR = 0.68, 0.82  # with a correlation that rises through these, is chewing or a tic,
_CHEWING = 0.3  # and keeps only this share of its activity
_DARK_PIXELS = 10.0  # of opening that one unit of darkening is worth


def blur(values: np.ndarray, frames: float) -> np.ndarray:
    """A Gaussian average along time, with this standard deviation."""
    reach = round(3 * frames)
    weights = np.exp(-0.5 * (np.arange(-reach, reach + 1) / frames) ** 2)

    def spread(series: np.ndarray) -> np.ndarray:
        return np.convolve(series, weights)[reach:-reach]

    return spread(values) / spread(np.ones(len(values)))


def motion_of(scenes: Sequence[Scene], person: int) -> np.ndarray:
    """(T, features) of one mouth: zero where it is unseen or was not measured well."""
    unseen = np.zeros(FEATURES)
    return trusted_motion(
        np.array([s.faces[person].lips if person in s.faces else unseen for s in scenes])
    )


def trusted_motion(lips: np.ndarray) -> np.ndarray:
    """The (T, features) of `avsr.face.lips`, with zeros where they were not measured well."""
    mismatch = lips[:, MISMATCH]
    return lips * (mismatch <= np.minimum(_HIDDEN, _JOLT * blur(mismatch, _SYLLABLE)))[:, None]


def activity(motion: np.ndarray) -> np.ndarray:
    """The speed at which a mouth both opens and closes, in pixels a frame. A smile only opens."""
    speed = blur(motion[:, OPENING], 0.7)

    def both_ways(speed: np.ndarray) -> np.ndarray:
        opening, closing = (blur((sign * speed).clip(0, _FASTEST), _PHRASE) for sign in (1, -1))
        return np.minimum(opening, closing)

    level = np.minimum(both_ways(speed), both_ways(speed - blur(motion[:, OPENING], 2)))
    return level * np.interp(_regularity(speed), _REGULAR, (1, _CHEWING))


def gape(motion: np.ndarray) -> np.ndarray:
    """How open a mouth is, syllable by syllable: of about unit size while it moves."""
    opening = np.cumsum(motion[:, OPENING] + _DARK_PIXELS * motion[:, DARKENING])
    return _syllabic(opening, _STILL)


def loudness(samples: np.ndarray) -> np.ndarray:
    """The log power of speech's band about each frame's time; 0 at the floor."""
    half = SAMPLES_PER_FRAME // 2
    # Lips lead the sound by about half a frame, so a frame's own samples are the ones to match.
    windows = sliding_window_view(np.pad(samples, half // 2), 3 * half)[::SAMPLES_PER_FRAME]
    blocks = np.array_split(windows, 1 + len(windows) // _BLOCK)
    spectra = (np.fft.rfft(block * np.hanning(3 * half)) for block in blocks)
    low, high = (hertz * 3 * half // SAMPLE_RATE for hertz in _BAND)
    power = np.concatenate([(np.abs(each[:, low:high]) ** 2).sum(axis=1) for each in spectra])
    return np.log1p(power / (_FLOOR * np.percentile(power, 95) + 1e-12))


def shifted_beats(level: np.ndarray) -> np.ndarray:
    """(lags, T): the loudness at the pace of syllables, standardised, at each of `LAGS`."""
    return sliding_window_view(np.pad(_syllabic(level, 0.1), LAGS[-1]), len(level))


def voicing(level: np.ndarray) -> np.ndarray:
    """From 0 to 1: how far each frame's loudness lies above the background."""
    above = level - np.percentile(level, 10)
    return (blur(above, 1.5) / (0.5 * above.max() + 1e-6)).clip(0, 1)


def sound_weight(voiced: np.ndarray) -> np.ndarray:
    """From 0 to 1: how much a frame says about who speaks. Frames in a pause say nothing."""
    return (2 * blur(voiced, 2)).clip(max=1)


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


def _regularity(speed: np.ndarray) -> np.ndarray:
    """How well the motion about each frame matches itself a little earlier or later."""
    reach = _CYCLE + _PERIODS[-1]
    windows = sliding_window_view(np.pad(speed, reach), 2 * _CYCLE + 1)
    windows = windows / (np.linalg.norm(windows, axis=1, keepdims=True) + _STILL)
    at = [windows[_PERIODS[-1] + shift :][: len(speed)] for shift in (0, *_PERIODS, *-_PERIODS)]
    return blur(np.max([np.einsum("tw,tw->t", at[0], other) for other in at[1:]], axis=0), 2)


def _syllabic(values: np.ndarray, noise: float) -> np.ndarray:
    fast = values - blur(values, _SYLLABLE)
    return fast / np.sqrt(blur(fast**2, 2 * _PHRASE) + noise**2)
