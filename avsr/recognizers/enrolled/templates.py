"""A chain of mouth states for each phrase, in a space where takes of one phrase look alike."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from avsr.recognizers.enrolled.warping import Chains

Span = tuple[int, int]

# Chosen on phrases cut from the training clips of GRID's s1.
_MEAN_REMOVED = 0.7  # of a take's mean, which tells of the sitting and a little of the phrase
_JUMP_COST, _PATCHWORK_WEIGHT = 0.1, 2.0
_CANDIDATES = 3
_SLACK = 3  # frames; a span that ends so near the end of a gesture goes on to it
_BARRED = 100.0


class Match(NamedTuple):
    distance: float
    phrase: int
    span: Span


def in_context(features: np.ndarray) -> np.ndarray:
    """(..., T, D) to (..., T, 3 D): each frame of a phrase, and how it changes."""
    frames = np.arange(features.shape[-2])

    def change(reach: int) -> np.ndarray:
        after, before = (features.take(frames + x, -2, mode="clip") for x in (reach, -reach))
        return after - before

    level = features - _MEAN_REMOVED * features.mean(-2, keepdims=True)
    return np.concatenate([level, change(1), 0.4 * change(2)], -1)


def unit(vectors: np.ndarray) -> np.ndarray:
    return vectors / (np.linalg.norm(vectors, axis=-1, keepdims=True) + 1e-9)


@dataclass(frozen=True)
class Templates:
    projection: np.ndarray  # (3 D, K)
    states: np.ndarray  # (S, K), of unit length
    lengths: np.ndarray  # each phrase's number of states

    @cached_property
    def chains(self) -> Chains:
        return Chains(self.lengths)

    def costs(self, features: np.ndarray) -> np.ndarray:
        """(T, S) cosine distances."""
        return 1 - unit(in_context(features) @ self.projection) @ self.states.T

    def match(self, features: np.ndarray, effort: np.ndarray, without: int = -1) -> Match:
        """The nearest phrase to a gesture, as if phrase `without` had never been taught."""
        barred = _BARRED * (self.chains.phrase == without)
        matches = []
        for span in self._spans(self.costs(features) + barred, effort):
            costs = self.costs(features[slice(*span)]) + barred
            totals = self.chains.totals(costs) / len(costs)
            # An untaught phrase is better explained by a patchwork of pieces of the taught ones.
            patchwork = self.chains.totals(costs, _JUMP_COST).min() / len(costs)
            # A fidget beside the phrase is forgiven; the rest of a long sentence is not.
            left_out = 1 - effort[slice(*span)].sum() / effort.sum()
            distance = totals.min() + _PATCHWORK_WEIGHT * (totals.min() - patchwork)
            distance += max(left_out**2, 4 * left_out**3)
            matches.append(Match(float(distance), int(totals.argmin()), span))
        return min(matches)

    def _spans(self, costs: np.ndarray, effort: np.ndarray) -> set[Span]:
        """Where in a gesture a phrase may lie. Still frames must match better to be included."""
        spans = self.chains.spans(costs - (0.4 + (4 * effort[:, None]).clip(0, 0.4)), _CANDIDATES)
        frames = len(costs)
        return {(0, frames)} | {
            (start if start > _SLACK else 0, end if end < frames - _SLACK else frames)
            for start, end in spans
        }
