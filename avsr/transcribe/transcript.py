"""The result of transcribing a recording, and the line of text that shows each part of it."""

from collections.abc import Iterable
from dataclasses import dataclass, field

import numpy as np

from avsr.clock import FPS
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

    speaker: str  # the face's number, from "1", or `OFF_SCREEN`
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


class Transcript(list[Segment]):
    """The segments in order of time, together with the speech that could not be read."""

    def __init__(self, stretches: Iterable[Stretch] = (), stated_seconds: float = 0) -> None:
        """`stated_seconds` is the length in the file's header, if it is known."""
        super().__init__()
        self.unread: list[Unread] = []
        self.speech: list[Segment | Unread] = []  # both kinds, in order of time
        self.seconds = 0.0  # how much of the recording has been read
        self._stated_seconds = stated_seconds
        self._people: set[str] = set()
        for stretch in stretches:
            self.add(stretch)

    def add(self, stretch: Stretch) -> None:
        """Append the next stretch of the recording, without keeping its pictures or sound."""
        self.extend(stretch.segments)
        self.unread.extend(stretch.unread)
        speech: list[Segment | Unread] = [*stretch.segments, *stretch.unread]
        self.speech.extend(sorted(speech, key=lambda each: each.start))
        self._people.update(str(person) for scene in stretch.scenes for person in scene.faces)
        self._people.update(segment.speaker for segment in stretch.segments)
        self.seconds = stretch.end / FPS
        if 0 < self.seconds - self._stated_seconds < 2 / FPS:  # rounded up to whole frames
            self.seconds = self._stated_seconds

    @property
    def has_several_people(self) -> bool:
        """Whether more than one person was seen or heard, so that speakers need names."""
        return len(self._people) > 1


def shown(speech: Iterable[Segment | Unread]) -> list[Segment | Unread]:
    """The speech that text and subtitles show: all but the speakers whom `--face` left out."""
    return [x for x in speech if isinstance(x, Segment) or x.reason != OTHER_SPEAKER]


def text_of(speech: Segment | Unread) -> str:
    """A segment's words, or a note in brackets for unread speech."""
    if isinstance(speech, Segment):
        return speech.text
    return "[unintelligible]" if speech.reason == UNINTELLIGIBLE else "[speech not read]"


def text_lines(speech: Iterable[Segment | Unread], named: bool) -> list[str]:
    """The lines of the text format, which start with the speakers' names if `named`."""
    return [
        f"{speaker_name(each.speaker)}: " * named + uncertainty_mark(each) + text_of(each)
        for each in shown(speech)
    ]


def uncertainty_mark(speech: Segment | Unread) -> str:
    """The prefix that marks a segment of low confidence."""
    return "[?] " if isinstance(speech, Segment) and speech.uncertain else ""


def speaker_name(speaker: str) -> str:
    """The display name of a face's number or of `OFF_SCREEN`."""
    return "Off-screen" if speaker == OFF_SCREEN else f"Speaker {speaker}"
