"""The sentences of a first reading that are shown to Whisper for the second."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from itertools import pairwise
from math import sqrt

from avsr.search.word_times import Word
from avsr.text.normalise import normalise
from avsr.transcribe.readers.base import confidence
from avsr.transcribe.segment import spaced
from avsr.workflows.harvest.spelling import are_alike

_MOST = 20  # sentences
_LONGEST = 30  # words of one
_RIVALS = 20  # the commonest words beside a neighbour, among which another spelling is sought


def example_sentences(sentences: Sequence[Sequence[Word]], language: str) -> list[str]:
    """Confident ones that between them hold the commonest words, as Whisper wrote them.

    Whisper copies what it is shown, so none has a word that is usually spelt otherwise.
    """
    texts = [normalise(spaced(each), language).split() for each in sentences]
    counts = Counter(word for text in texts for word in text)
    doubtful = _outnumbered(texts, counts)
    pool = [at for at, x in enumerate(texts) if 0 < len(x) <= _LONGEST and doubtful.isdisjoint(x)]
    sureness = {at: confidence(sentences[at]) ** 2 for at in pool}
    shown: Counter[str] = Counter()

    def merit(at: int) -> float:
        news = sum(sqrt(counts[word] - 1) / (1 + shown[word]) ** 2 for word in set(texts[at]))
        return sureness[at] * news / len(texts[at])

    chosen: list[str] = []
    while pool and len(chosen) < _MOST:
        pool.remove(best := max(pool, key=merit))
        shown.update(texts[best])
        chosen.append(spaced(sentences[best]))
    return chosen


def _outnumbered(texts: Iterable[Sequence[str]], counts: Counter[str]) -> set[str]:
    """Words that look like a commoner one, which also comes before the same word."""
    before: dict[str, Counter[str]] = defaultdict(Counter)
    for text in texts:
        for word, following in pairwise([*text, ""]):
            before[following][word] += 1
    doubtful = set()
    for words in before.values():
        rivals = [rival for rival, _ in words.most_common(_RIVALS)]
        doubtful |= {
            word
            for word in words
            if any(counts[rival] > counts[word] and are_alike(word, rival) for rival in rivals)
        }
    return doubtful
