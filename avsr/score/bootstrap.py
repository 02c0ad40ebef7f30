"""Bootstrap confidence intervals, and the paired bootstrap test between two systems.

A "unit" is what is resampled: an utterance, or a whole recording.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Literal, NamedTuple

import numpy as np

Interval = tuple[float, float]

_RESAMPLES = 1000
_PAIRED_ROUNDS = 10  # the paired test draws this many times _RESAMPLES, to resolve small p-values
_MOST_UNITS = 2000  # more utterances than this are resampled in random groups
_Z = 1.959964  # the normal distribution's 97.5% point


class RateCounts(NamedTuple):
    """The numerator and denominator of a rate, for each resampled utterance or recording."""

    counted: np.ndarray  # word errors (for WER), or correct clips (for accuracy)
    trials: np.ndarray  # reference words, or all clips
    more_is_better: bool

    @property
    def rate(self) -> float:
        return 100 * int(self.counted.sum()) / max(int(self.trials.sum()), 1)


@dataclass(frozen=True)
class Difference:
    """The second system's rate minus the first's, in percentage points."""

    difference: float
    interval: Interval
    p_value: float  # two-sided
    verdict: Literal["better", "worse", "no different"]  # of the second, at 95%


def paired(first: RateCounts, second: RateCounts) -> Difference:
    """Compare two systems on the same test set by a paired bootstrap (Bisani and Ney, 2004)."""
    changes, units = second.counted - first.counted, len(first.trials)
    sign = -1 if changes.sum() < 0 else 1  # so that swapping the systems gives the same resamples
    # Units with equal counts are interchangeable: it is enough to draw how many of each kind.
    kinds, members = np.unique([sign * changes, first.trials], axis=1, return_counts=True)
    rng = np.random.default_rng(0)
    draws = (rng.multinomial(units, members / units, _RESAMPLES) for _ in range(_PAIRED_ROUNDS))
    changed, trials = np.concatenate([drawn @ kinds.T for drawn in draws]).T
    differences = 100 * (sign * changed) / np.maximum(trials, 1)
    low, high = np.percentile(differences, [2.5, 97.5]).tolist()
    tail = int(min((differences <= 0).sum(), (differences >= 0).sum()))
    # With few units the bootstrap is overconfident, so p is never allowed below 2 * 0.5**units.
    # That is the smallest p-value that a two-sided sign test can give.
    p_value = min(max(2 * (tail + 1) / (len(differences) + 1), 2 * 0.5**units), 1.0)
    difference = second.rate - first.rate
    if p_value >= 0.05:
        return Difference(difference, (low, high), p_value, "no different")
    better = (difference > 0) == first.more_is_better
    return Difference(difference, (low, high), p_value, "better" if better else "worse")


def sum_by_unit(counts: np.ndarray, units: Sequence[str] | np.ndarray) -> np.ndarray:
    """Sum (utterances, columns) counts by unit. `units` names the unit of each utterance."""
    names, rows = np.unique(units, return_inverse=True)
    sums = np.zeros((len(names), counts.shape[1]), np.int64)
    np.add.at(sums, rows, counts)
    return sums


def resample(counts: np.ndarray) -> np.ndarray:
    """Bootstrap (utterances, columns) counts, and return their (columns, resamples) sums."""
    if len(counts) > _MOST_UNITS:
        # Resample a fixed number of random groups of utterances, which limits the cost. The totals
        # have about the same variance as when single utterances are resampled.
        groups = np.random.default_rng(1).permutation(len(counts)) % _MOST_UNITS
        counts = np.column_stack([np.bincount(groups, values) for values in counts.T])
    return counts.T.astype(float) @ _draw_counts(len(counts))


@lru_cache(maxsize=4)  # a report scores sets of the same few sizes many times
def _draw_counts(units: int) -> np.ndarray:
    """(units, resamples): how often each unit is drawn in each resample."""
    draws = np.random.default_rng(0).integers(units, size=(_RESAMPLES, units))
    return np.array([np.bincount(row, minlength=units) for row in draws], float).T


def widen_to_wilson(rate: float, trials: int, low: float, high: float) -> Interval:
    """Widen a bootstrap interval to include the Wilson score interval of the same rate.

    Without this, the interval would be a single point whenever all utterances score alike.
    """
    if rate <= 100:
        share, z2_over_n = rate / 100, _Z**2 / max(trials, 1)
        centre = (share + z2_over_n / 2) / (1 + z2_over_n)
        half = math.sqrt(z2_over_n * share * (1 - share) + z2_over_n**2 / 4) / (1 + z2_over_n)
        low = min(low, max(100 * (centre - half), 0))
        high = max(high, min(100 * (centre + half), 100))
    return float(min(low, rate)), float(max(high, rate))
