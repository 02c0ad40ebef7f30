"""The results of transcription: segments of speech, and the stretches that hold them."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import pairwise

import numpy as np

from avsr.face.scene import Scene
from avsr.search.word_times import Word
from avsr.transcribe.speakers import Turn

OFF_SCREEN = "off-screen"

# The reasons for which speech has no words in a result.
UNINTELLIGIBLE = "unintelligible"  # the model could not read it
OTHER_SPEAKER = "other speaker"  # it was not given to the face that the user chose
NO_STREAM = "stream missing"  # the model reads lips and no face spoke, or the other way round

# Thai, Lao, Burmese, Khmer, and Chinese and Japanese with their punctuation.
_UNSPACED = re.compile(
    "[\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3000-\u30ff\u3400-\u9fff\uf900-\ufaff\uff00-\uff9f"
    "\U00020000-\U0003ffff]+"
)


@dataclass(frozen=True)
class Segment:
    """One speaker's words between two pauses."""

    speaker: str  # the face's number, from "1", or OFF_SCREEN
    start: float  # seconds from the start of playback
    end: float
    text: str
    words: list[Word]
    streams: str  # what it was read from: v, a or av
    uncertain: bool = False  # outside the model's grammar, cut short, or of low confidence


@dataclass(frozen=True)
class Unread:
    """Speech that was heard or seen but has no words in the result. It overlaps no segment."""

    speaker: str  # as a segment's
    start: float  # seconds from the start of playback
    end: float
    reason: str  # UNINTELLIGIBLE, OTHER_SPEAKER or NO_STREAM


@dataclass(frozen=True)
class Stretch:
    """One speaker's turn with a margin of silence, or a pause, with its faces and sound.

    A recording's stretches follow one another without gaps or overlaps.
    """

    start: int  # frames from the start of playback
    scenes: list[Scene]
    sound: np.ndarray  # (T, 640); zeros where there is none, or it was not asked for
    turn: Turn | None = None  # None in a pause
    segments: list[Segment] = field(default_factory=list)
    unread: list[Unread] = field(default_factory=list)
    speech: np.ndarray | None = None  # (T,) as `speech_weights` gives them; a turn may hold pauses

    @property
    def end(self) -> int:
        return self.start + len(self.scenes)


def spaced(words: Sequence[Word]) -> str:
    """Join the words into text, with no spaces in scripts that have none, such as Chinese."""
    texts = [each.word for each in words]
    return "".join(texts[:1]) + "".join(
        after if _UNSPACED.fullmatch(before[-1:] + after[:1]) else f" {after}"
        for before, after in pairwise(texts)
    )
