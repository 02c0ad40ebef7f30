"""A hidden Markov model of letters, learnt from the very clips that it is to align.

It needs no dictionary and no download, so it serves any language. It starts flat, as Kaldi's
monophones do. A letter has a few states, each a Gaussian over cepstra; within a word that is
said often, those states drift towards how that word sounds.
"""

import unicodedata
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from avsr.clock import SAMPLE_RATE
from avsr.data.directory import TimedWord

STEPS_A_SECOND = 100

_HOP = SAMPLE_RATE // STEPS_A_SECOND
_FAINT, _REACH = (10, 20), 8  # dB below the loud steps; steps either side
_BREATH = 40  # taken from a letter's log-likelihood where the sound is faint
_WINDOW, _BANDS, _CEPSTRA = 400, 26, 13
_RANGE = 1e-5  # of power below the loudest, so that digital silence is like any other
_WORD_STATES, _LETTER_STATES = 5, 2  # the fewest of each
_WEIGHTS = np.geomspace(0.05, 0.3, 14)  # of the sound in each round, against an even spread
_LETTER_ROUNDS = 8  # before words have states of their own
_PRIOR_STEPS = 10  # that a state must have before its own sound counts for half
_PAUSE = 0.01  # the chance of one between two words
_BATCH_CELLS = 1_000_000
_OUTLIER = 6  # median deviations


class Speech(NamedTuple):
    cepstra: np.ndarray  # (steps, 2 * _CEPSTRA); the first column is the loudness
    faint: np.ndarray  # (steps,): 1 where all sound nearby is as weak as a breath, 0 in speech
    words: list[str]

    @classmethod
    def of(cls, samples: np.ndarray, text: str) -> "Speech":
        x = _cepstra(samples)
        power = np.square(np.resize(samples, (len(x), _HOP))).mean(1)
        near = np.lib.stride_tricks.sliding_window_view(np.pad(power, _REACH), 2 * _REACH + 1)
        below = 10 * np.log10((np.percentile(power, 95) + 1e-12) / (near.max(1) + 1e-12))
        return cls(x, np.interp(below, _FAINT, (0, 1)), text.split())


class _Chain(NamedTuple):
    """A sentence's states, with a pause that may be skipped on either side of each word."""

    speech: Speech
    states: np.ndarray  # rows of the means; 0 is the pause


def _cepstra(samples: np.ndarray) -> np.ndarray:
    """Mel cepstra and their slopes, each brought to zero mean and unit variance."""
    padded = np.pad(samples[1:] - 0.97 * samples[:-1], ((_WINDOW - _HOP) // 2, _WINDOW))
    frames = np.lib.stride_tricks.sliding_window_view(padded, _WINDOW)[::_HOP]
    power = np.abs(np.fft.rfft(frames[: max(2, len(samples) // _HOP)] * np.hanning(_WINDOW))) ** 2
    mels = np.log1p(np.fft.rfftfreq(_WINDOW, 1 / SAMPLE_RATE) / 700)
    places = mels / mels[-1] * (_BANDS + 1)
    bands = power @ (1 - np.abs(places[:, None] - np.arange(1, _BANDS + 1))).clip(0)
    waves = np.cos(np.outer(np.arange(_BANDS) + 0.5, np.arange(_CEPSTRA)) * np.pi / _BANDS)
    x = np.log(bands + _RANGE * bands.max() + 1e-12) @ waves
    x = np.hstack([x, np.gradient(np.gradient(np.cumsum(x, 0), axis=0), axis=0)])
    return ((x - x.mean(0)) / (x.std(0) + 1e-6)).astype(np.float32)


class LetterModel:
    def __init__(self, clips: Sequence[Speech]) -> None:
        self._rows: dict[tuple[str, int], int] = {("", 0): 0}  # by word and place in it
        self._letters: dict[tuple[str, int], int] = {("", 0): 0}  # by letter and third of it
        self._letter_of = [0]  # for each row
        chains = [x for x in map(self._chain, clips) if _fits(x)]
        size = 2 * _CEPSTRA
        self._means = np.zeros((len(self._rows), size))
        self._letter_means = np.zeros((len(self._letters), size))
        self._spreads = [np.eye(size), np.eye(size)]  # covariances of the pause and of speech
        # At first, all that is known is that speech is louder than a pause.
        self._means[0, 0], self._means[1:, 0] = -1, 1
        self._least_fit = np.inf
        if chains:
            for number, weight in enumerate([1.0, *_WEIGHTS]):
                fits = self._learn(chains, weight, by_word=number >= _LETTER_ROUNDS)
            typical = np.median(fits)
            self._least_fit = typical - _OUTLIER * np.median(np.abs(fits - typical))

    def align(self, clips: Sequence[Speech]) -> list[tuple[TimedWord, ...]]:
        """No words for a clip that is too short for its text, or that sounds unlike it."""
        chains = list(map(self._chain, clips))
        letters = np.pad(self._letter_means, [(0, len(self._letters)), (0, 0)])
        self._means = np.vstack([self._means, letters[self._letter_of[len(self._means) :]]])
        timed: dict[int, tuple[TimedWord, ...]] = {}
        for chain, shares, fit in self._occupancy(list(filter(_fits, chains)), _WEIGHTS[-1]):
            if fit >= self._least_fit:
                ends = shares.sum(0).cumsum() / STEPS_A_SECOND  # when each state is left
                pauses = np.flatnonzero(chain.states == 0)
                times = (ends[at].round(2).tolist() for at in (pauses[:-1], pauses[1:] - 1))
                timed[id(chain)] = tuple(map(TimedWord, chain.speech.words, *times))
        return [timed.get(id(chain), ()) for chain in chains]

    def _chain(self, speech: Speech) -> _Chain:
        states = [0]
        for word in speech.words:
            # Decomposed, a Korean syllable is its letters, and an accent is a mark to pass over.
            letters = [x for x in unicodedata.normalize("NFD", word) if _is_sounded(x)] or [word]
            each = max(_LETTER_STATES, -(-_WORD_STATES // len(letters)))
            for place in range(each * len(letters)):
                if (word, place) not in self._rows:
                    self._rows[word, place] = len(self._rows)
                    unit = letters[place // each], 2 * (place % each) // each
                    self._letter_of.append(self._letters.setdefault(unit, len(self._letters)))
                states.append(self._rows[word, place])
            states.append(0)
        return _Chain(speech, np.array(states))

    def _learn(self, chains: list[_Chain], weight: float, by_word: bool) -> np.ndarray:
        """One round of Baum-Welch. Returns each clip's fit before it."""
        size = self._means.shape[1]
        counts, sums = np.zeros((len(self._means), 1)), np.zeros_like(self._means)
        squares, fits = np.zeros((2, size, size)), []
        for chain, shares, fit in self._occupancy(chains, weight):
            x, paused = chain.speech.cepstra, shares[:, chain.states == 0].sum(1)
            np.add.at(counts[:, 0], chain.states, shares.sum(0))
            np.add.at(sums, chain.states, shares.T @ x)
            squares += [(x.T * paused) @ x, (x.T * (shares.sum(1) - paused)) @ x]
            fits.append(fit)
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
            self._spreads[kind] = scatter / (counts[rows].sum() + 1) + 0.05 * np.eye(size)
        return np.array(fits)

    def _occupancy(
        self, chains: list[_Chain], weight: float
    ) -> Iterator[tuple[_Chain, np.ndarray, float]]:
        """Each clip's (steps, states) posteriors, and how near they come to each step's best."""
        whiten = [np.linalg.cholesky(np.linalg.inv(each)) for each in self._spreads]
        for batch in _batches(chains):
            scores = [self._scores(each, whiten) for each in batch]
            for chain, own, shares in zip(
                batch, scores, _posteriors(batch, scores, weight), strict=True
            ):
                spoken = shares[:, chain.states > 0].sum()
                if np.isfinite(shares).all() and spoken:
                    yield chain, shares, float((shares * own).sum() / spoken)

    def _scores(self, chain: _Chain, whiten: list[np.ndarray]) -> np.ndarray:
        """(steps, states) log-likelihoods, less each step's highest."""

        def density(rows: np.ndarray, matrix: np.ndarray) -> np.ndarray:
            x, means = chain.speech.cepstra @ matrix, self._means[rows] @ matrix
            lengths = np.square(x).sum(1, keepdims=True) + np.square(means).sum(1)
            return x @ means.T - lengths / 2 + np.log(matrix.diagonal()).sum()

        scores = density(chain.states, whiten[1]) - _BREATH * chain.speech.faint[:, None]
        scores[:, chain.states == 0] = density(chain.states[:1], whiten[0])
        return (scores - scores.max(1, keepdims=True)).clip(-40)


def _is_sounded(character: str) -> bool:
    return character != "'" and not unicodedata.combining(character)


def _fits(chain: _Chain) -> bool:
    return len(chain.speech.cepstra) >= len(chain.states)


def _batches(chains: list[_Chain]) -> Iterator[list[_Chain]]:
    batch: list[_Chain] = []
    for chain in sorted(chains, key=lambda each: len(each.speech.cepstra)):
        if len(batch) * len(chain.speech.cepstra) * len(chain.states) > _BATCH_CELLS:
            yield batch
            batch = []
        batch.append(chain)
    if batch:
        yield batch


def _posteriors(batch: list[_Chain], scores: list[np.ndarray], weight: float) -> list[np.ndarray]:
    """The backward pass is the forward pass of the reversed clip, so both go in one batch."""
    likelihoods = [np.exp(weight * each) for each in scores]
    ways = [(x, chain.states) for x, chain in zip(likelihoods, batch, strict=True)]
    arrivals = _forward(ways + [(x[::-1, ::-1], states[::-1]) for x, states in ways])
    results = []
    for own, before, after in zip(likelihoods, arrivals, arrivals[len(batch) :], strict=False):
        shares = before * own * after[::-1, ::-1]
        with np.errstate(invalid="ignore"):  # where no path is left, the clip is passed over
            results.append(shares / shares.sum(1, keepdims=True))
    return results


def _forward(ways: list[tuple[np.ndarray, np.ndarray]]) -> list[np.ndarray]:
    """For each clip's likelihoods and states, the relative chance of being in each at each step."""
    steps, size = np.max([x.shape for x, _ in ways], axis=0)
    chances = np.zeros((steps, len(ways), size))
    onward, skipping = np.ones((len(ways), size - 1)), np.zeros((len(ways), size - 2))
    for row, (x, states) in enumerate(ways):
        chances[: len(x), row, : len(states)] = x
        inner = np.flatnonzero(states == 0)[1:-1]
        onward[row, inner - 1] = onward[row, inner] = _PAUSE**0.5
        skipping[row, inner - 1] = 1
    arriving = np.zeros((len(ways), size))
    arriving[:, :2] = 1
    for step in chances:
        now, step[:] = step * arriving, arriving
        now /= now.sum(1, keepdims=True) + 1e-300
        arriving = now.copy()
        arriving[:, 1:] += now[:, :-1] * onward
        arriving[:, 2:] += now[:, :-2] * skipping
    return [chances[: len(x), row, : len(states)] for row, (x, states) in enumerate(ways)]
