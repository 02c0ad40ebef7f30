"""A forced aligner: a grapheme GMM-HMM that is trained on the clips that it will align.

It needs no lexicon and no download, so it works for any language. Training is Baum-Welch from a
flat start, as for Kaldi's monophones. Each letter has a few states, each with one Gaussian over
MFCCs. All words share their letters' means at first; later iterations MAP-adapt the means to each
word. A "step" is a 10 ms frame, a "pause" is the silence state, and `weight` is the acoustic scale.
"""

import unicodedata
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from avsr.clock import SAMPLE_RATE
from avsr.data.directory import TimedWord

STEPS_PER_SECOND = 100

_HOP = SAMPLE_RATE // STEPS_PER_SECOND
_FAINT_DB, _CONTEXT = (10, 20), 8  # dB below the 95th power percentile; frames on either side
_FAINT_PENALTY = 40  # subtracted from a letter's log-likelihood in near-silent frames
_WINDOW, _BANDS, _CEPSTRA = 400, 26, 13
_POWER_FLOOR = 1e-5  # relative to the peak, so that digital silence resembles ordinary silence
_WORD_STATES, _LETTER_STATES = 5, 2  # the minimum per word and per letter
_ACOUSTIC_SCALES = np.geomspace(0.05, 0.3, 14)  # one per iteration; low values flatten posteriors
_LETTER_ROUNDS = 8  # iterations before the means are adapted to each word
_PRIOR_STEPS = 10  # frames at which a state's own mean gets half the weight (MAP smoothing)
_PAUSE = 0.01  # the probability of a pause between two words
_BATCH_CELLS = 1_000_000  # limit on clips * steps * states in one forward-backward batch
_OUTLIER = 6  # a clip is rejected this many median absolute deviations below the median score


class Speech(NamedTuple):
    """The acoustic features and the words of one clip."""

    cepstra: np.ndarray  # (steps, 2 * _CEPSTRA); the first column is the loudness
    faint: np.ndarray  # (steps,): 1 where all sound nearby is as weak as a breath, 0 in speech
    words: list[str]

    @classmethod
    def of(cls, samples: np.ndarray, text: str) -> "Speech":
        """Compute the features of 16 kHz `samples`."""
        x = _cepstra(samples)
        power = np.square(np.resize(samples, (len(x), _HOP))).mean(1)
        near = np.lib.stride_tricks.sliding_window_view(np.pad(power, _CONTEXT), 2 * _CONTEXT + 1)
        below = 10 * np.log10((np.percentile(power, 95) + 1e-12) / (near.max(1) + 1e-12))
        return cls(x, np.interp(below, _FAINT_DB, (0, 1)), text.split())


class _Graph(NamedTuple):
    """A clip and the HMM states of its sentence, with an optional pause around each word."""

    speech: Speech
    states: np.ndarray  # indices into `LetterHmm._means`; 0 is the pause


def _cepstra(samples: np.ndarray) -> np.ndarray:
    """Return (steps, 26) MFCCs and their deltas, normalised to zero mean and unit variance."""
    padded = np.pad(samples[1:] - 0.97 * samples[:-1], ((_WINDOW - _HOP) // 2, _WINDOW))
    frames = np.lib.stride_tricks.sliding_window_view(padded, _WINDOW)[::_HOP]
    power = np.abs(np.fft.rfft(frames[: max(2, len(samples) // _HOP)] * np.hanning(_WINDOW))) ** 2
    mels = np.log1p(np.fft.rfftfreq(_WINDOW, 1 / SAMPLE_RATE) / 700)
    places = mels / mels[-1] * (_BANDS + 1)
    bands = power @ (1 - np.abs(places[:, None] - np.arange(1, _BANDS + 1))).clip(0)
    waves = np.cos(np.outer(np.arange(_BANDS) + 0.5, np.arange(_CEPSTRA)) * np.pi / _BANDS)
    x = np.log(bands + _POWER_FLOOR * bands.max() + 1e-12) @ waves
    x = np.hstack([x, np.gradient(np.gradient(np.cumsum(x, 0), axis=0), axis=0)])
    return ((x - x.mean(0)) / (x.std(0) + 1e-6)).astype(np.float32)


class LetterHmm:
    """Trains on `clips` when it is constructed, and then aligns any clips."""

    def __init__(self, clips: Sequence[Speech]) -> None:
        self._rows: dict[tuple[str, int], int] = {("", 0): 0}  # (word, state) -> row of `_means`
        self._letters: dict[tuple[str, int], int] = {("", 0): 0}  # (letter, half) -> its index
        self._letter_of = [0]  # for each row of `_means`, its row of `_letter_means`
        graphs = [x for x in map(self._graph, clips) if _is_long_enough(x)]
        size = 2 * _CEPSTRA
        self._means = np.zeros((len(self._rows), size))
        self._letter_means = np.zeros((len(self._letters), size))
        self._covariances = [np.eye(size), np.eye(size)]  # covariances of the pause and of speech
        # At first, all that is known is that speech is louder than a pause.
        self._means[0, 0], self._means[1:, 0] = -1, 1
        self._min_score = np.inf
        if graphs:
            for number, weight in enumerate([1.0, *_ACOUSTIC_SCALES]):
                clip_scores = self._reestimate(graphs, weight, by_word=number >= _LETTER_ROUNDS)
            typical = np.median(clip_scores)
            self._min_score = typical - _OUTLIER * np.median(np.abs(clip_scores - typical))

    def align(self, clips: Sequence[Speech]) -> list[tuple[TimedWord, ...]]:
        """Return each clip's timed words, or none if it is too short or its score is an outlier."""
        graphs = list(map(self._graph, clips))
        letters = np.pad(self._letter_means, [(0, len(self._letters)), (0, 0)])
        self._means = np.vstack([self._means, letters[self._letter_of[len(self._means) :]]])
        timed: dict[int, tuple[TimedWord, ...]] = {}
        for graph, posteriors, clip_score in self._state_posteriors(
            list(filter(_is_long_enough, graphs)), _ACOUSTIC_SCALES[-1]
        ):
            if clip_score >= self._min_score:
                ends = posteriors.sum(0).cumsum() / STEPS_PER_SECOND  # when each state is left
                pauses = np.flatnonzero(graph.states == 0)
                times = (ends[at].round(2).tolist() for at in (pauses[:-1], pauses[1:] - 1))
                timed[id(graph)] = tuple(map(TimedWord, graph.speech.words, *times))
        return [timed.get(id(graph), ()) for graph in graphs]

    def _graph(self, speech: Speech) -> _Graph:
        states = [0]
        for word in speech.words:
            # NFD splits a Korean syllable into letters, and separates accents, which are skipped.
            letters = [x for x in unicodedata.normalize("NFD", word) if _is_pronounced(x)] or [word]
            each = max(_LETTER_STATES, -(-_WORD_STATES // len(letters)))
            for place in range(each * len(letters)):
                if (word, place) not in self._rows:
                    self._rows[word, place] = len(self._rows)
                    unit = letters[place // each], 2 * (place % each) // each
                    self._letter_of.append(self._letters.setdefault(unit, len(self._letters)))
                states.append(self._rows[word, place])
            states.append(0)
        return _Graph(speech, np.array(states))

    def _reestimate(self, graphs: list[_Graph], weight: float, by_word: bool) -> np.ndarray:
        """Run one round of Baum-Welch, and return each clip's score before the update."""
        size = self._means.shape[1]
        counts, sums = np.zeros((len(self._means), 1)), np.zeros_like(self._means)
        squares, clip_scores = np.zeros((2, size, size)), []
        for graph, posteriors, clip_score in self._state_posteriors(graphs, weight):
            x, paused = graph.speech.cepstra, posteriors[:, graph.states == 0].sum(1)
            np.add.at(counts[:, 0], graph.states, posteriors.sum(0))
            np.add.at(sums, graph.states, posteriors.T @ x)
            squares += [(x.T * paused) @ x, (x.T * (posteriors.sum(1) - paused)) @ x]
            clip_scores.append(clip_score)
        letter_counts = np.bincount(self._letter_of, counts[:, 0])[:, None]
        letter_sums = np.zeros_like(self._letter_means)
        np.add.at(letter_sums, self._letter_of, sums)
        overall = sums[1:].sum(0) / (counts[1:].sum() + 1)
        self._letter_means = (letter_sums + _PRIOR_STEPS * overall) / (letter_counts + _PRIOR_STEPS)
        self._means = self._letter_means[self._letter_of]
        if by_word:
            self._means = (sums + _PRIOR_STEPS * self._means) / (counts + _PRIOR_STEPS)
        for kind, rows in enumerate([slice(1), slice(1, None)]):
            means, cross = self._means[rows], self._means[rows].T @ sums[rows]
            scatter = squares[kind] - cross - cross.T + (means * counts[rows]).T @ means
            self._covariances[kind] = scatter / (counts[rows].sum() + 1) + 0.05 * np.eye(size)
        return np.array(clip_scores)

    def _state_posteriors(
        self, graphs: list[_Graph], weight: float
    ) -> Iterator[tuple[_Graph, np.ndarray, float]]:
        """Yield each clip's (steps, states) posteriors and its mean relative log-likelihood."""
        whiten = [np.linalg.cholesky(np.linalg.inv(each)) for each in self._covariances]
        for batch in _batches(graphs):
            scores = [self._scores(each, whiten) for each in batch]
            for graph, own, posteriors in zip(
                batch, scores, _posteriors(batch, scores, weight), strict=True
            ):
                spoken = posteriors[:, graph.states > 0].sum()
                if np.isfinite(posteriors).all() and spoken:
                    yield graph, posteriors, float((posteriors * own).sum() / spoken)

    def _scores(self, graph: _Graph, whiten: list[np.ndarray]) -> np.ndarray:
        """Return (steps, states) log-likelihoods, relative to the highest of each step."""

        def density(rows: np.ndarray, matrix: np.ndarray) -> np.ndarray:
            x, means = graph.speech.cepstra @ matrix, self._means[rows] @ matrix
            lengths = np.square(x).sum(1, keepdims=True) + np.square(means).sum(1)
            return x @ means.T - lengths / 2 + np.log(matrix.diagonal()).sum()

        scores = density(graph.states, whiten[1]) - _FAINT_PENALTY * graph.speech.faint[:, None]
        scores[:, graph.states == 0] = density(graph.states[:1], whiten[0])
        return (scores - scores.max(1, keepdims=True)).clip(-40)


def _is_pronounced(character: str) -> bool:
    return character != "'" and not unicodedata.combining(character)


def _is_long_enough(graph: _Graph) -> bool:
    return len(graph.speech.cepstra) >= len(graph.states)


def _batches(graphs: list[_Graph]) -> Iterator[list[_Graph]]:
    batch: list[_Graph] = []
    for graph in sorted(graphs, key=lambda each: len(each.speech.cepstra)):
        if len(batch) * len(graph.speech.cepstra) * len(graph.states) > _BATCH_CELLS:
            yield batch
            batch = []
        batch.append(graph)
    if batch:
        yield batch


def _posteriors(batch: list[_Graph], scores: list[np.ndarray], weight: float) -> list[np.ndarray]:
    """Run forward-backward. The backward pass is a forward pass over the reversed clip."""
    likelihoods = [np.exp(weight * each) for each in scores]
    sequences = [(x, graph.states) for x, graph in zip(likelihoods, batch, strict=True)]
    alphas = _forward(sequences + [(x[::-1, ::-1], states[::-1]) for x, states in sequences])
    results = []
    for own, before, after in zip(likelihoods, alphas, alphas[len(batch) :], strict=False):
        posteriors = before * own * after[::-1, ::-1]
        with np.errstate(invalid="ignore"):  # a clip with no valid path gets NaN and is skipped
            results.append(posteriors / posteriors.sum(1, keepdims=True))
    return results


def _forward(sequences: list[tuple[np.ndarray, np.ndarray]]) -> list[np.ndarray]:
    """Return each clip's scaled (steps, states) forward probabilities, before emission."""
    steps, size = np.max([x.shape for x, _ in sequences], axis=0)
    probabilities = np.zeros((steps, len(sequences), size))
    onward, skipping = np.ones((len(sequences), size - 1)), np.zeros((len(sequences), size - 2))
    for row, (x, states) in enumerate(sequences):
        probabilities[: len(x), row, : len(states)] = x
        inner = np.flatnonzero(states == 0)[1:-1]
        onward[row, inner - 1] = onward[row, inner] = _PAUSE**0.5
        skipping[row, inner - 1] = 1
    alpha = np.zeros((len(sequences), size))
    alpha[:, :2] = 1
    for step in probabilities:
        now, step[:] = step * alpha, alpha
        now /= now.sum(1, keepdims=True) + 1e-300
        alpha = now.copy()
        alpha[:, 1:] += now[:, :-1] * onward
        alpha[:, 2:] += now[:, :-2] * skipping
    return [
        probabilities[: len(x), row, : len(states)] for row, (x, states) in enumerate(sequences)
    ]
