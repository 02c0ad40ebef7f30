"""The interface between the transcription pipeline and a model, and functions on timed words."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise
from statistics import fmean
from typing import NamedTuple, Self

from avsr.clock import FPS
from avsr.data.streams import View
from avsr.face.spec import CropSpec
from avsr.search.word_times import Word
from avsr.transcribe.turns import Chunk

_PAUSE_SECONDS = 0.6  # a longer gap between words ends a segment


class Phrase(NamedTuple):
    """Consecutive words without a long pause, which become one segment."""

    words: list[Word]  # at least one, in seconds from the start of playback
    uncertain: bool


class TurnRecognizer:
    """Recognizes speakers' turns with one model. Its attributes say what input it needs.

    Constructing one is quick and does not import torch. The weights are loaded by `prepare`.
    """

    name: str
    views: list[View]  # those that the model supports, from worst to best
    crop: CropSpec | None = None
    landmarks = False  # whether the model takes facial landmarks
    batch_frames = 30 * FPS  # the length of recording whose turns form one batch
    margin = 20  # frames of silence that the model is given on either side of a turn
    whole_clips = False  # whether the model takes a clip whole, without speech detection
    # Whether it tells speech from other sound itself. It is then also given doubtful sound.
    rejects_noise = False
    longest: int | None = None  # the most frames that a recording may have, for a word classifier

    def prepare(self) -> None:
        """Load the weights, if they are not yet loaded."""

    def for_recording(self) -> Self:
        """An instance for one recording, which may keep state such as its language.

        Call `prepare` first.
        """
        return self

    def recognize(self, chunks: Sequence[Chunk], view: View) -> list[list[Phrase]]:
        """The phrases of each chunk, recognized from the streams of `view`."""
        raise NotImplementedError


def shifted(words: Sequence[Word], frames: int) -> list[Word]:
    """The words with their times moved later by this many frames."""
    seconds = frames / FPS
    return [
        replace(x, start=round(x.start + seconds, 3), end=round(x.end + seconds, 3)) for x in words
    ]


def middle_frame(word: Word) -> float:
    return (word.start + word.end) / 2 * FPS


def confidence(words: Sequence[Word]) -> float:
    """The mean confidence of the words, or 0 if there are none."""
    return fmean(each.confidence for each in words) if words else 0.0


def between_pauses(words: list[Word]) -> list[list[Word]]:
    """Split the words into groups at each long pause."""
    gaps = [after.start - before.end for before, after in pairwise(words)]
    cuts = [0, *(at for at, gap in enumerate(gaps, 1) if gap > _PAUSE_SECONDS), len(words)]
    return [words[start:end] for start, end in pairwise(cuts) if end > start]
