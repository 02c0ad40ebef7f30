"""The captions of a subtitle file, parsed by pysubs2.

pysubs2 reads SubRip and WebVTT as times followed by text. It adds identifiers, comments and cues
with malformed times to the cue before, and it misses unpadded times. These files are therefore
checked, and brought to strict SubRip, before it reads them.
"""

import html
import re
from bisect import bisect
from pathlib import Path

from avsr.corpora.custom.roll_up import Caption
from avsr.corpora.custom.text_formats import are_unpadded, parse_time, without_markup
from avsr.errors import UserError
from avsr.files import read_text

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


def read_captions(path: Path) -> list[Caption]:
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


def voices(text: str) -> list[str]:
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

    # pysubs2 drops a number at the end of a cue as the next cue's, so the last needs one too.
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
    # Each cue's opening lines become one mark a line, so that line numbers stay true.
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
    speaker = next(iter(voices(text)), name.strip())
    return Caption(start_ms / 1000, end_ms / 1000, shown, number, speaker, top_row_blank)


def _line_starts(text: str) -> list[int]:
    return [0, *(found.end() for found in re.finditer("\n", text))]
