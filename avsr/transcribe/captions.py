"""The text shown for each segment: the speaker's name, any mark of uncertainty, and the words."""

from collections.abc import Iterable
from typing import NamedTuple

from avsr.transcribe.segment import OFF_SCREEN, OTHER_SPEAKER, UNINTELLIGIBLE, Segment, Unread


class Caption(NamedTuple):
    """A segment, or a span of unread speech, with its speaker's label."""

    speech: Segment | Unread
    label: str  # such as "Speaker 2: "; empty in a recording of one person

    @property
    def uncertainty_mark(self) -> str:
        """The prefix that marks a segment of low confidence."""
        return "[?] " if isinstance(self.speech, Segment) and self.speech.uncertain else ""

    @property
    def text(self) -> str:
        """The words, or a note in brackets for unread speech."""
        if isinstance(self.speech, Segment):
            return self.speech.text
        return "[unintelligible]" if self.speech.reason == UNINTELLIGIBLE else "[speech not read]"

    @property
    def line(self) -> str:
        """The caption as one line of the text format."""
        return self.label + self.uncertainty_mark + self.text


def captions(speech: Iterable[Segment | Unread], named: bool) -> list[Caption]:
    """A caption for each item of `speech`, with speakers' names if `named`.

    Speakers whom the user left out with `--face` get none.
    """
    return [
        Caption(each, f"{speaker_name(each.speaker)}: " if named else "")
        for each in speech
        if isinstance(each, Segment) or each.reason != OTHER_SPEAKER
    ]


def speaker_name(speaker: str) -> str:
    """The display name of a face's number or of `OFF_SCREEN`."""
    return "Off-screen" if speaker == OFF_SCREEN else f"Speaker {speaker}"
