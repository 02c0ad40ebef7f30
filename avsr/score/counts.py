"""The sufficient statistics of WER, CER and BLEU for each utterance.

Every score is a function of the sums of these counts, which makes the bootstrap cheap.
"""

import unicodedata
from collections.abc import Callable, Iterator, Sequence
from functools import cache
from itertools import chain

import numpy as np
from rapidfuzz.distance import Levenshtein

BLEU_ORDER = 4

# Column indices of the array that `count` returns. WORDS, CHARACTERS and TOKENS are lengths of the
# reference. Tokens are BLEU's: words with their punctuation split off, or characters.
WORDS, SUBSTITUTIONS, DELETIONS, INSERTIONS, CHARACTERS, CHARACTER_ERRORS, TOKENS = range(7)
WORD_ERRORS = slice(SUBSTITUTIONS, INSERTIONS + 1)
# For each order n: the hypothesis's n-grams that match the reference, and all of its n-grams.
MATCHED_NGRAMS = slice(TOKENS + 1, TOKENS + 1 + BLEU_ORDER)
HYPOTHESIS_NGRAMS = slice(MATCHED_NGRAMS.stop, MATCHED_NGRAMS.stop + BLEU_ORDER)

_BATCH_CHARACTERS = 200_000  # small enough for a batch's arrays to stay in the cache


def words_of(text: str) -> list[str]:
    """Split text into words at white space, in Unicode NFC. Nothing else is normalised."""
    return unicodedata.normalize("NFC", text).split()


def label_of(text: str) -> str:
    """The text in Unicode NFC, with single spaces between its words."""
    return " ".join(words_of(text))


def count(
    references: Sequence[str], hypotheses: Sequence[str], unspaced: bool = False
) -> np.ndarray:
    """An (utterances, columns) array of counts, with the columns that are named above.

    `unspaced` is for a script without spaces, such as Chinese: BLEU's tokens are then characters.
    """
    counts = np.zeros((len(references), HYPOTHESIS_NGRAMS.stop), np.int64)
    tokens = _TokenIds(list if unspaced else _tokens_13a)
    for batch in _batches(references, hypotheses):
        reference_words = list(map(words_of, references[batch]))
        hypothesis_words = list(map(words_of, hypotheses[batch]))
        counts[batch, :TOKENS] = list(map(_count_edits, reference_words, hypothesis_words))
        counts[batch, TOKENS:] = _count_ngrams(reference_words, hypothesis_words, tokens)
    return counts


def count_word_errors(references: Sequence[str], hypotheses: Sequence[str]) -> np.ndarray:
    """(utterances, 2): word errors and reference words. This is much faster than `count`."""
    pairs = zip(map(words_of, references), map(words_of, hypotheses), strict=True)
    return np.array([(Levenshtein.distance(ref, hyp), len(ref)) for ref, hyp in pairs])


def count_character_errors(references: Sequence[str], hypotheses: Sequence[str]) -> np.ndarray:
    """(utterances, 2): character errors and reference characters."""
    pairs = zip(map(label_of, references), map(label_of, hypotheses), strict=True)
    return np.array([(Levenshtein.distance(ref, hyp), len(ref)) for ref, hyp in pairs])


def _batches(references: Sequence[str], hypotheses: Sequence[str]) -> Iterator[slice]:
    start = size = 0
    for stop, (reference, hypothesis) in enumerate(zip(references, hypotheses, strict=True), 1):
        size += len(reference) + len(hypothesis) + 1
        if size >= _BATCH_CHARACTERS or stop == len(references):
            yield slice(start, stop)
            start, size = stop, 0


def _count_edits(ref: list[str], hyp: list[str]) -> tuple[int, ...]:
    reference = " ".join(ref)
    if ref == hyp:
        return len(ref), 0, 0, 0, len(reference), 0
    edits = [edit[0] for edit in Levenshtein.editops(ref, hyp).as_list()]
    return (
        len(ref),
        edits.count("replace"),
        edits.count("delete"),
        edits.count("insert"),
        len(reference),
        Levenshtein.distance(reference, " ".join(hyp)),
    )


class _TokenIds(dict[str, list[int]]):
    """Caches each word's BLEU token ids. No rule of the tokenizer looks across a space."""

    def __init__(self, split: Callable[[str], list[str]]) -> None:
        self.split, self.ids = split, dict[str, int]()

    def __missing__(self, word: str) -> list[int]:
        self[word] = ids = [self.ids.setdefault(x, len(self.ids)) for x in self.split(word)]
        return ids


def _tokens_13a(word: str) -> list[str]:
    """Tokenize a word as sacrebleu's 13a does. Plain words avoid the slow import of sacrebleu."""
    return [word] if word.replace("'", "").isalnum() else _tokenizer()(word).split()


@cache
def _tokenizer() -> Callable[[str], str]:
    from sacrebleu.metrics import BLEU

    return BLEU(tokenize="13a").tokenizer


def _count_ngrams(ref: list[list[str]], hyp: list[list[str]], tokens: _TokenIds) -> np.ndarray:
    """BLEU's columns, from TOKENS on, computed for all the utterances at once.

    They equal the statistics of sacrebleu's `sentence_score`, with which scoring would take over
    three times as long.
    """
    size, sentences = len(ref), ref + hyp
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
        in_hypothesis = sentence[starts] >= size
        shared = np.minimum(
            np.bincount(grams[in_hypothesis], minlength=len(kinds)),
            np.bincount(grams[~in_hypothesis], minlength=len(kinds)),
        )
        utterance = np.empty(len(kinds), np.int64)
        utterance[grams] = sentence[starts] % size
        matched.append(np.bincount(utterance, shared, minlength=size))
        proposed.append(np.maximum(lengths[size:] - extra, 0))
        # An n-gram that one side lacks cannot start a longer match.
        alive = shared[grams] > 0
        starts, grams = starts[alive], grams[alive]
    return np.column_stack([lengths[:size], *matched, *proposed])
