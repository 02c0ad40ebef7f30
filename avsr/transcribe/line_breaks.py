"""Breaking timed words into subtitles of one or two lines, by display width."""

import re
import unicodedata
from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from itertools import accumulate, pairwise
from typing import NamedTuple

from rich.cells import cell_len, chop_cells

from avsr.search.word_times import Word, ends_clause, ends_sentence, spaced
from avsr.transcribe.style import Style

_NEVER = -2.0  # the reward for a break that is made only if nothing else fits
# Small kana, the long-vowel mark and iteration marks, with which no Japanese line may start.
_NEVER_FIRST = (
    "\u3041\u3043\u3045\u3047\u3049\u3063\u3083\u3085\u3087\u308e\u309d\u309e\u3005"
    "\u30a1\u30a3\u30a5\u30a7\u30a9\u30c3\u30e3\u30e5\u30e7\u30ee\u30fc\u30fd\u30fe"
)
# Hiragana after other letters is an ending or a particle, and a run of katakana is one word.
_HIRAGANA = re.compile("[\u3041-\u3096]")
_WITHIN_JAPANESE_WORD = re.compile(f"\\w{_HIRAGANA.pattern}|[\u30a1-\u30fc]{{2}}")


class Cue(NamedTuple):
    """One subtitle: when it is shown, and its one or two lines."""

    start: int  # ms
    end: int
    lines: tuple[str, ...]


class _Piece(NamedTuple):
    """A word, or a part of a very long one, that is never broken across lines."""

    space: str  # what separates it from the piece before: a space or nothing
    text: str
    start: int  # ms
    end: int


def split_words(
    words: Sequence[Word], label: str, mark: str, style: Style, whole: bool = False
) -> list[Cue]:
    """Divide words into cues, each timed by its first and last word.

    `label`, a speaker's name, starts the first cue, and `mark`, a mark of doubt, starts the words
    of each. With `whole`, words that fit in one cue are not divided.
    """
    widest = style.line_length - cell_len(mark)
    spoken = _pieces(words, widest)
    if not spoken:
        return []
    start = spoken[0].start / 1000
    prefix = _pieces([Word(label + mark, start, start, 1)], widest)
    layout = _Layout(prefix, spoken, mark, style)
    count = len(layout.pieces)
    ends = [count] if whole and layout.line_breaks(0, count) else _cue_ends(layout, style)
    return [layout.cue(*span) for span in pairwise([0, *ends])]


class _Layout:
    """Which runs of pieces fit in a cue, and how good a place each boundary is for a break."""

    def __init__(self, prefix: list[_Piece], spoken: list[_Piece], mark: str, style: Style) -> None:
        self.pieces = pieces = prefix + spoken
        self.rewards = [_NEVER] * (len(prefix) + 1)
        self.rewards += [*(_break_reward(*pair) for pair in pairwise(spoken)), 0.0]
        self._mark, self._prefix, self._style = mark, len(prefix), style
        # The column at which each piece would start, and the one before it end, on one long line.
        self._right = [0, *accumulate(cell_len(each.space + each.text) for each in pieces)]
        self._left = [x + len(each.space) for x, each in zip(self._right, pieces, strict=False)]
        # The furthest end of a first line from each start, and the earliest start of a second line.
        self._reach = [
            bisect_right(self._right, left + style.line_length - cell_len(self._mark_at(start))) - 1
            for start, left in enumerate(self._left)
        ]
        self._earliest = [bisect_left(self._left, x - style.line_length) for x in self._right]

    def width(self, start: int, end: int) -> int:
        return self._right[end] - self._left[start]

    def line_breaks(self, start: int, end: int) -> range:
        """The places at which a cue's first line can end. It is empty if the pieces do not fit."""
        if end <= max(self._reach[start], start + 1):
            return range(end, end + 1)
        if self._style.max_lines == 1:
            return range(0)
        return range(max(self._earliest[end], start + 1), self._reach[start] + 1)

    def cue(self, start: int, end: int) -> Cue:
        """The cue of these pieces, in lines of similar length that break at punctuation."""
        mark = self._mark_at(start)

        def cost(at: int) -> float:
            first, second = cell_len(mark) + self.width(start, at), self.width(at, end)
            return abs(first - second) / (2 * self._style.line_length) - self.rewards[at]

        options = self.line_breaks(start, end)
        at = end if end in options else min(options, key=cost)
        lines = mark + _text(self.pieces[start:at]), _text(self.pieces[at:end])
        return Cue(self.pieces[start].start, self.pieces[end - 1].end, tuple(filter(None, lines)))

    def _mark_at(self, start: int) -> str:
        """The mark before a cue. That of the first cue is among the pieces, after the label."""
        return self._mark if start >= self._prefix else ""


def _cue_ends(layout: _Layout, style: Style) -> list[int]:
    """The number of pieces up to the end of each cue.

    Dynamic programming finds few cues of similar length, which end at punctuation or in a pause
    where they can.
    """
    pieces, rewards = layout.pieces, layout.rewards
    capacity, longest = style.max_lines * style.line_length, 1000 * style.max_duration
    best = [(0.0, 0)]  # for each number of pieces: the least cost, and the start of the last cue
    for end, last in enumerate(pieces, 1):
        options: list[tuple[float, int]] = []
        for start in range(end - 1, -1, -1):
            breaks = layout.line_breaks(start, end)
            if not breaks or (options and last.end - pieces[start].start > longest):
                break
            cost = best[start][0] + 1 + (layout.width(start, end) / capacity) ** 2 / 2
            if end not in breaks:
                cost -= min(max(rewards[breaks.start : breaks.stop]), 0)
            options.append((cost, start))
        cost, start = min(options)
        pause = (pieces[end].start - last.end) / 1000 if end < len(pieces) else 0
        best.append((cost - rewards[end] - min(pause, 0.4), start))
    ends = [len(pieces)]
    while start := best[ends[-1]][1]:
        ends.append(start)
    return ends[::-1]


def _break_reward(before: _Piece, after: _Piece) -> float:
    last, first = before.text[-1], after.text[0]
    if not after.space:
        closes = unicodedata.category(first) in ("Pe", "Pf", "Po") or first in _NEVER_FIRST
        if closes or unicodedata.category(last) in ("Ps", "Pi"):
            return _NEVER
        if _WITHIN_JAPANESE_WORD.fullmatch(last + first) or (last + first).isascii():
            return -0.6
        if _HIRAGANA.match(last):  # the end of a particle or of an inflected word
            return 0.15
    return 0.55 * ends_sentence(before.text) + 0.3 * ends_clause(before.text)


def _pieces(words: Sequence[Word], widest: int) -> list[_Piece]:
    """Split words into unbreakable pieces.

    A whole phrase or a web address may come as one word. Its pieces share its time evenly. A word
    of over `widest` columns may be broken between any two characters.
    """
    pieces = []
    for number, word in enumerate(words):
        parts = [
            ("" if at else " ", text)
            for run in word.word.split()
            for at, text in enumerate(chop_cells(run, 2) if cell_len(run) > widest else [run])
            if text
        ]
        if (
            parts
            and number
            and spaced([before := words[number - 1], word]) == before.word + word.word
        ):
            parts[0] = "", parts[0][1]
        step = (word.end - word.start) / max(len(parts), 1)
        for at, part in enumerate(parts):
            start = word.start + at * step
            pieces.append(_Piece(*part, round(1000 * start), round(1000 * (start + step))))
    return pieces


def _text(pieces: Sequence[_Piece]) -> str:
    return "".join(each.space + each.text for each in pieces).lstrip()
