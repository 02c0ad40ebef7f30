"""The spoken words of a subtitle file, cue by cue, and who speaks them."""

import re
from collections import Counter
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from avsr.corpora.custom.annotations import spoken_text
from avsr.corpora.custom.roll_up import Caption, without_repeats
from avsr.corpora.custom.speaker_labels import looks_like_name, remove_labels
from avsr.corpora.custom.subtitle_file import read_captions, voices
from avsr.corpora.custom.text_formats import without_markup

# A dialogue dash at the start of a later line, or television's ">>" after some words.
_CHANGE_OF_SPEAKER = re.compile(r"\w[^\w\n]{0,9}(?:>>|\n[-\u2013](?![-\d]))[^\w\n]{0,9}\w")


class SubtitleCue(NamedTuple):
    """One subtitle, with only its spoken words."""

    start: float  # seconds
    end: float
    text: str
    speaker: str  # empty unless the cue names one speaker
    line: int
    doubt: str = ""  # why `text` may not be what was said
    several_speakers: bool = False


def read_cues(path: Path) -> list[SubtitleCue]:
    """Return the cues of a subtitle file that hold speech, in order of time."""
    captions = without_repeats(read_captions(path))
    if path.suffix.lower() == ".txt":
        captions = _take_names_from_first_lines(captions)
    # A styled line may be drawn in several layers, one event each.
    captions = list({(x.start, x.end, x.speaker, *x.words): x for x in captions}.values())
    captions = [each for each in captions if any(spoken_text("\n".join(each.lines)))]
    plain = [[without_markup(line).strip() for line in each.lines] for each in captions]
    unnamed = [lines for lines, each in zip(plain, captions, strict=True) if not each.speaker]
    passages = remove_labels(unnamed)
    # Where only some cues are labelled, nothing tells who speaks in the others.
    all_named = all(each.speakers for each in passages)
    remaining, cues = iter(passages), []
    for caption, lines in zip(captions, plain, strict=True):
        names, doubt = voices(" ".join(caption.lines)) or [caption.speaker], ""
        if not caption.speaker:
            lines, names, doubt = next(remaining)
        text, unclear = spoken_text("\n".join(lines))
        speaker = names[0] if len(names) == 1 and (caption.speaker or all_named) else ""
        several = len(names) > 1 or _changes_speaker(lines)
        doubt = unclear or doubt or caption.doubt
        if text or doubt:
            start, end, line = caption.start, caption.end, caption.line_number
            cues.append(SubtitleCue(start, end, text, speaker, line, doubt, several))
    return _doubt_simultaneous(cues)


def _changes_speaker(lines: list[str]) -> bool:
    return bool(_CHANGE_OF_SPEAKER.search("\n".join(spoken_text(line).text for line in lines)))


def _take_names_from_first_lines(captions: list[Caption]) -> list[Caption]:
    """A Teams transcript that was saved as text has the speaker's name below each cue's times."""
    if all(len(each.lines) > 1 and looks_like_name(each.lines[0]) for each in captions):
        return [replace(each, speaker=each.lines[0], lines=each.lines[1:]) for each in captions]
    return captions


def _doubt_simultaneous(cues: list[SubtitleCue]) -> list[SubtitleCue]:
    """Mark cues that start together, since one may be a translation, a sign or a second speaker."""
    counts = Counter((each.start, each.speaker) for each in cues)
    reason = "another cue starts at the same time"
    return [x._replace(doubt=reason) if counts[x.start, x.speaker] > 1 else x for x in cues]
