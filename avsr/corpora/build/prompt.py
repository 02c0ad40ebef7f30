"""Choosing sentences from the first pass to use as Whisper's prompt in the second pass."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from itertools import pairwise
from math import log, sqrt
from statistics import fmean

import numpy as np

from avsr.corpora.build.text import are_alike
from avsr.search.word_times import Word, confidence, spaced
from avsr.text.normalise import normalise

_MAX_SENTENCES = 20
_MAX_WORDS = 30  # in one sentence
_RIVALS = 20  # the commonest words beside a neighbour, among which another spelling is sought


def choose_prompt(sentences: Sequence[Sequence[Word]], language: str) -> list[str]:
    """Return typical, confident sentences that together cover the video's commonest words.

    Whisper imitates its prompt, mistakes included. So sentences with rare or unusually spelt words,
    which are likely to be mistakes, are avoided.
    """
    texts = [normalise(spaced(each), language).split() for each in sentences]
    counts = Counter(word for text in texts for word in text)
    doubtful = _likely_misspellings(texts, counts)
    pool = [at for at, x in enumerate(texts) if 0 < len(x) <= _MAX_WORDS and doubtful.isdisjoint(x)]
    reliability = _ranks(_typicality(texts, counts)) + _ranks([confidence(x) for x in sentences])
    shown: Counter[str] = Counter()

    def score(at: int) -> float:
        coverage = sum((counts[word] - 1) / (1 + shown[word]) ** 2 for word in set(texts[at]))
        return reliability[at] ** 2 * coverage / sqrt(len(texts[at]))

    chosen: list[str] = []
    while pool and len(chosen) < _MAX_SENTENCES:
        best = max(pool, key=score)
        pool = [at for at in pool if texts[at] != texts[best]]  # or Whisper repeats itself
        shown.update(texts[best])
        chosen.append(spaced(sentences[best]))
    return chosen


def _ranks(scores: Sequence[float]) -> np.ndarray:
    """Rank the scores from 1 upwards. Ties get the highest of their ranks."""
    return np.sort(scores).searchsorted(scores, "right")


def _typicality(texts: Sequence[Sequence[str]], counts: Counter[str]) -> list[float]:
    """Return each text's mean log-probability under a leave-one-out bigram model of all texts."""
    pairs = [list(pairwise(["", *text, ""])) for text in texts]
    together = Counter(pair for each in pairs for pair in each)
    alone = counts + Counter({"": len(texts)})
    total = alone.total()
    return [
        fmean(log((together[a, b] - 1 + alone[b] / total) / alone[a]) for a, b in each)
        for each in pairs
    ]


def _likely_misspellings(texts: Iterable[Sequence[str]], counts: Counter[str]) -> set[str]:
    """Return the words that mostly occur in the same contexts as a commoner, similar word."""
    before: dict[str, Counter[str]] = defaultdict(Counter)
    for text in texts:
        for word, following in pairwise([*text, ""]):
            before[following][word] += 1
    beaten: Counter[str] = Counter()
    for words in before.values():
        commonest = words.most_common(_RIVALS)
        for word, uses in words.items():
            rivals = (x for x, n in commonest if 2 * n >= uses and counts[x] > counts[word])
            beaten[word] += uses * any(are_alike(word, rival) for rival in rivals)
    return {word for word, uses in beaten.items() if 2 * uses > counts[word]}
