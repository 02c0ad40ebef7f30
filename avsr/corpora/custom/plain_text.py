"""Parsing `.txt` transcripts, which may have time stamps ("stamps") and speakers' names.

The formats are those of Whisper's console, Otter, Rev, Zoom, Teams, Premiere and YouTube.
`Clip.doubt` is the reason why a text may not be what was said; such a clip is later left out.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path

from avsr.corpora.custom.annotations import is_generic, looks_like_name, remove_labels, spoken_text
from avsr.corpora.custom.clip import Clip
from avsr.corpora.custom.text_formats import are_unpadded, without_markup
from avsr.errors import UserError

_LRS_HEADER = re.compile(r"Text:(.*)\n(?:Conf|Ref):")
_CLOCK = r"\d{1,3}(?:(?:[:;]\d\d?){2,3}|:\d\d)(?:[.,]\d{1,3})?(?!\d)(?: ?[AP]M\b)?"
_TIME = rf"(?:{_CLOCK}|\d{{1,6}}\.\d+(?:s\b|(?=\t)))"
_STAMPED_LINE = re.compile(
    rf"(?:(?P<name>\[[^\W\d][^\[\]]{{0,49}}\]|[^\W\d][^:\[]{{0,49}}?)(?P<gap>:\s*|\s+))?"
    rf"(?P<bracket>[\[(<])? ?(?P<start>{_TIME})"
    rf"(?:\s{{0,9}}(?:-{{1,2}}>|[-\u2013,\t])\s{{0,9}}(?P<end>{_TIME}))?"
    r"(?(bracket) ?[\])>]|(?=[\s:]|$))(?:\s*[:|\u2013-](?=\s|$))?\s*(?P<text>.*)"
)
_TRAILING_STAMP = re.compile(r"#\d+:\d\d:\d\d-\d#|\b00?:\d\d:\d\d(?:[.,]\d+)?\b")
# Text copied from YouTube repeats each stamp in words, for screen readers.
_STAMP_IN_WORDS = re.compile(
    r"^(\d+):(\d\d)\n?(?=\d+ (?:min|sec))(?:(\d+) minutes?(?:, )?)?(?:(\d+) seconds?)?", re.M
)
_BOILERPLATE = re.compile(
    r"Transcribed by \S+\.\w+|.{1,60} (?:started|stopped) transcription|Detect(?:ed|ing) language.*"
    r"|(?:whisper_\w+|system_info|main): .*"
)
_NEXT_STAMP = re.compile(rf" (?=\[{_CLOCK}\])")
# Numbers that are probably times, in a format that is not known here.
_STRAY_STAMP = re.compile(
    r"(?<![\d:])00?:\d\d?\b|\d ?--?> ?\d|^0(?:\.0+)?s?[ ,-]{1,3}(?:\d+\.\d+|\d{4,})"
    r"|^\d+\.\d\d+s?[ ,-]{1,3}\d+\.\d\d+"
)
_LONGEST_UNCUT = 30  # seconds up to which one speaker's transcript stays one clip
_LONGEST_CLIP = 60  # seconds; a longer transcript that cannot be cut is marked as doubtful


@dataclass
class _Paragraph:
    line_number: int
    start: str = ""  # as written; empty for the text before the first stamp
    end: str = ""
    speaker: str = ""
    lines: list[str] = field(default_factory=list)


def read_plain_text(whole: Clip, path: Path, text: str) -> list[Clip]:
    """Return the clips of a video, given the `text` of its transcript. `whole` is the uncut video.

    A long video, or one with several speakers, is cut at its stamps if they all have fractions of
    a second. Any other video stays one clip.
    """
    if text.startswith("{\\rtf"):
        raise UserError(f"{path}:1: is rich text; save it as plain text")
    if header := _LRS_HEADER.match(text):
        text = header[1]
    preamble, *stamped = _paragraphs(_STAMP_IN_WORDS.sub(_stamp_alone, text))
    _extract_speaker_lines(preamble, stamped)
    doubt = ""
    if stamped and preamble.lines:
        first = stamped[0]
        if not (first.end or first.speaker or _seconds(first.start) < 1):  # else it is a title
            doubt = "the text before the first time stamp may be a title or speech"
    paragraphs = stamped or [preamble]
    parts, speaker = [], ""
    for paragraph, passage in zip(
        paragraphs, remove_labels([each.lines for each in paragraphs]), strict=True
    ):
        names = list(dict.fromkeys(filter(None, [paragraph.speaker, *passage.speakers])))
        speaker = names[-1] if names else speaker
        said, unclear = spoken_text("\n".join(passage.lines))
        unclear = unclear or passage.doubt or ("several people speak in it" if names[1:] else "")
        if stray := _STRAY_STAMP.search(said):
            unclear = f"'{stray[0]}' may be a time stamp or spoken words"
        origin = f"{path}:{paragraph.line_number}"
        parts.append(replace(whole, text=said, speaker=speaker, doubt=unclear, origin=origin))
    clips = _cut_or_join(whole, parts, stamped, doubt)
    # "Speaker 1" of one file need not be "Speaker 1" of the next.
    return [
        replace(x, speaker=whole.speaker) if not x.speaker or is_generic(x.speaker) else x
        for x in clips
    ]


def _cut_or_join(
    whole: Clip, parts: list[Clip], stamped: list[_Paragraph], doubt: str
) -> list[Clip]:
    speakers = {each.speaker for each in parts if each.text and each.speaker}
    unpadded = are_unpadded(time for each in stamped for time in (each.start, each.end))
    starts = [_seconds(each.start, unpadded) for each in stamped]
    ends = [_seconds(each.end, unpadded) for each in stamped if each.end]
    span = max([*starts, *ends], default=0) - min(starts, default=0)
    # Stamps rounded to whole seconds would put words in the wrong clip.
    is_precise = bool(stamped) and all(re.search(r"[.,]", each.start) for each in stamped)
    if is_precise and (len(speakers) > 1 or max(starts + ends) > _LONGEST_UNCUT):
        until = ends if len(ends) == len(starts) else [*starts[1:], None]
        timed = zip(parts, starts, until, strict=True)
        return [replace(x, start=start, end=end) for x, start, end in timed if x.text or x.doubt]
    if len(speakers) > 1:
        doubt = "several people speak, and it has no precise times to cut at"
    elif span > _LONGEST_CLIP:
        doubt = "its time stamps are too coarse to cut at, unlike those of subtitles"
    doubt = doubt or next((each.doubt for each in parts if each.doubt), "")
    text = " ".join(each.text for each in parts if each.text)
    return [replace(whole, text=text, speaker=min(speakers, default=""), doubt=doubt)]


def _paragraphs(text: str) -> list[_Paragraph]:
    """The text before the first time stamp, and then the text after each."""
    lines = list(_lines(text))
    stamps = [_stamp(line) for _, line in lines]
    # "10:30 is late" begins with a stamp only if the file has unambiguous stamps of that form.
    has_text = len(lines) > 1
    formats = {
        _stamp_format(stamp) for stamp in stamps if stamp and _is_unambiguous(stamp, has_text)
    }
    paragraphs = [_Paragraph(1)]
    for (number, line), stamp in zip(lines, stamps, strict=True):
        if stamp and _stamp_format(stamp) in formats:
            speaker = (stamp["name"] or "").strip("[] \t")
            paragraphs.append(_Paragraph(number, stamp["start"], stamp["end"] or "", speaker))
            line = stamp["text"]
        if (line := _TRAILING_STAMP.sub("", line).strip()) and not _BOILERPLATE.fullmatch(line):
            paragraphs[-1].lines.append(line)
    return paragraphs


def _lines(text: str) -> Iterator[tuple[int, str]]:
    """The numbered lines that hold text. One with several `[0:00]` stamps is split at each."""
    for number, written in enumerate(text.split("\n"), 1):
        if line := without_markup(written).replace("**", "").strip():  # Markdown's bold
            parts = _NEXT_STAMP.split(line) if re.match(r"\[\d", line) else [line]
            yield from ((number, part) for part in parts)


def _stamp(line: str) -> re.Match[str] | None:
    """The line's time stamp, if at most a speaker's name stands before it."""
    stamp = _STAMPED_LINE.fullmatch(line)
    if not stamp or not (name := stamp["name"]):
        return stamp
    is_set_apart = stamp["gap"] != " " or name.startswith("[")
    if stamp["text"]:
        is_label = is_set_apart or stamp["bracket"] or is_generic(name)
        return stamp if is_label and looks_like_name(name) else None
    return stamp if looks_like_name(name) or (is_set_apart and len(name.split()) <= 3) else None


def _stamp_format(stamp: re.Match[str]) -> tuple[bool, ...]:
    has_text = bool(stamp["text"] or stamp["bracket"] or stamp["end"])
    return bool(stamp["name"]), bool(stamp["bracket"]), has_text


def _is_unambiguous(stamp: re.Match[str], has_other_lines: bool) -> bool:
    """Whether this is certainly a time stamp, and not a spoken time of day."""
    start = stamp["start"]
    if stamp["end"] and re.search(r"[.,]", start):
        return True
    if stamp["bracket"] or re.match(r"0+:|\d+[:;]\d\d[:;.]", start):
        return True
    return has_other_lines and not stamp["text"] and ":" in start


def _extract_speaker_lines(preamble: _Paragraph, stamped: list[_Paragraph]) -> None:
    """Find speakers' names that stand on a line of their own, below or above every stamp."""
    if not stamped or any(each.speaker or not each.lines for each in stamped):
        return
    above = [preamble, *stamped[:-1]]
    if all(len(each.lines) > 1 and looks_like_name(each.lines[0]) for each in stamped):
        for each in stamped:
            each.speaker = each.lines.pop(0)
    elif all(len(x.lines) > bool(x.start) and looks_like_name(x.lines[-1]) for x in above):
        for before, each in zip(above, stamped, strict=True):
            each.speaker = before.lines.pop()


def _stamp_alone(found: re.Match[str]) -> str:
    minutes, seconds, *in_words = (int(each or 0) for each in found.groups())
    return f"{found[1]}:{found[2]}\n" if [minutes, seconds] == in_words else found[0]


def _seconds(stamp: str, unpadded: bool = False) -> float:
    """Convert a time stamp to seconds. A fourth field counts video frames, and is ignored."""
    if unpadded:
        stamp = re.sub(r"(?<=[.,])\d+", lambda milliseconds: milliseconds[0].zfill(3), stamp)
    fields = re.findall(r"[\d.]+", stamp.replace(",", "."))[:3]
    return round(sum(float(field) * 60**power for power, field in enumerate(fields[::-1])), 3)
