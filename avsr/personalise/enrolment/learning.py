"""Templates from a few takes of each phrase: linear discriminants over time-warped takes."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.linalg import block_diag, eigh
from scipy.ndimage import convolve1d

from avsr.recognizers.enrolled.features import Describer
from avsr.recognizers.enrolled.templates import Span, Templates, in_context, unit
from avsr.recognizers.enrolled.warping import Chains

# Chosen on phrases cut from the training clips of GRID's s1.
_COMPONENTS = 80, 40  # of the edges, and of a starting model's features
_DIMENSIONS = 40
_STATES_A_FRAME = 1.3
_RIDGE = 0.05  # of the mean variance within a state
_ROUNDS = 3
_SMOOTHING = np.exp(-2.0 * np.abs(np.arange(-3, 4)))  # a state borrows from its neighbours
_MOST_FRAMES = 4000  # for the principal components


class Sample(NamedTuple):
    phrase: int
    features: np.ndarray  # (versions, T, D): a gesture as recorded, and as in other sittings
    effort: np.ndarray
    span: Span  # of the phrase within the gesture


def principal_components(
    takes: Sequence[np.ndarray], describe: Describer
) -> tuple[np.ndarray, np.ndarray]:
    """The features' mean, and a basis for how they change within takes. Blocks weigh the same."""
    every = 1 + sum(map(len, takes)) // _MOST_FRAMES
    means, bases = [], []
    for blocks, count in zip(
        zip(*map(describe, takes[::every]), strict=True), _COMPONENTS, strict=False
    ):
        rows = np.concatenate([each - 0.7 * each.mean(0) for each in blocks])
        rows -= rows.mean(0)
        size = rows.shape[1]
        kept = max(0, size - count), size - 1
        variances, axes = eigh(rows.T @ rows / len(rows), subset_by_index=kept)
        means.append(np.concatenate(blocks).mean(0))
        bases.append(axes / np.sqrt(variances.sum() + 1e-9))
    return np.concatenate(means), block_diag(*bases).astype(np.float32)


def learn(samples: Sequence[Sample]) -> Templates:
    """Phrases are numbered from 0, and each has a sample. Alignment and projection alternate."""
    phrases: dict[int, list[np.ndarray]] = defaultdict(list)
    sittings = np.zeros(2 * [3 * samples[0].features.shape[2]], np.float32)
    for sample in sorted(samples, key=lambda each: each.phrase):
        versions = in_context(sample.features[:, slice(*sample.span)])
        phrases[sample.phrase].append(mean := versions.mean(0))
        sittings += _scatter((versions - mean).reshape(-1, len(sittings))) / len(versions)
    groups = list(phrases.values())
    lengths = [round(_STATES_A_FRAME * float(np.median([len(x) for x in y]))) for y in groups]
    paths = [
        [((np.arange(len(take)) + 0.5) * length / len(take)).astype(int) for take in group]
        for group, length in zip(groups, lengths, strict=True)
    ]
    for done in range(1, _ROUNDS + 1):
        means = list(map(_state_means, groups, paths, lengths))
        strays = [
            np.concatenate(group) - own[np.concatenate(path)]
            for group, own, path in zip(groups, means, paths, strict=True)
        ]
        within = (sum(map(_scatter, strays)) + sittings) / sum(map(len, strays))
        projection = _discriminants(_scatter(np.concatenate(means)) / sum(lengths), within)
        projected = [[unit(take @ projection) for take in group] for group in groups]
        if done < _ROUNDS:
            paths = list(map(_realigned, projected, paths, lengths))
    states = unit(np.concatenate(list(map(_state_means, projected, paths, lengths))))
    return Templates(projection, states, np.array(lengths))


def _scatter(rows: np.ndarray) -> np.ndarray:
    return rows.T @ rows


def _state_means(takes: list[np.ndarray], paths: list[np.ndarray], length: int) -> np.ndarray:
    shares = (np.arange(length)[:, None] == np.concatenate(paths)).astype(np.float32)
    shares = convolve1d(shares, _SMOOTHING, axis=0, mode="constant")
    return shares / (shares.sum(1, keepdims=True) + 1e-9) @ np.concatenate(takes)


def _discriminants(between: np.ndarray, within: np.ndarray) -> np.ndarray:
    ridge = (_RIDGE * within.diagonal().mean() + 1e-7) * np.eye(len(within))
    kept = max(0, len(within) - _DIMENSIONS), len(within) - 1
    ratios, axes = eigh(between, within + ridge, subset_by_index=kept)
    return (axes * np.sqrt(ratios.clip(0) / (ratios + 0.3))).astype(np.float32)


def _realigned(takes: list[np.ndarray], paths: list[np.ndarray], length: int) -> list[np.ndarray]:
    """Each take against the others, since it would always agree with itself."""
    if len(takes) == 1:
        return paths
    chain, aligned = Chains([length]), []
    for at, take in enumerate(takes):
        states = _state_means(takes[:at] + takes[at + 1 :], paths[:at] + paths[at + 1 :], length)
        aligned.append(chain.path(1 - take @ unit(states).T))
    return aligned
