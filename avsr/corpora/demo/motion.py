"""Articulators that glide from one phoneme's target to the next."""

from collections.abc import Sequence

import numpy as np

from avsr.corpora.demo.script import Phone


def glide(
    phones: Sequence[Phone], targets: Sequence[Sequence[float]], times: np.ndarray, hold: float
) -> np.ndarray:
    """Values (times, parameters) that rest on each target for the middle `hold` of its phone."""
    knots = [
        (start + end) / 2 + side * hold * (end - start) / 2
        for _, start, end in phones
        for side in (-1, 1)
    ]
    columns = np.repeat(targets, 2, axis=0).T
    return np.stack([np.interp(times, knots, column) for column in columns], axis=1)
