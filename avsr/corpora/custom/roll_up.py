"""Removing repeated text from subtitles, so that each spoken word appears in only one caption.

Roll-up (scrolling) captions repeat earlier lines above each new one. Word-highlighted captions
repeat a line once per word. A "flash" is a very short caption that only repeats earlier words.
"""

import re
from dataclasses import dataclass, replace
from itertools import accumulate, pairwise

from avsr.corpora.custom.text_formats import without_markup

_FLASH = 0.05  # seconds; YouTube shows each finished line again for 10 ms
_ADJACENT = 0.1  # seconds between two captions that follow each other without a pause
_HIGHLIGHT = re.compile(r"<(?:u|b|font)\b")


@dataclass(frozen=True)
class Caption:
    """One cue of a subtitle file."""

    start: float  # seconds
    end: float
    lines: list[str]  # with their markup; none is blank
    line_number: int
    speaker: str = ""
    top_row_blank: bool = False  # in roll-up captions, this means that no old line is shown
    doubt: str = ""  # why the text may not be what was said; empty if it is trusted

    @property
    def words(self) -> list[str]:
        return without_markup(" ".join(self.lines)).split()


def without_repeats(captions: list[Caption]) -> list[Caption]:
    """Return the time-ordered `captions`, each reduced to the words spoken during it."""
    captions = _join_highlights([each for each in captions if each.lines])
    kept, flashes = captions[:1], 0
    for before, caption in pairwise(captions):
        if caption.end - caption.start < _FLASH and _ends_with(before.words, caption.words):
            flashes += 1
        else:
            kept.append(caption)
    return _end_at_next(_unroll_lines(kept, flashes > 0) or _unroll_words(kept) or kept)


def _ends_with(words: list[str], ending: list[str]) -> bool:
    return words[len(words) - len(ending) :] == ending


def _join_highlights(captions: list[Caption]) -> list[Caption]:
    """Merge the copies of a line that Whisper's `--highlight_words` writes, one for each word."""
    joined: list[Caption] = []
    reached = -1  # the position of the latest highlight in the latest line
    for caption in captions:
        highlight = _HIGHLIGHT.search(" ".join(caption.lines))
        position = highlight.start() if highlight else -1
        moves_on = position > reached if highlight else reached >= 0
        if (
            joined
            and moves_on
            and caption.start - joined[-1].end < _ADJACENT
            and caption.words == joined[-1].words
        ):
            joined[-1] = replace(joined[-1], end=max(caption.end, joined[-1].end))
            reached = max(reached, position)
        else:
            joined.append(caption)
            reached = position
    return joined


def _unroll_lines(captions: list[Caption], has_flashes: bool) -> list[Caption] | None:
    """Remove the old lines that roll-up captions show above each new one. None if not roll-up."""
    unrolled, rolled = captions[:1], 0
    for before, caption in pairwise(captions):
        words, shown = caption.words, before.words
        # The last line is always new, so that a sentence that is said twice stays.
        sizes = accumulate(len(without_markup(line).split()) for line in caption.lines[:-1][:4])
        old = max((n for n, x in enumerate(sizes, 1) if _ends_with(shown, words[:x])), default=0)
        if old and not caption.top_row_blank:
            rolled += 1
            caption = replace(caption, lines=caption.lines[old:])
        elif (
            not caption.top_row_blank
            and caption.start - before.end < _ADJACENT
            and words == unrolled[-1].words
        ):
            caption = replace(caption, doubt="its line may have been shown again, not said again")
        unrolled.append(caption)
    with_several_lines = sum(len(each.lines) > 1 for each in captions[1:])
    is_roll_up = rolled > 0 if has_flashes else rolled > max(1, with_several_lines / 2)
    return unrolled if is_roll_up else None


def _unroll_words(captions: list[Caption]) -> list[Caption] | None:
    """Like `_unroll_lines`, for captions that are joined into one line or grow word by word."""
    unrolled, rolled = captions[:1], 0
    for before, caption in pairwise(captions):
        words = caption.words
        starts = (x for x in (before.words, unrolled[-1].words) if words[: len(x)] == x)
        old = max((len(x) for x in starts if len(x) < len(words)), default=0)
        if old and caption.start - before.end < _ADJACENT:
            rolled += 1
            caption = replace(caption, lines=[" ".join(words[old:])])
        unrolled.append(caption)
    return unrolled if rolled > max(2, len(captions) / 2) else None


def _end_at_next(captions: list[Caption]) -> list[Caption]:
    """If most captions overlap the next one in time, end each of those when the next starts."""
    pairs = list(pairwise(captions))
    overlapping = [x.start < following.start < x.end - _ADJACENT for x, following in pairs]
    are_named = any(each.speaker for each in captions)  # then overlaps are simultaneous speech
    if are_named or sum(overlapping) <= max(1, len(pairs) / 2):
        return captions
    ended = [
        replace(caption, end=following.start) if overlaps else caption
        for (caption, following), overlaps in zip(pairs, overlapping, strict=True)
    ]
    return [*ended, captions[-1]]
