"""Candidate clips: each sentence or word of a video, with the measurements that filters use.

Every video is transcribed in two passes (see `labeller`). The second pass gives the text, and its
distance from the first is a measure of label quality.
"""

from bisect import bisect_right
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import pairwise
from math import ceil, floor, inf
from pathlib import Path
from typing import NamedTuple

import numpy as np
from rapidfuzz.distance import Levenshtein

from avsr.clock import FPS
from avsr.corpora.build.first_pass import FaceTracks, read_chunks
from avsr.corpora.build.labeller import LabelledVideo
from avsr.corpora.build.second_pass import read_second_pass
from avsr.corpora.build.settings import CLIPS
from avsr.corpora.build.text import sentences, spoken
from avsr.search.word_times import Word, confidence, middle_frame, spaced
from avsr.transcribe.speakers import Turn

WORD_FRAMES = 30  # 1.2 s

_MAX_SILENCE_FRAMES = 15  # the most frames of quiet on either side of a sentence
_EDGE = 2  # frames by which a word's estimated time may cross a shot change
_POSE_PERCENTILE = 90  # the percentile of a clip's angles that counts as its pose


class Sentence(NamedTuple):
    """The words of one sentence, and the video and speaker turn that it is in."""

    labelled: LabelledVideo
    turn: Turn  # the span of speech by one person that holds the sentence
    words: list[Word]  # normalised to spoken form, with times in seconds of the video
    other: list[str] | None  # the first pass's words, if `words` are from the second pass
    missed: bool = False  # the second pass found no words, so `words` are from the first
    unread: tuple[tuple[float, float], ...] = ()  # (start, end) seconds of untranscribed speech


class ClipMeasures(NamedTuple):
    """The rounded measurements of a `Candidate`, which are saved and shown in `review.html`."""

    other: str
    confidence: float
    disagreement: float
    agreement: float
    size: int
    yaw: int
    pitch: int


@dataclass(frozen=True, slots=True)
class Candidate:
    """A range of frames that could become a clip, with its words and measurements."""

    labelled: LabelledVideo
    frames: range
    person: int | None  # the speaker's face track; None if no visible face speaks
    words: list[Word]
    other: str  # the first pass's text, if it differs
    missed: bool  # the second pass found no words here
    has_unread_speech: bool  # whether it holds speech for which no words were recognised
    disagreement: float  # the normalised edit distance between the two passes
    agreement: float  # the correlation of the mouth opening with the audio envelope
    cut: bool  # whether a shot change lies inside the clip
    seen: float  # the share of its frames that show the speaker
    size: float  # the face's median height in pixels, from forehead to chin
    yaw: float  # degrees
    pitch: float
    faults: list[str] = field(default_factory=list)  # reasons to drop it, the worst first

    @property
    def path(self) -> Path:
        """The clip's path in the corpus. It depends on the frames and face, and not on the text."""
        name = f"{self.frames.start:07}-{self.frames.stop:07}_{self.person}.mp4"
        return Path(CLIPS, self.labelled.folder.name, name)

    @property
    def text(self) -> str:
        return spaced(self.words)

    @property
    def confidence(self) -> float:
        return confidence(self.words)

    @property
    def measures(self) -> ClipMeasures:
        return ClipMeasures(
            self.other,
            round(self.confidence, 2),
            round(self.disagreement, 2),
            round(self.agreement, 2),
            round(self.size),
            round(self.yaw),
            round(self.pitch),
        )


def read_sentences(labelled: LabelledVideo) -> Iterator[Sentence]:
    """Yield a video's sentences, from the second pass where it found words and else the first."""
    second_pass = read_second_pass(labelled.second_pass)
    for chunk in read_chunks(labelled.first_pass):
        if not chunk.turn:
            continue
        second, language = second_pass.get(chunk.start), chunk.language
        found = [x for each in sentences(second or chunk.words) if (x := spoken(each, language))]
        borders = [(before[-1].end + after[0].start) / 2 * FPS for before, after in pairwise(found)]
        first = spoken(chunk.words, language) if second else []
        for at, words in enumerate(found):
            if second:
                other = [x.word for x in first if bisect_right(borders, middle_frame(x)) == at]
                yield Sentence(labelled, chunk.turn, words, other)
            else:
                yield Sentence(labelled, chunk.turn, words, None, second == [], chunk.unread)


def respelt(sentence: Sentence, spellings: Mapping[str, str]) -> Sentence:
    """Return the sentence with its words replaced as `spellings` maps them."""
    words = [replace(x, word=spellings.get(x.word, x.word)) for x in sentence.words]
    other = sentence.other and [spellings.get(word, word) for word in sentence.other]
    return sentence._replace(words=words, other=other)


def sentence_candidates(said: Sequence[Sentence], tracks: FaceTracks) -> Iterator[Candidate]:
    """Yield a clip for each sentence, padded with silence but not across a shot change."""
    for at, sentence in enumerate(said):
        _, turn, words, other, *_ = sentence
        start, end = floor(words[0].start * FPS), ceil(words[-1].end * FPS)
        before = _speech_end(said[at - 1], turn) if at else -inf
        after = _speech_start(said[at + 1], turn) if at + 1 < len(said) else inf
        room = range(
            min(start, round(max(start - _MAX_SILENCE_FRAMES, (before + start) / 2))),
            max(end, round(min(end + _MAX_SILENCE_FRAMES, (end + after) / 2))),
        )
        edge = _EDGE if end - start > 2 * _EDGE else 0
        frames = range(start + edge, max(start + 1, end - edge))
        if turn.person is not None:
            frames = tracks.widened(frames, room, turn.person)
        text = " ".join(each.word for each in words)
        second = text if other is None else " ".join(other)
        disagreement = Levenshtein.normalized_distance(text, second)
        yield _candidate(frames, sentence, second * (second != text), disagreement, tracks)


def word_candidates(said: Sequence[Sentence], tracks: FaceTracks) -> Iterator[Candidate]:
    """Yield a 1.2 s clip centred on each word. Its disagreement is 1 if the passes differ on it."""
    for sentence in said:
        words, other = sentence.words, sentence.other
        texts = [each.word for each in words]
        edits = Levenshtein.editops(texts, texts if other is None else other)
        disputed = {edit.src_pos for edit in edits if edit.tag != "insert"}
        for at, word in enumerate(words):
            start = round(middle_frame(word) - WORD_FRAMES / 2)
            frames, differs = range(start, start + WORD_FRAMES), at in disputed
            alone = sentence._replace(words=[word])
            yield _candidate(frames, alone, " ".join(other or []) * differs, differs, tracks)


def overlaps(start: float, end: float, spans: Sequence[tuple[float, float]]) -> bool:
    """Whether the time from `start` to `end` overlaps any of `spans`."""
    return any(first < end and start < last for first, last in spans)


def _speech_end(sentence: Sentence, own: Turn) -> float:
    """Return the frame where `sentence` ends, or where its turn ends if that is not `own`."""
    return max(sentence.words[-1].end * FPS, -inf if sentence.turn == own else sentence.turn.end)


def _speech_start(sentence: Sentence, own: Turn) -> float:
    return min(sentence.words[0].start * FPS, inf if sentence.turn == own else sentence.turn.start)


def _candidate(
    frames: range, sentence: Sentence, other: str, disagreement: float, tracks: FaceTracks
) -> Candidate:
    turn = sentence.turn
    faces = tracks.faces(frames, turn.person or 0)
    size = yaw = pitch = 0.0
    if len(faces):
        size = float(np.median(faces["size"]))
        yaw, pitch = np.percentile(
            np.abs([faces["yaw"], faces["pitch"]]), _POSE_PERCENTILE, 1
        ).tolist()
    return Candidate(
        labelled=sentence.labelled,
        frames=frames,
        person=turn.person,
        words=sentence.words,
        other=other,
        missed=sentence.missed,
        has_unread_speech=overlaps(frames.start / FPS, frames.stop / FPS, sentence.unread),
        disagreement=float(disagreement),
        agreement=turn.agreement,
        cut=tracks.has_cut(frames),
        seen=len(faces) / len(frames),
        size=size,
        yaw=yaw,
        pitch=pitch,
    )
