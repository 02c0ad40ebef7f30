"""The speakers' names, the marks of doubt and the notes that text and subtitles show."""

import re
from collections.abc import Iterable

from avsr.recognizers.base import Segment
from avsr.transcribe.style import Style
from avsr.transcribe.transcript import OFF_SCREEN, OTHER_SPEAKER, UNINTELLIGIBLE, Transcript, Unread

_AUTOMATIC_SPEAKER = re.compile(f"[0-9]+|{OFF_SCREEN}( [0-9]+)?")
_CONTROL_CHARACTERS = re.compile("[\x00-\x1f\x7f-\x9f\u2028\u2029]+")


def shown(speech: Iterable[Segment | Unread]) -> list[Segment | Unread]:
    """The speech that text and subtitles show: all but the speakers whom `--face` left out."""
    return [x for x in speech if isinstance(x, Segment) or x.reason != OTHER_SPEAKER]


def text_of(speech: Segment | Unread) -> str:
    """A segment's words, or a note in brackets for speech that has none."""
    if isinstance(speech, Segment):
        return speech.text
    return "[unintelligible]" if speech.reason == UNINTELLIGIBLE else "[speech not read]"


def on_one_line(text: str) -> str:
    """The text with a space for its line breaks and other control characters."""
    return _CONTROL_CHARACTERS.sub(" ", text).strip()


def is_named(speaker: str) -> bool:
    """Whether this is a name that the user gave, rather than a label such as "2"."""
    return bool(speaker) and not _AUTOMATIC_SPEAKER.fullmatch(speaker)


def speaker_name(speaker: str) -> str:
    """How a speaker is shown: "Speaker 2", "Off-screen", or the name that the user gave."""
    if is_named(speaker):
        return speaker
    return f"Speaker {speaker}" if speaker.isdigit() else speaker.capitalize()


def has_labels(result: Transcript, style: Style) -> bool:
    """Whether speakers are named. By default they are if there are several, or one has a name."""
    if style.labels is not None:
        return style.labels
    speakers = {each.speaker for each in result} - {""}
    return result.has_several_people or len(speakers) > 1 or any(map(is_named, speakers))


def speaker_label(speech: Segment | Unread, style: Style) -> str:
    """The prefix "Speaker 2: ", or "Speaker 2 (?): " if somebody else may have spoken."""
    doubtful = style.marks and isinstance(speech, Segment) and speech.speaker_uncertain
    return f"{speaker_name(speech.speaker)}{' (?)' * doubtful}: " if speech.speaker else ""


def uncertainty_mark(speech: Segment | Unread, style: Style) -> str:
    """The prefix that marks words of low confidence."""
    return "[?] " if style.marks and isinstance(speech, Segment) and speech.uncertain else ""


def text_lines(speech: Iterable[Segment | Unread], labelled: bool, style: Style) -> list[str]:
    """The lines of the text format, which start with the speakers' names if `labelled`."""
    return [
        speaker_label(each, style) * labelled + uncertainty_mark(each, style) + text_of(each)
        for each in shown(speech)
    ]
