"""The spoken words and the speaker of each cue (one timed subtitle) in a subtitle file.

pysubs2 parses the files. In SubRip and WebVTT, it would append identifiers, comments and cues with
malformed times to the previous cue's text, and it misses times that lack leading zeros. These
formats are therefore checked and rewritten as strict SubRip first. A `Caption` is a cue as it is
displayed, before markup, speaker labels and lines repeated by scrolling are removed.
"""

import html
import re
from bisect import bisect
from collections import Counter
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from avsr.corpora.custom.annotations import looks_like_name, remove_labels, spoken_text
from avsr.corpora.custom.roll_up import Caption, without_repeats
from avsr.corpora.custom.text_formats import are_unpadded, parse_time, without_markup
from avsr.errors import UserError
from avsr.files import read_text

# A dialogue dash at the start of a later line, or television's ">>" after some words.
_CHANGE_OF_SPEAKER = re.compile(r"\w[^\w\n]{0,9}(?:>>|\n[-\u2013](?![-\d]))[^\w\n]{0,9}\w")

_TIMES = r"(?P<start>\d[^\s>]{0,30}?) *--> *(?P<end>\S*).*"
TIMING_LINE = re.compile(rf"^{_TIMES}$", re.MULTILINE)
_SBV_TIMES = re.compile(r"^(\d+:\d\d:\d\d\.\d+),(?=\d+:\d\d:\d\d\.\d+$)", re.MULTILINE)
_CUE_START = re.compile(rf"^(?:\d+\n)?{_TIMES}(?P<blank>\n(?=\n.))?", re.MULTILINE)
_VTT_METADATA = re.compile(
    r"(?:(?<=\n\n)|\A\n*)(?:(?:WEBVTT|NOTE|STYLE|REGION)(?!\S).*(?:\n(?!\d.*-->).+)*"
    r"|(?!\d.*-->).+(?=\n\d.*-->))"  # a comment or the header; a cue's identifier
)
_MALFORMED = re.compile(
    r"^\d+:\d\d\S{0,20}[^\w\n]{1,9}\d+:\d\d[\d:]*[.,]\d|^\S{0,30} *--> *\d+:\d"
    r"|(?<=\S\n\n)\d+\n",  # a cue's number with no times below it
    re.MULTILINE,
)
_WORD_TIME = re.compile(r"<\d+:\d\d[\d:.]*>")
_VOICE = re.compile(r"(?<![^\W_])<v(?:\.[^\s<>]*)? ([^<>]{1,200})>")
_SUBSTATION_FORMAT = re.compile(r"^Format:(?=.*\bStart\b).*", re.MULTILINE)
_DRAWING = re.compile(r"\\p[1-9]")
_UNSPOKEN_STYLE = re.compile(
    r"(?<![a-z])(?:signs?|titles?|songs?|lyrics|karaoke|credits?|notes?)(?![a-z])", re.IGNORECASE
)
_LAST_HOUR = 99  # the most that SubRip can write


class SubtitleCue(NamedTuple):
    """One subtitle, with only its spoken words."""

    start: float  # seconds
    end: float
    text: str
    speaker: str  # empty unless the cue names one speaker
    line: int  # its line number in the file
    doubt: str = ""  # why `text` may not be what was said
    several_speakers: bool = False


def read_cues(path: Path) -> list[SubtitleCue]:
    """Return the cues of a subtitle file that hold speech, in order of time."""
    captions = without_repeats(_read_captions(path))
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
        names, doubt = _voices(" ".join(caption.lines)) or [caption.speaker], ""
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
    """Use each cue's first line as its speaker if all look like names, as in Microsoft Teams."""
    if all(len(each.lines) > 1 and looks_like_name(each.lines[0]) for each in captions):
        return [replace(each, speaker=each.lines[0], lines=each.lines[1:]) for each in captions]
    return captions


def _doubt_simultaneous(cues: list[SubtitleCue]) -> list[SubtitleCue]:
    """Mark cues that start together, since one may be a translation, a sign or a second speaker."""
    counts = Counter((each.start, each.speaker) for each in cues)
    reason = "another cue starts at the same time"
    return [x._replace(doubt=reason) if counts[x.start, x.speaker] > 1 else x for x in cues]


def _read_captions(path: Path) -> list[Caption]:
    """Return a file's captions in order of time. The format is detected from the content."""
    text = "".join(line.strip() + "\n" for line in read_text(path).split("\n"))
    if re.search(r"^\[(?:Events|Script Info)\]$", text, re.MULTILINE):
        captions = _read_substation(path, text)
    else:
        captions = _read_subrip(path, text)
    for each in captions:
        if each.end < each.start:
            raise UserError(
                f"{path}:{each.line_number}: the cue ends before it starts; correct its times"
            )
    return sorted(captions, key=lambda each: (each.start, each.end))


def _voices(text: str) -> list[str]:
    """The different names in WebVTT's `<v Name>` tags."""
    return list(dict.fromkeys(html.unescape(name).strip() for name in _VOICE.findall(text)))


def _read_subrip(path: Path, text: str) -> list[Caption]:
    import pysubs2

    text = _SBV_TIMES.sub(r"\1 --> ", _WORD_TIME.sub("", text))
    if path.suffix.lower() == ".vtt" or text.lstrip().startswith("WEBVTT"):
        text = _VTT_METADATA.sub(lambda found: "\n" * found[0].count("\n"), text)
    line_starts = _line_starts(text)
    cues = list(_CUE_START.finditer(text))
    numbers = [bisect(line_starts, cue.start("start")) for cue in cues]
    _check_subrip(path, text)
    unpadded = are_unpadded(time for cue in cues for time in cue.group("start", "end"))

    def strict(cue: re.Match[str]) -> str:
        where = f"{path}:{bisect(line_starts, cue.start('start'))}"
        times = [parse_time(time, where, unpadded) for time in cue.group("start", "end")]
        if max(times) > 3600 * _LAST_HOUR:
            raise UserError(f"{where}: a time is over {_LAST_HOUR} hours; correct it")
        start, end = (pysubs2.time.ms_to_str(1000 * time, fractions=True) for time in times)
        return f"\n0\n{start} --> {end}\n"

    # pysubs2 strips a cue's final number as the next cue's index, so a dummy index ends the text.
    subrip = re.sub(r"\n{3,}", "\n\n", _CUE_START.sub(strict, text) + "\n0\n")
    events = pysubs2.SSAFile.from_string(subrip, "srt", keep_html_tags=True)
    if len(events) != len(cues):
        raise UserError(f"{path}: a cue's text holds two time stamps; remove them")
    return [
        _caption(event.start, event.end, event.text, number, top_row_blank=bool(cue["blank"]))
        for event, cue, number in zip(events, cues, numbers, strict=True)
    ]


def _check_subrip(path: Path, text: str) -> None:
    """Refuse text before the first cue, and a cue whose times would be taken for text."""
    # Each line of a cue's header is replaced by a NUL, which preserves the line numbers.
    rest = _CUE_START.sub(lambda cue: "\0" + "\n\0" * cue[0].count("\n"), text)
    if stray := re.match(r"\n*(?:\d+\n)?(?=[^\n\0])", rest) or _MALFORMED.search(rest):
        line = rest.count("\n", 0, stray.end()) + 1
        raise UserError(
            f"{path}:{line}: expected a cue's times; write them like 00:01:02,500 --> 00:01:04,000"
        )


def _read_substation(path: Path, text: str) -> list[Caption]:
    import pysubs2

    # pysubs2 assumes the standard fields, whatever the file's Format line says.
    if (fields := _SUBSTATION_FORMAT.search(text)) and fields[0].count(",") != 9:
        raise UserError(f"{path}: its events lack the ten standard fields; convert it to .srt")
    captions = []
    for number, line in enumerate(text.split("\n"), 1):
        if not line.startswith("Dialogue:"):
            continue
        try:
            (event,) = pysubs2.SSAFile.from_string(line, "ass" if "Marked=" not in line else "ssa")
        except ValueError:
            event = None
        if event is None or line.count(",") < 9:
            raise UserError(f"{path}:{number}: not a complete Dialogue line; correct or remove it")
        if not (_DRAWING.search(event.text) or _UNSPOKEN_STYLE.search(event.style)):
            captions.append(_caption(event.start, event.end, event.plaintext, number, event.name))
    return captions


def _caption(
    start_ms: int, end_ms: int, text: str, number: int, name: str = "", top_row_blank: bool = False
) -> Caption:
    lines = re.split(r"\\[Nn]|\n", text.replace(r"\h", " "))
    shown = [line for line in lines if without_markup(line).strip()]
    speaker = next(iter(_voices(text)), name.strip())
    return Caption(start_ms / 1000, end_ms / 1000, shown, number, speaker, top_row_blank)


def _line_starts(text: str) -> list[int]:
    return [0, *(found.end() for found in re.finditer("\n", text))]
