"""Error analysis: word alignments, and the confusions of words, spoken letters and visemes."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import chain, zip_longest
from typing import NamedTuple

from rapidfuzz.distance import Levenshtein

from avsr.score.counts import label_of
from avsr.text.phonemes import VISEMES, visemes_of

Pair = tuple[str, str]  # reference, hypothesis; "" on one side is an insertion or a deletion


@dataclass(frozen=True)
class ConfusionMatrix:
    """A confusion matrix. Each row counts what its label was recognised as.

    The columns are `labels`, and a last one for anything else.
    """

    labels: list[str]
    rows: dict[str, list[int]]  # only for labels that were said

    @classmethod
    def of(cls, pairs: Counter[Pair], labels: list[str]) -> "ConfusionMatrix":
        place = {label: index for index, label in enumerate(labels)}
        rows = {label: [0] * (len(labels) + 1) for label in labels}
        for (ref, hyp), times in pairs.items():
            if ref:
                rows[ref][place.get(hyp, -1)] += times
        return cls(labels, {label: row for label, row in rows.items() if any(row)})


def align(ref: Sequence[str], hyp: Sequence[str]) -> list[Pair]:
    """The minimum-edit alignment of a reference and a hypothesis, as in the error counts."""
    pairs: list[Pair] = []
    for _, start, stop, hyp_start, hyp_stop in Levenshtein.opcodes(ref, hyp).as_list():
        pairs += zip_longest(ref[start:stop], hyp[hyp_start:hyp_stop], fillvalue="")
    return pairs


def count_pairs(
    refs: Sequence[Sequence[str]], hyps: Sequence[Sequence[str]]
) -> tuple[Counter[Pair], list[int]]:
    """Count the aligned word pairs of all the sentences, and the errors of each sentence."""
    wrong, errors = Counter[Pair](), []
    for one, other in zip(refs, hyps, strict=True):
        edits = Levenshtein.editops(one, other).as_list()
        errors.append(len(edits))
        for kind, at, to in edits:  # type: ignore[misc]  # rapidfuzz's stub is of opcodes
            wrong["" if kind == "insert" else one[at], "" if kind == "delete" else other[to]] += 1
    right = Counter(chain.from_iterable(refs))
    for (word, _), times in wrong.items():
        right[word] -= times
    return wrong + Counter({(word, word): times for word, times in right.items()}), errors


def by_slot(alignments: Iterable[list[Pair]], slots: int) -> list[Counter[Pair]]:
    """Count the aligned pairs at each word position (slot), in references of `slots` words."""
    spoken = ([pair for pair in alignment if pair[0]] for alignment in alignments)
    regular = [pairs for pairs in spoken if len(pairs) == slots]
    return [Counter(pairs[slot] for pairs in regular) for slot in range(slots)]


def mistakes(pairs: Counter[Pair]) -> Counter[Pair]:
    """The pairs whose two sides differ."""
    return Counter({pair: times for pair, times in pairs.items() if pair[0] != pair[1]})


def letter_matrix(slots: Sequence[Counter[Pair]]) -> ConfusionMatrix:
    """The confusion matrix of the slots in which every reference word is a single letter."""
    spelled = (slot for slot in slots if all(_is_letter(ref) for ref, _ in slot))
    pairs = sum(spelled, Counter[Pair]())
    return ConfusionMatrix.of(
        pairs, sorted({word for pair in pairs for word in pair if _is_letter(word)})
    )


def _is_letter(word: str) -> bool:
    return len(word) == 1 and word.isalpha()


def viseme_matrix(words: Counter[Pair]) -> ConfusionMatrix:
    """The confusion matrix of visemes within aligned words whose pronunciations are known."""
    pairs = Counter[Pair]()
    for (ref, hyp), times in words.items():
        shown, seen = visemes_of(ref), visemes_of(hyp) if hyp else []
        if shown is not None and seen is not None:
            for pair in align(shown, seen):
                pairs[pair] += times
    return ConfusionMatrix.of(pairs, list(VISEMES))


class WordScore(NamedTuple):
    """The accuracy on one word of the vocabulary."""

    word: str
    clips: int
    top1: float
    taken_for: str  # the word that it is most often misrecognised as; "" if there is none


def word_pairs(references: Sequence[str], hypotheses: Sequence[str]) -> Counter[Pair]:
    """Count the (reference, hypothesis) pairs of isolated-word clips, each with one label."""
    return Counter(zip(map(label_of, references), map(label_of, hypotheses), strict=True))


def confused(pairs: Counter[Pair]) -> list[tuple[Pair, int]]:
    """The wrong pairs and their counts, commonest first. Empty hypotheses are left out."""
    wrong = ((pair, times) for pair, times in mistakes(pairs).items() if all(pair))
    return sorted(wrong, key=lambda each: (-each[1], each[0]))


def by_word(pairs: Counter[Pair]) -> list[WordScore]:
    """The accuracy on each word, lowest first."""
    clips = Counter[str]()
    for (ref, _), times in pairs.items():
        clips[ref] += times
    taken_for = dict(pair for pair, _ in reversed(confused(pairs)))
    scores = (
        WordScore(word, total, 100 * pairs[word, word] / total, taken_for.get(word, ""))
        for word, total in clips.items()
    )
    return sorted(scores, key=lambda each: (each.top1, each.word))


def whole_matrix(pairs: Counter[Pair]) -> ConfusionMatrix:
    """The confusion matrix of all the reference words."""
    return ConfusionMatrix.of(pairs, sorted({ref for ref, _ in pairs}))


def most_confused_matrix(pairs: Counter[Pair], size: int) -> ConfusionMatrix:
    """The confusion matrix of the `size` most confused words, with confused pairs adjacent."""
    spoken = {ref for ref, _ in pairs}
    words = dict.fromkeys(word for pair, _ in confused(pairs) for word in pair if word in spoken)
    labels = list(words)[:size]
    return ConfusionMatrix.of(
        Counter({pair: n for pair, n in pairs.items() if pair[0] in labels}), labels
    )
