"""Phrase templates, and matching a stretch of lip movement against them.

A template is a left-to-right chain of states. Each state is a unit vector in the space of a linear
discriminant projection, and frames are compared with states by cosine distance. Shapes: T frames,
D features, K projected dimensions, and S states of all the phrases together.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from avsr.recognizers.enrolled.warping import Chains

Span = tuple[int, int]  # the first frame, and one past the last

# Chosen on phrases cut from the training clips of GRID's speaker 1.
_MEAN_REMOVED = 0.7  # the share of a recording's mean feature that is subtracted
_JUMP_COST, _FREE_PATH_WEIGHT = 0.1, 2.0
_CANDIDATES = 3  # the number of best phrases whose frame ranges are rescored
_SLACK = 3  # frames; a span that ends this near to an edge of the input is extended to it
_EXCLUDED_COST = 100.0


class Match(NamedTuple):
    """A phrase's index, its distance from the input, and the frames that it covers."""

    distance: float
    phrase: int
    span: Span


def with_deltas(features: np.ndarray) -> np.ndarray:
    """(..., T, D) to (..., T, 3 D): mean-normalised features and their deltas at two widths."""
    frames = np.arange(features.shape[-2])

    def change(step: int) -> np.ndarray:
        after, before = (features.take(frames + x, -2, mode="clip") for x in (step, -step))
        return after - before

    level = features - _MEAN_REMOVED * features.mean(-2, keepdims=True)
    return np.concatenate([level, change(1), 0.4 * change(2)], -1)


def unit(vectors: np.ndarray) -> np.ndarray:
    """Scale the vectors along the last axis to length 1."""
    return vectors / (np.linalg.norm(vectors, axis=-1, keepdims=True) + 1e-9)


@dataclass(frozen=True)
class Templates:
    """The projection and the states of every phrase, concatenated."""

    projection: np.ndarray  # (3 D, K)
    states: np.ndarray  # (S, K), of unit length
    lengths: np.ndarray  # each phrase's number of states

    @cached_property
    def chains(self) -> Chains:
        return Chains(self.lengths)

    def costs(self, features: np.ndarray) -> np.ndarray:
        """(T, S): the cosine distance of each frame from each state."""
        return 1 - unit(with_deltas(features) @ self.projection) @ self.states.T

    def match(
        self, features: np.ndarray, activity: np.ndarray, without: Sequence[int] = ()
    ) -> Match:
        """The nearest phrase to (T, D) features, ignoring the phrases with the indices `without`.

        `activity` (T,) is the amount of lip movement in each frame.
        """
        exclusion = _EXCLUDED_COST * np.isin(self.chains.phrase, without)
        matches = []
        for span in self._spans(self.costs(features) + exclusion, activity):
            costs = self.costs(features[slice(*span)]) + exclusion
            totals = self.chains.totals(costs) / len(costs)
            # A path that may jump between templates acts as a garbage model for unknown phrases.
            free_path = self.chains.totals(costs, _JUMP_COST).min() / len(costs)
            # Movement outside the span is penalised: slightly if small, and steeply if large.
            left_out = 1 - activity[slice(*span)].sum() / activity.sum()
            distance = totals.min() + _FREE_PATH_WEIGHT * (totals.min() - free_path)
            distance += max(left_out**2, 4 * left_out**3)
            matches.append(Match(float(distance), int(totals.argmin()), span))
        return min(matches)

    def _spans(self, costs: np.ndarray, activity: np.ndarray) -> set[Span]:
        """Candidate frame ranges for the phrase. A still frame must match better to be included."""
        spans = self.chains.spans(costs - (0.4 + (4 * activity[:, None]).clip(0, 0.4)), _CANDIDATES)
        frames = len(costs)
        return {(0, frames)} | {
            (start if start > _SLACK else 0, end if end < frames - _SLACK else frames)
            for start, end in spans
        }
