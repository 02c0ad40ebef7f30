"""The evidence from the lips that a visible face speaks a phrase.

It is a log likelihood ratio against "somebody else speaks", summed over the phrase's frames. A lag
is an offset between sound and picture. Half a frame of it matters, and recordings differ by more
than that, so the evidence is kept for every lag until the recording's own is known.
"""

from collections.abc import Sequence

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy.special import log_softmax, logsumexp

from avsr.clock import SAMPLES_PER_FRAME
from avsr.face import synchrony
from avsr.face.scene import Scene

LAGS = np.arange(-4, 5, 0.5)  # frames by which the sound is late

# One frame's evidence. Activity shows that a mouth speaks, and synchrony that it says this.
_ACTIVITY_CURVE = (-1.5, -0.2, 0.7), (-0.14, -0.02, 0.04)  # log relative activity -> evidence
_SYNCHRONY_WEIGHT, _CHANCE_SYNCHRONY = 0.25, 0.2
_MOVING_CURVE = (-1.0, 0.3), (0, 1)  # log relative activity -> the weight of synchrony
_CLARITY_RADIUS, _CLARITY_CURVE = 50, ((1.2, 2.6), (0.2, 1))  # frames; range of loudness -> clarity
_BACKGROUND_SIZE, _BACKGROUND_WEIGHT = 0.6, 0.12  # for faces far smaller than the largest
_RECORDING_LAG, _PHRASE_LAG = 1.5, 0.5  # standard deviations, in frames


def frame_evidence(scenes: Sequence[Scene], samples: np.ndarray) -> dict[int, np.ndarray]:
    """For each face's number, the (lags, T) evidence of each frame; 0 where it is not seen."""
    levels = [
        synchrony.loudness(np.pad(samples[shift:], (0, shift)))
        for shift in (0, SAMPLES_PER_FRAME // 2)
    ]
    envelopes = np.stack([synchrony.shifted_envelopes(each) for each in levels], 1)
    envelopes = envelopes.reshape(len(LAGS), len(scenes))
    # Where a second has no sound at all, the mouth's activity alone decides.
    sounding = np.pad(samples.reshape(len(scenes), -1).any(1), 12)
    heard = sliding_window_view(sounding, 25).any(1)
    weights = np.where(heard, synchrony.sound_weight(synchrony.voicing(levels[0])), 1)
    clarity = _clarity(levels[0])
    largest = np.array([max((x.size for x in each.faces.values()), default=1) for each in scenes])
    evidence = {}
    for person in sorted({person for scene in scenes for person in scene.faces}):
        sizes = np.array([x.faces[person].size if person in x.faces else np.nan for x in scenes])
        seen, motion = ~np.isnan(sizes), synchrony.lip_motion(scenes, person)
        # The frames in which the face is not seen must not count as a still mouth.
        activity = synchrony.activity(motion) / synchrony.gaussian_smooth(seen, 6).clip(min=0.3)
        activity = np.log(activity / synchrony.SPEAKING_ACTIVITY + 1e-6)
        products = synchrony.mouth_opening(motion) * envelopes - _CHANCE_SYNCHRONY * clarity
        smallness = np.log((sizes + 1) / (largest + 1) / _BACKGROUND_SIZE).clip(max=0)
        values = (
            np.interp(activity, *_ACTIVITY_CURVE)
            + _SYNCHRONY_WEIGHT * products * np.interp(activity, *_MOVING_CURVE) * heard
            + _BACKGROUND_WEIGHT * smallness
        )
        evidence[person] = np.where(seen, values * weights, 0).astype(np.float32)
    return evidence


def _clarity(level: np.ndarray) -> np.ndarray:
    """(T,) how well the sound's envelope can follow a mouth: 1 if it is clean, less in noise.

    Noise fills the gaps between syllables, so it narrows the range of the loudness.
    """
    near = sliding_window_view(np.pad(level, _CLARITY_RADIUS, "reflect"), 2 * _CLARITY_RADIUS + 1)
    quiet, loud = np.percentile(near, [10, 90], axis=1)
    return np.interp(loud - quiet, *_CLARITY_CURVE)


def at_likely_lag(evidence: np.ndarray, phrases: np.ndarray) -> np.ndarray:
    """Reduce (N, lags) evidence to (N,). Row n is about one face, in the phrase `phrases[n]`."""
    if not len(evidence):
        return np.zeros(0)
    explained = np.zeros((phrases.max() + 1, len(LAGS)))  # by any face, or by none
    np.logaddexp.at(explained, phrases, evidence)
    lag = LAGS[np.argmax(explained.sum(0) - 0.5 * (LAGS / _RECORDING_LAG) ** 2)]
    return logsumexp(evidence + log_softmax(-0.5 * ((LAGS - lag) / _PHRASE_LAG) ** 2), axis=1)
