"""What a viewer is told of each turn: who speaks, the words, and any doubt about them."""

from collections.abc import Iterable
from typing import NamedTuple

from avsr.transcribe.segment import OFF_SCREEN, OTHER_SPEAKER, UNINTELLIGIBLE, Segment, Unread


class Caption(NamedTuple):
    speech: Segment | Unread
    label: str  # such as "Speaker 2: "; empty in a recording of one person

    @property
    def doubt(self) -> str:
        return "[?] " if isinstance(self.speech, Segment) and self.speech.uncertain else ""

    @property
    def text(self) -> str:
        if isinstance(self.speech, Segment):
            return self.speech.text
        return "[unintelligible]" if self.speech.reason == UNINTELLIGIBLE else "[speech not read]"

    @property
    def line(self) -> str:
        return self.label + self.doubt + self.text


def captions(speech: Iterable[Segment | Unread], named: bool) -> list[Caption]:
    """Speakers whom the user chose to leave out get no caption."""
    return [
        Caption(each, f"{speaker_name(each.speaker)}: " if named else "")
        for each in speech
        if isinstance(each, Segment) or each.reason != OTHER_SPEAKER
    ]


def speaker_name(speaker: str) -> str:
    return "Off-screen" if speaker == OFF_SCREEN else f"Speaker {speaker}"
