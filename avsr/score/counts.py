"""What each utterance adds to the scores. Every score is a function of these counts' sums."""

import unicodedata
from collections.abc import Callable, Iterator, Sequence
from functools import cache
from itertools import chain

import numpy as np
from rapidfuzz.distance import Levenshtein

BLEU_ORDER = 4

# The columns. Tokens are BLEU's: words with their punctuation split off, or characters.
WORDS, SUBSTITUTIONS, DELETIONS, INSERTIONS, CHARACTERS, CHARACTER_ERRORS, TOKENS = range(7)
WORD_ERRORS = slice(SUBSTITUTIONS, INSERTIONS + 1)
MATCHED = slice(TOKENS + 1, TOKENS + 1 + BLEU_ORDER)  # n-grams that the reference has too
PROPOSED = slice(MATCHED.stop, MATCHED.stop + BLEU_ORDER)  # n-grams of the hypothesis

_BATCH_CHARACTERS = 200_000  # small enough for a batch's arrays to stay in the cache


def words_of(text: str) -> list[str]:
    """The only normalisation: white space and Unicode NFC."""
    return unicodedata.normalize("NFC", text).split()


def label_of(text: str) -> str:
    return " ".join(words_of(text))


def count(
    references: Sequence[str], hypotheses: Sequence[str], unspaced: bool = False
) -> np.ndarray:
    """(utterances, columns) integers. In an `unspaced` script, BLEU's tokens are characters."""
    counts = np.zeros((len(references), PROPOSED.stop), np.int64)
    tokens = _TokenIds(list if unspaced else _tokens_13a)
    for batch in _batches(references, hypotheses):
        said = list(map(words_of, references[batch]))
        heard = list(map(words_of, hypotheses[batch]))
        counts[batch, :TOKENS] = list(map(_count_edits, said, heard))
        counts[batch, TOKENS:] = _count_ngrams(said, heard, tokens)
    return counts


def count_word_errors(references: Sequence[str], hypotheses: Sequence[str]) -> np.ndarray:
    """(utterances, 2): errors and words, for much less than `count` costs."""
    pairs = zip(map(words_of, references), map(words_of, hypotheses), strict=True)
    return np.array([(Levenshtein.distance(said, heard), len(said)) for said, heard in pairs])


def count_character_errors(references: Sequence[str], hypotheses: Sequence[str]) -> np.ndarray:
    """(utterances, 2): errors and characters."""
    pairs = zip(map(label_of, references), map(label_of, hypotheses), strict=True)
    return np.array([(Levenshtein.distance(said, heard), len(said)) for said, heard in pairs])


def _batches(references: Sequence[str], hypotheses: Sequence[str]) -> Iterator[slice]:
    start = size = 0
    for stop, (reference, hypothesis) in enumerate(zip(references, hypotheses, strict=True), 1):
        size += len(reference) + len(hypothesis) + 1
        if size >= _BATCH_CHARACTERS or stop == len(references):
            yield slice(start, stop)
            start, size = stop, 0


def _count_edits(said: list[str], heard: list[str]) -> tuple[int, ...]:
    reference = " ".join(said)
    if said == heard:
        return len(said), 0, 0, 0, len(reference), 0
    edits = [edit[0] for edit in Levenshtein.editops(said, heard).as_list()]
    return (
        len(said),
        edits.count("replace"),
        edits.count("delete"),
        edits.count("insert"),
        len(reference),
        Levenshtein.distance(reference, " ".join(heard)),
    )


class _TokenIds(dict[str, list[int]]):
    """A word's tokens. No rule looks across a space, so each word is split only once."""

    def __init__(self, split: Callable[[str], list[str]]) -> None:
        self.split, self.ids = split, dict[str, int]()

    def __missing__(self, word: str) -> list[int]:
        self[word] = ids = [self.ids.setdefault(x, len(self.ids)) for x in self.split(word)]
        return ids


def _tokens_13a(word: str) -> list[str]:
    """Words such as "don't" stay whole, and are not worth the import of sacrebleu."""
    return [word] if word.replace("'", "").isalnum() else _tokenizer()(word).split()


@cache
def _tokenizer() -> Callable[[str], str]:
    from sacrebleu.metrics import BLEU

    return BLEU(tokenize="13a").tokenizer


def _count_ngrams(said: list[list[str]], heard: list[list[str]], tokens: _TokenIds) -> np.ndarray:
    """The columns from TOKENS on, for all utterances at once."""
    size, sentences = len(said), said + heard
    split = list(map(tokens.__getitem__, chain.from_iterable(sentences)))
    ids = np.fromiter(chain.from_iterable(split), np.int64)
    sentence = np.repeat(np.arange(2 * size), list(map(len, sentences)))
    sentence = np.repeat(sentence, np.fromiter(map(len, split), np.int64))  # of each token
    lengths = np.bincount(sentence, minlength=2 * size)
    remaining = lengths.cumsum()[sentence] - np.arange(len(ids))

    matched, proposed = [], []
    starts = np.arange(len(ids))
    grams = sentence % size  # equal numbers mean the same n-gram in the same utterance
    for extra in range(BLEU_ORDER):
        fits = remaining[starts] > extra
        starts = starts[fits]
        keys = grams[fits] * len(tokens.ids) + ids[starts + extra]
        kinds, grams = np.unique(keys, return_inverse=True)
        is_heard = sentence[starts] >= size
        shared = np.minimum(
            np.bincount(grams[is_heard], minlength=len(kinds)),
            np.bincount(grams[~is_heard], minlength=len(kinds)),
        )
        utterance = np.empty(len(kinds), np.int64)
        utterance[grams] = sentence[starts] % size
        matched.append(np.bincount(utterance, shared, minlength=size))
        proposed.append(np.maximum(lengths[size:] - extra, 0))
        # An n-gram that one side lacks cannot start a longer match.
        alive = shared[grams] > 0
        starts, grams = starts[alive], grams[alive]
    return np.column_stack([lengths[:size], *matched, *proposed])
