"""What transcription asks of a model."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise
from statistics import fmean
from typing import NamedTuple, Self

from avsr.clock import FPS
from avsr.data.streams import View
from avsr.face.spec import CropSpec
from avsr.search.word_times import Word
from avsr.transcribe.turns import Excerpt

_PAUSE_SECONDS = 0.6  # a longer gap between words ends a segment


class Phrase(NamedTuple):
    words: list[Word]  # at least one, in seconds from the start of playback
    uncertain: bool


class Reader:
    """Building one is quick and needs no torch; the weights wait for `prepare`."""

    name: str
    views: list[View]  # that it can read, the best last
    crop: CropSpec | None = None
    landmarks = False  # whether it reads that stream
    batch_frames = 30 * FPS  # of a recording, whose turns are read together
    margin = 20  # frames of a pause that are read with the speech beside it
    whole_clips = False  # a short clip is one utterance, whatever is seen or heard in it
    # Whether it tells speech from other sound itself. It is then also given doubtful sound.
    rejects_noise = False
    longest: int | None = None  # frames of a recording, if it holds only one word

    def prepare(self) -> None:
        """Load the model, unless that is done."""

    def for_recording(self) -> Self:
        """After `prepare`: a reader that may remember what it learns of one recording."""
        return self

    def read(self, excerpts: Sequence[Excerpt], view: View) -> list[list[Phrase]]:
        raise NotImplementedError


def shifted(words: Sequence[Word], frames: int) -> list[Word]:
    seconds = frames / FPS
    return [
        replace(x, start=round(x.start + seconds, 3), end=round(x.end + seconds, 3)) for x in words
    ]


def middle_frame(word: Word) -> float:
    return (word.start + word.end) / 2 * FPS


def confidence(words: Sequence[Word]) -> float:
    return fmean(each.confidence for each in words) if words else 0.0


def between_pauses(words: list[Word]) -> list[list[Word]]:
    gaps = [after.start - before.end for before, after in pairwise(words)]
    cuts = [0, *(at for at, gap in enumerate(gaps, 1) if gap > _PAUSE_SECONDS), len(words)]
    return [words[start:end] for start, end in pairwise(cuts) if end > start]
