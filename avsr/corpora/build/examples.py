"""The sentences of a first reading that are shown to Whisper for the second."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from itertools import pairwise
from math import log, sqrt
from statistics import fmean

import numpy as np

from avsr.corpora.build.spelling import are_alike
from avsr.search.word_times import Word
from avsr.text.normalise import normalise
from avsr.transcribe.readers.base import confidence
from avsr.transcribe.segment import spaced

_MOST = 20  # sentences
_LONGEST = 30  # words of one
_RIVALS = 20  # the commonest words beside a neighbour, among which another spelling is sought


def example_sentences(sentences: Sequence[Sequence[Word]], language: str) -> list[str]:
    """Typical, confident ones that between them hold the commonest words, as Whisper wrote them.

    Whisper copies what it is shown, mistakes included, and a mistake is rare or oddly spelt.
    """
    texts = [normalise(spaced(each), language).split() for each in sentences]
    counts = Counter(word for text in texts for word in text)
    doubtful = _outnumbered(texts, counts)
    pool = [at for at, x in enumerate(texts) if 0 < len(x) <= _LONGEST and doubtful.isdisjoint(x)]
    trust = _ranks(_typicality(texts, counts)) + _ranks([confidence(x) for x in sentences])
    shown: Counter[str] = Counter()

    def merit(at: int) -> float:
        news = sum((counts[word] - 1) / (1 + shown[word]) ** 2 for word in set(texts[at]))
        return trust[at] ** 2 * news / sqrt(len(texts[at]))

    chosen: list[str] = []
    while pool and len(chosen) < _MOST:
        best = max(pool, key=merit)
        pool = [at for at in pool if texts[at] != texts[best]]  # Whisper would learn to repeat
        shown.update(texts[best])
        chosen.append(spaced(sentences[best]))
    return chosen


def _ranks(scores: Sequence[float]) -> np.ndarray:
    """From 1; equal scores have the highest of their places."""
    return np.sort(scores).searchsorted(scores, "right")


def _typicality(texts: Sequence[Sequence[str]], counts: Counter[str]) -> list[float]:
    """Each text's mean log probability, by the word pairs of the others."""
    pairs = [list(pairwise(["", *text, ""])) for text in texts]
    together = Counter(pair for each in pairs for pair in each)
    alone = counts + Counter({"": len(texts)})
    total = alone.total()
    return [
        fmean(log((together[a, b] - 1 + alone[b] / total) / alone[a]) for a, b in each)
        for each in pairs
    ]


def _outnumbered(texts: Iterable[Sequence[str]], counts: Counter[str]) -> set[str]:
    """Words that mostly stand where a commoner one that looks like them is also usual."""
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
