"""Times the words of a segment whose text, start or end was edited by hand."""

import re
import unicodedata
from collections.abc import Sequence
from dataclasses import replace
from itertools import accumulate, pairwise
from statistics import fmean

from rapidfuzz.distance import Levenshtein

from avsr.search.word_times import UNSPACED, Word

TOLERANCE = 0.005  # seconds; times that differ by less have only been rounded
_FASTEST = 0.025  # seconds a character; new words that would be faster take their neighbours' time
_NOT_LETTERS = re.compile(r"\W+")


def retimed_words(text: str, old: Sequence[Word], start: float, end: float) -> list[Word]:
    """The words of `text`, timed between `start` and `end` with the help of the `old` words.

    A word that is still there keeps its time, a word that replaces others takes theirs, and an
    added word gets the pause that it is in. If the old words lie outside the segment, they are
    moved and scaled to fit it. Words that the user wrote have a confidence of 1.
    """
    texts = _split(text)
    if texts == [each.word for each in old]:
        return _fitted(old, start, end)
    old = [part for each in old for part in _spread(_split(each.word), each)]
    old, kept = _align(texts, old)
    if len(kept) < min(len(texts), len(old)) / 3 or not kept:  # any matches are only by chance
        return _spread(texts, Word(text, start, end, 1))
    old = _fitted(old, start, end)
    # Each step is some consecutive new words, and the span that they share.
    steps: list[tuple[list[str], Word]] = []
    for (done, before), (at, after) in pairwise([(-1, -1), *kept, (len(texts), len(old))]):
        if added := texts[done + 1 : at]:
            first = old[before].end if before >= 0 else start
            last = old[after].start if after < len(old) else end
            if replaced := old[before + 1 : after]:
                first = replaced[0].start if before >= 0 else first
                last = replaced[-1].end if after < len(old) else last
            steps.append((added, Word("", first, max(first, last), 1)))
        if at < len(texts):
            steps.append(([texts[at]], old[after]))
    return [word for step in _unhurried(steps) for word in _spread(*step)]


def _split(text: str) -> list[str]:
    """The words of a text. In a script without spaces, each letter counts as one."""
    words: list[str] = []
    for run in text.split():
        words.append(run[0])
        for before, after in pairwise(run):
            if UNSPACED.fullmatch(before + after) and unicodedata.category(after)[0] == "L":
                words.append(after)
            else:
                words[-1] += after
    return words


def _align(texts: list[str], old: list[Word]) -> tuple[list[Word], list[tuple[int, int]]]:
    """Match new words to old ones, ignoring case and punctuation.

    Returns the old words without those that were cut from either end, as when a segment is split,
    and the new and old index of each word that was kept.
    """
    new_keys, old_keys = (
        [_NOT_LETTERS.sub("", word).casefold() or word for word in words]
        for words in (texts, [each.word for each in old])
    )
    # An unbroken run is looked for first, since the edit distance may scatter repeated words.
    for at in range(len(old) - len(texts) + 1):
        if old_keys[at : at + len(texts)] == new_keys:
            return old[at : at + len(texts)], [(x, x) for x in range(len(texts))]
    kept = [
        (block.a + step, block.b + step)
        for block in Levenshtein.opcodes(new_keys, old_keys).as_matching_blocks()
        for step in range(block.size)
    ]
    if not kept:
        return old, []
    first = kept[0][1] if kept[0][0] == 0 else 0
    last = kept[-1][1] + 1 if kept[-1][0] == len(texts) - 1 else len(old)
    return old[first:last], [(new, at - first) for new, at in kept]


def _fitted(words: Sequence[Word], start: float, end: float) -> list[Word]:
    """The words, moved and scaled to last from `start` to `end` unless they lie within that."""
    first, last = min(each.start for each in words), max(each.end for each in words)
    if start - TOLERANCE <= first and last <= end + TOLERANCE:
        return list(words)
    scale = (end - start) / max(last - first, TOLERANCE)

    def moved(time: float) -> float:
        return round(start + (time - first) * scale, 3)

    return [replace(each, start=moved(each.start), end=moved(each.end)) for each in words]


def _unhurried(steps: list[tuple[list[str], Word]]) -> list[tuple[list[str], Word]]:
    """Join added words that have too little time with their neighbours, until they have enough."""

    def is_hurried(texts: list[str], span: Word) -> bool:
        return not span.word and span.end - span.start < _FASTEST * sum(map(len, texts))

    done: list[tuple[list[str], Word]] = []
    for step in steps:
        while done and (is_hurried(*step) or is_hurried(*done[-1])):
            (texts, span), (later_texts, later) = done.pop(), step
            confidence = fmean([span.confidence, later.confidence])
            step = texts + later_texts, Word("", span.start, max(span.end, later.end), confidence)
        done.append(step)
    return done


def _spread(texts: Sequence[str], span: Word) -> list[Word]:
    """Words that share the time of `span` in proportion to their lengths."""
    edges = [0, *accumulate(len(each) + 1 for each in texts)]
    times = [round(span.start + (span.end - span.start) * x / max(edges[-1], 1), 3) for x in edges]
    return [
        Word(text, first, last, span.confidence)
        for text, (first, last) in zip(texts, pairwise(times), strict=True)
    ]
