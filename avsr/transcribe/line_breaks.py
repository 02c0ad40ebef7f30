"""Breaking timed words into subtitles of one or two lines, by display width."""

import re
import unicodedata
from collections.abc import Sequence
from itertools import accumulate, pairwise
from typing import NamedTuple

from rich.cells import cell_len, chop_cells

from avsr.search.word_times import Word, spaced

LINE_WIDTH = 42  # display columns; a Chinese, Japanese or Korean character takes two
MAX_CUE_MS = 7000

_WIDEST_WORD = 40  # columns; a wider word may be broken between any two characters
_SENTENCE_ENDS = tuple(".?!\u3002\uff01\uff1f\u061f")
_CLAUSE_ENDS = tuple(",;:\u3001\uff0c\uff1b\uff1a\u060c")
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


def split_words(words: Sequence[Word], label: str, uncertainty_mark: str) -> list[Cue]:
    """Divide words into cues, each timed by its first and last word.

    Dynamic programming finds few cues of similar length, which end at punctuation or in a pause
    where they can. `label`, a speaker's name, starts the first cue; `uncertainty_mark` starts each.
    """
    pieces = _pieces(words)
    fitter = _LineFitter(pieces)
    # For each number of pieces: the least cost, and the start and line break of the last cue.
    best = [(0.0, 0, 0)]
    for end, last in enumerate(pieces, 1):
        pause = (pieces[end].start - last.end) / 1000 if end < len(pieces) else 0
        reward = fitter.rewards[end] + min(pause, 0.4)
        options: list[tuple[float, int, int]] = []
        for start in range(end - 1, -1, -1):
            indent = cell_len(uncertainty_mark if start else label + uncertainty_mark)
            at = fitter.line_break(indent, start, end)
            if at is None or (options and last.end - pieces[start].start > MAX_CUE_MS):
                break
            fullness = (indent + fitter.width(start, end)) / (2 * LINE_WIDTH)
            bad_break = max(-fitter.rewards[at], 0) if start < at < end else 0
            options.append((best[start][0] + 1 + fullness**2 / 2 + bad_break - reward, start, at))
        best.append(min(options))

    cues, end = [], len(pieces)
    while end:
        _, start, at = best[end]
        prefix = uncertainty_mark if start else label + uncertainty_mark
        lines = (prefix + _text(pieces[start:at])).rstrip(), _text(pieces[at:end])
        cues.append(Cue(pieces[start].start, pieces[end - 1].end, tuple(filter(None, lines))))
        end = start
    return cues[::-1]


class _LineFitter:
    """The widths of runs of pieces, and how good a place each boundary is for a break."""

    def __init__(self, pieces: list[_Piece]) -> None:
        self._pieces = pieces
        self._columns = [0, *accumulate(cell_len(each.space + each.text) for each in pieces)]
        self.rewards = [0.0, *(_break_reward(*pair) for pair in pairwise(pieces)), 0.0]

    def width(self, start: int, end: int) -> int:
        if start == end:
            return 0
        return self._columns[end] - self._columns[start] - len(self._pieces[start].space)

    def line_break(self, indent: int, start: int, end: int) -> int | None:
        """The piece that starts the second line: `end` if one line fits, None if two do not.

        The first line starts with `indent` columns of other text.
        """
        if indent + self.width(start, end) <= LINE_WIDTH:
            return end
        options = []
        for at in range(start if indent else start + 1, end):
            first, second = indent + self.width(start, at), self.width(at, end)
            if first > LINE_WIDTH:
                break
            if second <= LINE_WIDTH:
                reward = self.rewards[at] if at > start else 0
                options.append((abs(first - second) / (2 * LINE_WIDTH) - reward, at))
        return min(options)[1] if options else None


def _break_reward(before: _Piece, after: _Piece) -> float:
    last, first = before.text[-1], after.text[0]
    if not after.space:
        closes = unicodedata.category(first) in ("Pe", "Pf", "Po") or first in _NEVER_FIRST
        if closes or unicodedata.category(last) in ("Ps", "Pi"):
            return -2
        if _WITHIN_JAPANESE_WORD.fullmatch(last + first) or (last + first).isascii():
            return -0.6
        if _HIRAGANA.match(last):  # the end of a particle or of an inflected word
            return 0.15
    text = before.text.rstrip("\"')\u201d\u2019\u300d\u300f\uff09")
    return 0.55 * text.endswith(_SENTENCE_ENDS) + 0.3 * text.endswith(_CLAUSE_ENDS)


def _pieces(words: Sequence[Word]) -> list[_Piece]:
    """Split words into unbreakable pieces.

    A whole phrase or a web address may come as one word. Its pieces share its time evenly.
    """
    pieces = []
    for number, word in enumerate(words):
        parts = [
            ("" if at else " ", text)
            for run in word.word.split()
            for at, text in enumerate(chop_cells(run, 2) if cell_len(run) > _WIDEST_WORD else [run])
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
