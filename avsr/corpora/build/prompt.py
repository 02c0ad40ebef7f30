"""Choosing the Whisper prompt for a video's second decoding pass from its first pass's output."""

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
_MAX_ALTERNATIVES = 20  # a word is compared with this many others that precede the same word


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
    in_prompt: Counter[str] = Counter()

    def score(at: int) -> float:
        coverage = sum((counts[word] - 1) / (1 + in_prompt[word]) ** 2 for word in set(texts[at]))
        return reliability[at] ** 2 * coverage / sqrt(len(texts[at]))

    chosen: list[str] = []
    while pool and len(chosen) < _MAX_SENTENCES:
        best = max(pool, key=score)
        pool = [at for at in pool if texts[at] != texts[best]]  # duplicates make Whisper loop
        in_prompt.update(texts[best])
        chosen.append(spaced(sentences[best]))
    return chosen


def _ranks(scores: Sequence[float]) -> np.ndarray:
    """Rank the scores from 1 upwards. Ties get the highest of their ranks."""
    return np.sort(scores).searchsorted(scores, "right")


def _typicality(texts: Sequence[Sequence[str]], counts: Counter[str]) -> list[float]:
    """Return each text's mean log-probability under a leave-one-out bigram model of all texts."""
    pairs = [list(pairwise(["", *text, ""])) for text in texts]
    bigrams = Counter(pair for each in pairs for pair in each)
    unigrams = counts + Counter({"": len(texts)})
    total = unigrams.total()
    return [
        fmean(log((bigrams[a, b] - 1 + unigrams[b] / total) / unigrams[a]) for a, b in each)
        for each in pairs
    ]


def _likely_misspellings(texts: Iterable[Sequence[str]], counts: Counter[str]) -> set[str]:
    """Return the words that mostly occur in the same contexts as a commoner, similar word."""
    before: dict[str, Counter[str]] = defaultdict(Counter)
    for text in texts:
        for word, following in pairwise([*text, ""]):
            before[following][word] += 1
    suspect_uses: Counter[str] = Counter()
    for words in before.values():
        commonest = words.most_common(_MAX_ALTERNATIVES)
        for word, uses in words.items():
            alternatives = (x for x, n in commonest if 2 * n >= uses and counts[x] > counts[word])
            suspect_uses[word] += uses * any(are_alike(word, other) for other in alternatives)
    return {word for word, uses in suspect_uses.items() if 2 * uses > counts[word]}
