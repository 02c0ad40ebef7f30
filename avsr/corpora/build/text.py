"""Turning Whisper's output into transcripts: sentences in spoken form, consistently spelt."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cache, lru_cache
from itertools import pairwise

from rapidfuzz.distance import Indel, Levenshtein
from unicode_rbnf import RbnfEngine

from avsr.corpora.lrs.timings import WordTimes, cut_at_pauses
from avsr.search.word_times import Word, between_pauses
from avsr.text.normalise import normalise_words

_FULL_STOP = re.compile(r"[.!?\u061f\u0964\u3002\uff01\uff1f]\W*$")
_ABBREVIATION = re.compile(r"(?:[A-Z][a-z]{1,2}|(?:\w\.)+\w)\.")  # Dr. and U.S.
_MIN_SECONDS = 1.0  # a shorter sentence is joined to the next, unless a pause lies between

# Matches bare integers under 1000. A larger one may be a year, and "3." may be an ordinal.
_NUMBER = re.compile(r"(?<![\w.,:/$£€-])(?:0|[1-9][0-9]{0,2})(?![\w.:/%°$£€-]|,\d)")
_OTHER_USES = "ordinal", "year", "verbose", "financial"  # number spelling rules that are ignored
_MIN_SIMILARITY = 0.55  # the share of their letters that two spellings of one word have in common
_MIN_LETTERS = 3  # shorter words are alike by chance
# A spelling is a variant if the passes swap it with another this often, and in this share of uses.
_SWAPS, _SWAPPED_SHARE = 3, 0.4


def sentences(words: Sequence[Word]) -> Iterator[list[Word]]:
    """Split at pauses and full stops, and then cut any sentence that is over 16 s long."""
    for run in between_pauses(list(words)):
        cuts = [0]
        for at, word in enumerate(run[:-1], 1):
            ends = _FULL_STOP.search(word.word) and not _ABBREVIATION.fullmatch(word.word)
            if ends and min(word.end - run[cuts[-1]].start, run[-1].end - word.end) >= _MIN_SECONDS:
                cuts.append(at)
        for first, last in pairwise([*cuts, len(run)]):
            yield from _short_enough(run[first:last])


def _short_enough(words: list[Word]) -> Iterator[list[Word]]:
    starts = [round(1000 * each.start) for each in words]
    ends = [round(1000 * each.end) for each in words]
    ends[:-1] = map(min, ends, starts[1:])
    for piece in cut_at_pauses(WordTimes([each.word for each in words], starts, ends)):
        yield words[piece.words.start : piece.words.stop]


def spoken(words: Sequence[Word], language: str) -> list[Word]:
    """Normalise the words, so that "F2" becomes "f two".

    A number of uncertain form stays in digits.
    """
    if language != "en":
        words = [
            replace(x, word=_NUMBER.sub(lambda number: _spelt(number[0], language), x.word))
            for x in words
        ]
    return normalise_words(words, language)


@lru_cache(10_000)
def _spelt(digits: str, language: str) -> str:
    """Spell out a number, unless gender or case decides its form, as for 1 in French."""
    if not (engine := _engine(language)):
        return digits
    forms = engine.format_number(int(digits)).text_by_ruleset
    ways = {text for rules, text in forms.items() if not any(x in rules for x in _OTHER_USES)}
    return ways.pop() if len(ways) == 1 else digits


@cache
def _engine(language: str) -> RbnfEngine | None:
    known = language in RbnfEngine.get_supported_languages()
    return RbnfEngine.for_language(language) if known else None


def are_alike(word: str, other: str) -> bool:
    """Whether two words are similar enough to be spellings of the same word."""
    long_enough = min(len(word), len(other)) >= _MIN_LETTERS
    return long_enough and Indel.normalized_similarity(word, other) >= _MIN_SIMILARITY


def variants(passes: Iterable[tuple[Sequence[str], Sequence[str]]]) -> dict[str, str]:
    """Map each rare spelling to the commoner one that the two passes often substitute for it.

    `passes` holds each sentence's words from Whisper's first and second decoding passes.
    Similar spelling alone is not enough, or "bin" would become "been" in a corpus that has both.
    """
    uses: Counter[str] = Counter()
    swaps: Counter[tuple[str, str]] = Counter()
    for first, second in passes:
        uses.update([*first, *second])
        for edit in Levenshtein.editops(first, second):
            if edit.tag == "replace":
                pair = first[edit.src_pos], second[edit.dest_pos]
                swaps.update([pair, pair[::-1]])
    better: dict[str, str] = {}
    for (rare, common), count in swaps.most_common():
        often = count >= max(_SWAPS, _SWAPPED_SHARE * uses[rare])
        if often and uses[common] > uses[rare] and are_alike(rare, common):
            better.setdefault(rare, common)

    def best(word: str) -> str:
        return best(better[word]) if word in better else word

    return {word: best(word) for word in better}
