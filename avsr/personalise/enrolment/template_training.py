"""Training a template for each phrase from a few takes (recordings) of it.

A template is a left-to-right chain of states. Training alternates two steps, as in segmental
k-means: frames are aligned to states by dynamic time warping, and linear discriminant analysis
(LDA) finds the projection that best separates the states.
"""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.linalg import block_diag, eigh
from scipy.ndimage import convolve1d

from avsr.recognizers.enrolled.features import FeatureExtractor
from avsr.recognizers.enrolled.templates import Span, Templates, unit, with_deltas
from avsr.recognizers.enrolled.warping import Chains

# Tuned on phrases cut from the training clips of speaker s1 of the GRID corpus.
_COMPONENTS = 80, 40  # PCA sizes for the gradient histograms and for a neural model's features
_LDA_DIMENSIONS = 40
_STATES_PER_FRAME = 1.3
_RIDGE = 0.05  # LDA regularisation, as a fraction of the mean within-state variance
_ITERATIONS = 3
_SMOOTHING = np.exp(-2.0 * np.abs(np.arange(-3, 4)))  # over neighbouring states
_MOST_FRAMES = 4000  # PCA is fitted on about this many frames at most


class Sample(NamedTuple):
    """The features of one take, or of one stretch of lip movement in it."""

    phrase: int  # the phrase's index
    features: np.ndarray  # (versions, frames, features): the original, and then augmented copies
    activity: np.ndarray  # (frames,): the amount of lip movement
    span: Span  # the frames that hold the phrase


def principal_components(
    takes: Sequence[np.ndarray], extractor: FeatureExtractor
) -> tuple[np.ndarray, np.ndarray]:
    """The mean of the features, and a PCA basis for their variation within takes.

    Each kind of feature (gradient histograms, neural features) gets its own components, scaled to
    the same total variance.
    """
    every = 1 + sum(map(len, takes)) // _MOST_FRAMES
    means, bases = [], []
    for blocks, count in zip(
        zip(*map(extractor, takes[::every]), strict=True), _COMPONENTS, strict=False
    ):
        rows = np.concatenate([each - 0.7 * each.mean(0) for each in blocks])
        rows -= rows.mean(0)
        size = rows.shape[1]
        kept = max(0, size - count), size - 1
        variances, axes = eigh(rows.T @ rows / len(rows), subset_by_index=kept)
        means.append(np.concatenate(blocks).mean(0))
        bases.append(axes / np.sqrt(variances.sum() + 1e-9))
    return np.concatenate(means), block_diag(*bases).astype(np.float32)


def train_templates(samples: Sequence[Sample]) -> Templates:
    """Train the templates. Phrases must be numbered from 0, and each must have a sample."""
    phrases: dict[int, list[np.ndarray]] = defaultdict(list)
    augmentation_scatter = np.zeros(2 * [3 * samples[0].features.shape[2]], np.float32)
    for sample in sorted(samples, key=lambda each: each.phrase):
        versions = with_deltas(sample.features[:, slice(*sample.span)])
        phrases[sample.phrase].append(mean := versions.mean(0))
        augmentation_scatter += _scatter(
            (versions - mean).reshape(-1, len(augmentation_scatter))
        ) / len(versions)
    groups = list(phrases.values())
    lengths = [round(_STATES_PER_FRAME * float(np.median([len(x) for x in y]))) for y in groups]
    alignments = [
        [((np.arange(len(take)) + 0.5) * length / len(take)).astype(int) for take in group]
        for group, length in zip(groups, lengths, strict=True)
    ]
    for done in range(1, _ITERATIONS + 1):
        means = list(map(_state_means, groups, alignments, lengths))
        residuals = [
            np.concatenate(group) - own[np.concatenate(path)]
            for group, own, path in zip(groups, means, alignments, strict=True)
        ]
        within = (sum(map(_scatter, residuals)) + augmentation_scatter) / sum(map(len, residuals))
        projection = _discriminants(_scatter(np.concatenate(means)) / sum(lengths), within)
        projected = [[unit(take @ projection) for take in group] for group in groups]
        if done < _ITERATIONS:
            alignments = list(map(_realigned, projected, alignments, lengths))
    states = unit(np.concatenate(list(map(_state_means, projected, alignments, lengths))))
    return Templates(projection, states, np.array(lengths))


def _scatter(rows: np.ndarray) -> np.ndarray:
    return rows.T @ rows


def _state_means(takes: list[np.ndarray], alignments: list[np.ndarray], length: int) -> np.ndarray:
    """(states, features): the mean of each state's frames, smoothed over neighbouring states."""
    weights = (np.arange(length)[:, None] == np.concatenate(alignments)).astype(np.float32)
    weights = convolve1d(weights, _SMOOTHING, axis=0, mode="constant")
    return weights / (weights.sum(1, keepdims=True) + 1e-9) @ np.concatenate(takes)


def _discriminants(between: np.ndarray, within: np.ndarray) -> np.ndarray:
    """The LDA projection for these between-state and within-state scatter matrices."""
    ridge = (_RIDGE * within.diagonal().mean() + 1e-7) * np.eye(len(within))
    kept = max(0, len(within) - _LDA_DIMENSIONS), len(within) - 1
    ratios, axes = eigh(between, within + ridge, subset_by_index=kept)
    return (axes * np.sqrt(ratios.clip(0) / (ratios + 0.3))).astype(np.float32)


def _realigned(
    takes: list[np.ndarray], alignments: list[np.ndarray], length: int
) -> list[np.ndarray]:
    """Align each take to a template of the other takes, since it would always match itself."""
    if len(takes) == 1:
        return alignments
    chain, aligned = Chains([length]), []
    for at, take in enumerate(takes):
        states = _state_means(
            takes[:at] + takes[at + 1 :], alignments[:at] + alignments[at + 1 :], length
        )
        aligned.append(chain.path(1 - take @ unit(states).T))
    return aligned
