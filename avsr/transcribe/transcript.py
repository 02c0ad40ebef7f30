"""The result of transcribing a recording."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from avsr.face.scene import Scene
from avsr.recognizers.base import Segment
from avsr.transcribe.speakers import Turn

OFF_SCREEN = "off-screen"

# The reasons for which speech has no words in a result.
UNINTELLIGIBLE = "unintelligible"  # the model could not read it
OTHER_SPEAKER = "other speaker"  # it was not attributed to the face chosen with `--face`
NO_STREAM = "stream missing"  # the face or the audio that the model needs is missing


@dataclass(frozen=True)
class Unread:
    """Speech that was heard or seen but has no words in the result. It overlaps no segment."""

    speaker: str  # the face's number, from "1", or a label that starts with `OFF_SCREEN`
    start: float  # seconds from the start of playback
    end: float
    reason: str  # UNINTELLIGIBLE, OTHER_SPEAKER or NO_STREAM


@dataclass(frozen=True)
class Stretch:
    """One speaker's turn with a margin of silence, or a pause, with its faces and sound.

    A recording's stretches follow one another without gaps or overlaps.
    """

    start: int  # frames from the start of playback
    scenes: list[Scene]  # the tracked faces in each of its T video frames
    sound: np.ndarray  # (T, 640) samples at 16 kHz; zeros where audio is missing or unused
    turn: Turn | None = None  # None in a pause
    segments: list[Segment] = field(default_factory=list)
    unread: list[Unread] = field(default_factory=list)
    speech: np.ndarray | None = None  # (T,) weights from 0 in pauses to 1 in detected speech
    language: str | None = None  # the commonest so far, if the recognizer detects languages

    @property
    def end(self) -> int:
        return self.start + len(self.scenes)

    @property
    def in_order(self) -> list[Segment | Unread]:
        """The segments and the unread speech together, in order of time."""
        speech: list[Segment | Unread] = [*self.segments, *self.unread]
        return sorted(speech, key=lambda each: each.start)


class Transcript(list[Segment]):
    """The segments in order of time, with all else that the JSON of a result holds."""

    def __init__(
        self,
        speech: Iterable[Segment | Unread] = (),
        seconds: float = 0,
        *,
        name: str = "recording",
        language: str | None = None,
        has_several_people: bool = False,
    ) -> None:
        super().__init__()
        self.unread: list[Unread] = []  # the speech that has no words
        self.speech: list[Segment | Unread] = []  # both kinds, in order of time
        self.warnings: list[str] = []
        self.seconds = seconds  # how much of the recording has been read; 0 if that is unknown
        self.name = name  # of the recording's file, without its extension
        self.language = language  # the code of the spoken language, if the model reports it
        self.has_several_people = has_several_people  # seen or heard, so that speakers need names
        self.add(speech)

    def add(self, speech: Iterable[Segment | Unread]) -> None:
        """Append later speech, which is in order of time."""
        for each in speech:
            self.speech.append(each)
            if isinstance(each, Segment):
                self.append(each)
            else:
                self.unread.append(each)

    def as_dict(self) -> dict[str, Any]:
        """The content of the JSON file, which `avsr.transcribe.edited.parse_result` reads back."""
        return {
            "language": self.language,
            "duration": self.seconds,
            "several_people": self.has_several_people,
            "warnings": list(self.warnings),
            "segments": [vars(x) | {"words": [dict(vars(y)) for y in x.words]} for x in self],
            "unread": [dict(vars(each)) for each in self.unread],
        }


def only_face(speech: Iterable[Segment | Unread], face: int | None) -> list[Segment | Unread]:
    """The speech, with all that is not this face's marked as left out. None keeps everybody's."""
    return [
        x
        if face is None or x.speaker == str(face)
        else Unread(x.speaker, x.start, x.end, OTHER_SPEAKER)
        for x in speech
    ]
