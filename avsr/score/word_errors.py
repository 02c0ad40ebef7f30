"""Error analysis for word classification: accuracy by word, and confusions between words."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from avsr.score.confusions import ConfusionMatrix, Pair, mistakes
from avsr.score.counts import label_of


class WordScore(NamedTuple):
    """The accuracy on one word of the vocabulary."""

    word: str
    clips: int
    top1: float
    taken_for: str  # its commonest mistake; "" if there is none


def word_pairs(references: Sequence[str], hypotheses: Sequence[str]) -> Counter[Pair]:
    """Count the (reference, hypothesis) pairs of a set of clips."""
    return Counter(zip(map(label_of, references), map(label_of, hypotheses), strict=True))


def confused(pairs: Counter[Pair]) -> list[tuple[Pair, int]]:
    """The wrong pairs and their counts, commonest first. Empty hypotheses are left out."""
    wrong = ((pair, times) for pair, times in mistakes(pairs).items() if all(pair))
    return sorted(wrong, key=lambda each: (-each[1], each[0]))


def by_word(pairs: Counter[Pair]) -> list[WordScore]:
    """The accuracy on each word, lowest first."""
    clips = Counter[str]()
    for (said, _), times in pairs.items():
        clips[said] += times
    taken_for = dict(pair for pair, _ in reversed(confused(pairs)))
    scores = (
        WordScore(word, total, 100 * pairs[word, word] / total, taken_for.get(word, ""))
        for word, total in clips.items()
    )
    return sorted(scores, key=lambda each: (each.top1, each.word))


def whole_matrix(pairs: Counter[Pair]) -> ConfusionMatrix:
    """The confusion matrix of all the reference words."""
    return ConfusionMatrix.of(pairs, sorted({said for said, _ in pairs}))


def most_confused_matrix(pairs: Counter[Pair], size: int) -> ConfusionMatrix:
    """The confusion matrix of the `size` most confused words, with confused pairs adjacent."""
    spoken = {said for said, _ in pairs}
    words = dict.fromkeys(word for pair, _ in confused(pairs) for word in pair if word in spoken)
    labels = list(words)[:size]
    return ConfusionMatrix.of(
        Counter({pair: n for pair, n in pairs.items() if pair[0] in labels}), labels
    )
