"""Which words, letters and visemes were taken for which."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import chain, zip_longest

from rapidfuzz.distance import Levenshtein

from avsr.text.visemes import VISEMES, visemes_of

Pair = tuple[str, str]  # said, recognised; "" on one side is an insertion or a deletion


@dataclass(frozen=True)
class Matrix:
    """How often each label was recognised as each other; the last column is anything else."""

    labels: list[str]
    rows: dict[str, list[int]]  # only for labels that were said

    @classmethod
    def of(cls, pairs: Counter[Pair], labels: list[str]) -> "Matrix":
        place = {label: index for index, label in enumerate(labels)}
        rows = {label: [0] * (len(labels) + 1) for label in labels}
        for (said, heard), times in pairs.items():
            if said:
                rows[said][place.get(heard, -1)] += times
        return cls(labels, {label: row for label, row in rows.items() if any(row)})


def align(said: Sequence[str], heard: Sequence[str]) -> list[Pair]:
    """A shortest alignment: the one that the error counts come from."""
    pairs: list[Pair] = []
    for _, start, stop, heard_start, heard_stop in Levenshtein.opcodes(said, heard).as_list():
        pairs += zip_longest(said[start:stop], heard[heard_start:heard_stop], fillvalue="")
    return pairs


def count_pairs(
    said: Sequence[Sequence[str]], heard: Sequence[Sequence[str]]
) -> tuple[Counter[Pair], list[int]]:
    """The pairs of all the sentences' alignments, and each one's errors. It visits only those."""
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
    """The pairs at each position, from the sentences that have one word a slot."""
    spoken = ([pair for pair in alignment if pair[0]] for alignment in alignments)
    regular = [pairs for pairs in spoken if len(pairs) == slots]
    return [Counter(pairs[slot] for pairs in regular) for slot in range(slots)]


def mistakes(pairs: Counter[Pair]) -> Counter[Pair]:
    return Counter({pair: times for pair, times in pairs.items() if pair[0] != pair[1]})


def letter_matrix(slots: Sequence[Counter[Pair]]) -> Matrix:
    """Confusions in the slots where every word is a spoken letter."""
    spelled = (slot for slot in slots if all(_is_letter(said) for said, _ in slot))
    pairs = sum(spelled, Counter[Pair]())
    return Matrix.of(pairs, sorted({word for pair in pairs for word in pair if _is_letter(word)}))


def _is_letter(word: str) -> bool:
    return len(word) == 1 and word.isalpha()


def viseme_matrix(words: Counter[Pair]) -> Matrix:
    """Confusions within aligned words. A pair with an unknown word is left out."""
    pairs = Counter[Pair]()
    for (said, heard), times in words.items():
        shown, seen = visemes_of(said), visemes_of(heard) if heard else []
        if shown is not None and seen is not None:
            for pair in align(shown, seen):
                pairs[pair] += times
    return Matrix.of(pairs, list(VISEMES))
