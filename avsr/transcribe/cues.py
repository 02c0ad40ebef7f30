"""Segments as captions that say who speaks, and those as cues that a viewer can read."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from avsr.search.word_times import Word
from avsr.transcribe.segment import OFF_SCREEN, Segment, Stretch, spaced

LINE = 42  # characters; a cue has one line or two
SHORTEST, LONGEST = 1000, 7000  # ms
_READING_SPEED = 17  # characters a second, for which a cue stays if no other is due
_LONGEST_WORD = 40
_SENTENCE_ENDS, _CLAUSE_ENDS = tuple(".?!\u3002\uff01\uff1f\u061f"), tuple(",;:\u3001\uff0c\u060c")


class Caption(NamedTuple):
    segment: Segment
    label: str  # such as "Speaker 2: "; empty while the recording has had only one person

    @property
    def doubt(self) -> str:
        return "[?] " if self.segment.uncertain else ""


class Cue(NamedTuple):
    start: int  # ms
    end: int
    lines: tuple[str, ...]


class Captioner:
    """Gives the captions of each of a recording's stretches in turn."""

    def __init__(self) -> None:
        self._people: set[str] = set()

    def __call__(self, stretch: Stretch) -> list[Caption]:
        self._people.update(str(person) for scene in stretch.scenes for person in scene.faces)
        self._people.update(each.speaker for each in stretch.segments)
        several = len(self._people) > 1
        return [Caption(x, f"{speaker_name(x.speaker)}: " * several) for x in stretch.segments]


def speaker_name(speaker: str) -> str:
    return "Off-screen" if speaker == OFF_SCREEN else f"Speaker {speaker}"


def cues(said: Iterable[Caption]) -> Iterator[Cue]:
    """In order and never overlapping. A label is shown where the speaker changes."""
    held, label = None, ""
    try:
        for caption in said:
            for cue in _split(caption, caption.label if caption.label != label else ""):
                if held and _share_a_cue(held, cue):
                    held = Cue(held.start, max(held.end, cue.end), held.lines + cue.lines)
                    continue
                if held:
                    yield (shown := _shown(held, cue.start))
                    cue = cue._replace(start=max(cue.start, shown.end))
                held = cue
            label = caption.label
    except (Exception, KeyboardInterrupt):  # what was read before still counts
        if held:
            yield _shown(held, math.inf)
        raise
    if held:
        yield _shown(held, math.inf)


def _share_a_cue(first: Cue, second: Cue) -> bool:
    too_soon = second.start - first.start < SHORTEST
    return too_soon and len(first.lines + second.lines) == 2 and second.end - first.start <= LONGEST


def _shown(cue: Cue, until: float) -> Cue:
    read = cue.start + 1000 * sum(map(len, cue.lines)) // _READING_SPEED
    end = min(max(cue.end, read), until, cue.start + LONGEST)
    return cue._replace(end=int(max(end, cue.start + SHORTEST)))


def _split(caption: Caption, label: str) -> list[Cue]:
    """Few cues of like length, which end at punctuation or in a pause where they can."""
    segment = caption.segment
    whole = segment.words or [Word(segment.text, segment.start, segment.end, 1)]
    words = [piece for word in whole for piece in _pieces(word)]
    best: list[tuple[float, list[Cue]]] = [(0, [])]  # for so many words
    for end in range(1, len(words) + 1):
        last, options = words[end - 1], list[tuple[float, list[Cue]]]()
        pause = words[end].start - last.end if end < len(words) else 0
        for start in range(end - 1, -1, -1):
            times = round(1000 * words[start].start), round(1000 * last.end)
            lines = _lines(("" if start else label) + caption.doubt, words[start:end])
            if not lines or (options and times[1] - times[0] > LONGEST):
                break
            cost = (
                1 + (sum(map(len, lines)) / (2 * LINE)) ** 2 / 2 - _fitness(last) - min(pause, 0.4)
            )
            options.append((best[start][0] + cost, [*best[start][1], Cue(*times, lines)]))
        best.append(min(options))
    return best[-1][1]


def _lines(prefix: str, words: Sequence[Word]) -> tuple[str, ...] | None:
    if len(whole := prefix + spaced(words)) <= LINE:
        return (whole,)
    if len(whole) > 2 * LINE + 1:
        return None
    options = []
    for at in range(0 if prefix else 1, len(words)):
        first, second = (prefix + spaced(words[:at])).rstrip(), spaced(words[at:])
        if max(len(first), len(second)) <= LINE:
            fitness = _fitness(words[at - 1]) if at else 0
            options.append((abs(len(first) - len(second)) / (2 * LINE) - fitness, first, second))
    return min(options)[1:] if options else None


def _fitness(word: Word) -> float:
    """How good a place the end of this word is for a break."""
    return 0.55 * word.word.endswith(_SENTENCE_ENDS) + 0.3 * word.word.endswith(_CLAUSE_ENDS)


def _pieces(word: Word) -> list[Word]:
    """A whole phrase or a web address may come as one word."""
    size = _LONGEST_WORD
    texts = [x[at : at + size] for x in word.word.split() for at in range(0, len(x), size)]
    step = (word.end - word.start) / max(1, len(texts))
    return [
        replace(word, word=text, start=word.start + at * step, end=word.start + (at + 1) * step)
        for at, text in enumerate(texts)
    ]
