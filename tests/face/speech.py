"""Made-up speech: how a mouth opens, and a sound that follows it."""

import numpy as np

from avsr.clock import SAMPLES_PER_FRAME


def syllables(seed, frames=100):
    """How open a speaking mouth is, from 0 to 1."""
    rng = np.random.default_rng(seed)
    bumps = [rng.uniform(0.5, 1) * np.hanning(rng.integers(5, 11)) for _ in range(frames)]
    return np.concatenate(bumps)[:frames]


def voice(opening):
    hiss = np.random.default_rng(0).standard_normal((len(opening), SAMPLES_PER_FRAME))
    return (0.1 * (opening[:, None] + 0.01) * hiss).ravel()
