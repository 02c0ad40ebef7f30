"""Every sentence or word that could become a clip, with what is measured of it."""

from bisect import bisect_right
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from math import ceil, floor, inf
from typing import NamedTuple

import numpy as np
from rapidfuzz.distance import Levenshtein

from avsr.clock import FPS
from avsr.corpora.build.footage import Footage
from avsr.corpora.build.rereading import Readings
from avsr.corpora.build.sentences import sentences
from avsr.corpora.build.spelling import spoken
from avsr.corpora.build.survey import Passage
from avsr.search.word_times import Word
from avsr.transcribe.readers.base import confidence, middle_frame
from avsr.transcribe.segment import spaced
from avsr.transcribe.speakers import Turn

WORD_FRAMES = 30  # 1.2 s

_MARGIN = 15  # the most frames of quiet on either side of a sentence
_EDGE = 2  # frames by which a word's time may reach over a cut
_TURNED = 90  # the percentile of a clip's angles that counts as its pose


class Sentence(NamedTuple):
    turn: Turn
    words: list[Word]  # as spoken, in seconds from the start of playback
    other: list[str] | None  # the first reading, if `words` are a second
    missed: bool = False  # by the second reading, so that `words` are the first
    unread: tuple[tuple[float, float], ...] = ()  # the seconds of its turn that have no words


class Measures(NamedTuple):
    """What the review page shows of a clip, besides its text. The fields are `Candidate`'s."""

    other: str
    confidence: float
    disagreement: float
    agreement: float
    size: int
    yaw: int
    pitch: int


@dataclass(frozen=True, slots=True)
class Candidate:
    frames: range
    person: int | None
    words: list[Word]
    other: str  # their first reading, if that differs
    missed: bool  # by the second reading
    has_unread_speech: bool
    disagreement: float
    agreement: float
    cut: bool
    seen: float  # the share of its frames that show the speaker
    size: float  # pixels
    yaw: float  # degrees
    pitch: float

    @property
    def text(self) -> str:
        return spaced(self.words)

    @property
    def confidence(self) -> float:
        return confidence(self.words)

    @property
    def measures(self) -> Measures:
        return Measures(
            self.other,
            round(self.confidence, 2),
            round(self.disagreement, 2),
            round(self.agreement, 2),
            round(self.size),
            round(self.yaw),
            round(self.pitch),
        )


def said_in(passage: Passage, second: Readings, language: str) -> Iterator[Sentence]:
    """The second reading, unless there is none or it found no words."""
    if not passage.turn:
        return
    again = second.get(passage.start)
    found = [x for each in sentences(again or passage.words) if (x := spoken(each, language))]
    borders = [(before[-1].end + after[0].start) / 2 * FPS for before, after in pairwise(found)]
    first = spoken(passage.words, language) if again else []
    for at, words in enumerate(found):
        other = [x.word for x in first if bisect_right(borders, middle_frame(x)) == at]
        unread = () if again else passage.unread
        yield Sentence(passage.turn, words, other if again else None, again == [], unread)


def respelt(sentence: Sentence, spellings: Mapping[str, str]) -> Sentence:
    words = [replace(x, word=spellings.get(x.word, x.word)) for x in sentence.words]
    other = sentence.other and [spellings.get(word, word) for word in sentence.other]
    return sentence._replace(words=words, other=other)


def sentence_candidates(said: Sequence[Sentence], footage: Footage) -> Iterator[Candidate]:
    """Each has a margin of quiet, as far as its shot and half of each pause allow."""
    for at, sentence in enumerate(said):
        turn, words, other, *_ = sentence
        start, end = floor(words[0].start * FPS), ceil(words[-1].end * FPS)
        before = _speech_end(said[at - 1], turn) if at else -inf
        after = _speech_start(said[at + 1], turn) if at + 1 < len(said) else inf
        room = range(
            min(start, round(max(start - _MARGIN, (before + start) / 2))),
            max(end, round(min(end + _MARGIN, (end + after) / 2))),
        )
        edge = _EDGE if end - start > 2 * _EDGE else 0
        frames = range(start + edge, max(start + 1, end - edge))
        if turn.person is not None:
            frames = footage.widened(frames, room, turn.person)
        text = " ".join(each.word for each in words)
        second = text if other is None else " ".join(other)
        disagreement = Levenshtein.normalized_distance(text, second)
        yield _measured(frames, sentence, second * (second != text), disagreement, footage)


def word_candidates(said: Sequence[Sentence], footage: Footage) -> Iterator[Candidate]:
    """Each has its word in the middle. Its readings either agree on that word or do not."""
    for sentence in said:
        _, words, other, *_ = sentence
        texts = [each.word for each in words]
        edits = Levenshtein.editops(texts, texts if other is None else other)
        disputed = {edit.src_pos for edit in edits if edit.tag != "insert"}
        for at, word in enumerate(words):
            start = round(middle_frame(word) - WORD_FRAMES / 2)
            frames, doubt = range(start, start + WORD_FRAMES), at in disputed
            alone = sentence._replace(words=[word])
            yield _measured(frames, alone, " ".join(other or []) * doubt, doubt, footage)


def overlaps(start: float, end: float, spans: Sequence[tuple[float, float]]) -> bool:
    return any(first < end and start < last for first, last in spans)


def _speech_end(sentence: Sentence, own: Turn) -> float:
    """Another turn's speech may outlast the words that were found in it."""
    return max(sentence.words[-1].end * FPS, -inf if sentence.turn == own else sentence.turn.end)


def _speech_start(sentence: Sentence, own: Turn) -> float:
    return min(sentence.words[0].start * FPS, inf if sentence.turn == own else sentence.turn.start)


def _measured(
    frames: range, sentence: Sentence, other: str, disagreement: float, footage: Footage
) -> Candidate:
    turn = sentence.turn
    heads = footage.heads(frames, turn.person or 0)
    size = yaw = pitch = 0.0
    if len(heads):
        size = float(np.median(heads["size"]))
        yaw, pitch = np.percentile(np.abs([heads["yaw"], heads["pitch"]]), _TURNED, 1).tolist()
    return Candidate(
        frames=frames,
        person=turn.person,
        words=sentence.words,
        other=other,
        missed=sentence.missed,
        has_unread_speech=overlaps(frames.start / FPS, frames.stop / FPS, sentence.unread),
        disagreement=float(disagreement),
        agreement=turn.agreement,
        cut=footage.has_cut(frames),
        seen=len(heads) / len(frames),
        size=size,
        yaw=yaw,
        pitch=pitch,
    )
