"""Word alignments, and confusion matrices of words, spoken letters and visemes."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import chain, zip_longest

from rapidfuzz.distance import Levenshtein

from avsr.text.phonemes import VISEMES, visemes_of

Pair = tuple[str, str]  # said, recognised; "" on one side is an insertion or a deletion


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
        for (said, heard), times in pairs.items():
            if said:
                rows[said][place.get(heard, -1)] += times
        return cls(labels, {label: row for label, row in rows.items() if any(row)})


def align(said: Sequence[str], heard: Sequence[str]) -> list[Pair]:
    """The minimum-edit alignment of a reference and a hypothesis, as in the error counts."""
    pairs: list[Pair] = []
    for _, start, stop, heard_start, heard_stop in Levenshtein.opcodes(said, heard).as_list():
        pairs += zip_longest(said[start:stop], heard[heard_start:heard_stop], fillvalue="")
    return pairs


def count_pairs(
    said: Sequence[Sequence[str]], heard: Sequence[Sequence[str]]
) -> tuple[Counter[Pair], list[int]]:
    """Count the aligned word pairs of all the sentences, and the errors of each sentence."""
    wrong, errors = Counter[Pair](), []
    for one, other in zip(said, heard, strict=True):
        edits = Levenshtein.editops(one, other).as_list()
        errors.append(len(edits))
        for kind, at, to in edits:  # type: ignore[misc]  # rapidfuzz's stub is of opcodes
            wrong["" if kind == "insert" else one[at], "" if kind == "delete" else other[to]] += 1
    right = Counter(chain.from_iterable(said))
    for (word, _), times in wrong.items():
        right[word] -= times
    return wrong + Counter({(word, word): times for word, times in right.items()}), errors


def by_slot(alignments: Iterable[list[Pair]], slots: int) -> list[Counter[Pair]]:
    """Count the aligned pairs at each word position, in the references that have `slots` words."""
    spoken = ([pair for pair in alignment if pair[0]] for alignment in alignments)
    regular = [pairs for pairs in spoken if len(pairs) == slots]
    return [Counter(pairs[slot] for pairs in regular) for slot in range(slots)]


def mistakes(pairs: Counter[Pair]) -> Counter[Pair]:
    """The pairs whose two sides differ."""
    return Counter({pair: times for pair, times in pairs.items() if pair[0] != pair[1]})


def letter_matrix(slots: Sequence[Counter[Pair]]) -> ConfusionMatrix:
    """The confusion matrix of the slots in which every reference word is a single letter."""
    spelled = (slot for slot in slots if all(_is_letter(said) for said, _ in slot))
    pairs = sum(spelled, Counter[Pair]())
    return ConfusionMatrix.of(
        pairs, sorted({word for pair in pairs for word in pair if _is_letter(word)})
    )


def _is_letter(word: str) -> bool:
    return len(word) == 1 and word.isalpha()


def viseme_matrix(words: Counter[Pair]) -> ConfusionMatrix:
    """The confusion matrix of visemes within aligned words whose pronunciations are known."""
    pairs = Counter[Pair]()
    for (said, heard), times in words.items():
        shown, seen = visemes_of(said), visemes_of(heard) if heard else []
        if shown is not None and seen is not None:
            for pair in align(shown, seen):
                pairs[pair] += times
    return ConfusionMatrix.of(pairs, list(VISEMES))
