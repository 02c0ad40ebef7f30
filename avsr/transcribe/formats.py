"""Writes a result as plain text, JSON, SubRip, WebVTT, ASS or RTTM."""

import json
from collections.abc import Callable
from functools import partial

from avsr.transcribe.labels import has_labels, text_lines
from avsr.transcribe.style import Style
from avsr.transcribe.subtitles import cues
from avsr.transcribe.transcript import Transcript

# How each format keeps text from being taken for markup. SubRip has no escapes, so an invisible
# word joiner (U+2060) breaks up what would be a tag or a time. ASS hides text in braces, and
# players disagree on how to escape them, so full-width braces replace them.
_BACKSLASH = {"\\": "\\\u2060"}
_ESCAPES = {
    "srt": _BACKSLASH | {"<": "<\u2060", "{": "{\u2060", ">": "\u2060>"},
    "vtt": _BACKSLASH | {"<": "&lt;", ">": "&gt;", "&": "&amp;"},
    "ass": _BACKSLASH | {"{": "\uff5b", "}": "\uff5d"},
}
# Sizes in ASS are relative to a canvas of 384x288, across which 42 columns fit at size 16.
_ASS_CANVAS = {"PlayResX": "384", "PlayResY": "288"}
_ASS_FONT_SIZE, _ASS_COLUMNS = 16, 42


def render(result: Transcript, kind: str, style: Style | None = None) -> str:
    """The text of a file of the result. `kind` is one of `paths.FORMATS`."""
    return _WRITERS[kind](result, style or Style())


def _text(result: Transcript, style: Style) -> str:
    lines = text_lines(result.speech, has_labels(result, style), style)
    return "".join(f"{line}\n" for line in lines)


def _json(result: Transcript, _: Style) -> str:
    """JSON with a line for each segment, so that it is easy to edit by hand."""
    dump = partial(json.dumps, ensure_ascii=False)
    entries = []
    for key, value in result.as_dict().items():
        if value and isinstance(value, list):
            rows = ",\n".join(f"    {dump(each)}" for each in value)
            entries.append(f'  "{key}": [\n{rows}\n  ]')
        else:
            entries.append(f'  "{key}": {dump(value)}')
    return "{\n" + ",\n".join(entries) + "\n}\n"


def _subtitles(kind: str, result: Transcript, style: Style) -> str:
    import pysubs2

    subtitles, escapes = pysubs2.SSAFile(), str.maketrans(_ESCAPES[kind])
    subtitles.info.update(_ASS_CANVAS)
    size = round(_ASS_FONT_SIZE * min(1, _ASS_COLUMNS / style.line_length), 1)
    subtitles.styles["Default"] = pysubs2.SSAStyle(fontsize=max(size, 8), outline=1, shadow=0)
    for cue in cues(result, style):
        text = r"\N".join(line.translate(escapes) for line in cue.lines)
        subtitles.append(pysubs2.SSAEvent(start=cue.start, end=cue.end, text=text))
    return subtitles.to_string(kind, keep_ssa_tags=True)


def _rttm(result: Transcript, _: Style) -> str:
    """NIST's format for speaker diarisation: who speaks when, whether or not words were read."""
    return "".join(
        f"SPEAKER {_rttm_field(result.name)} 1 {each.start:.3f} {each.end - each.start:.3f} "
        f"<NA> <NA> {_rttm_field(each.speaker)} <NA> <NA>\n"
        for each in result.speech
        if each.end > each.start
    )


def _rttm_field(text: str) -> str:
    """Spaces separate the fields of RTTM, and a semicolon starts a comment."""
    return "_".join(text.replace(";", " ").split()) or "unknown"


_WRITERS: dict[str, Callable[[Transcript, Style], str]] = {
    "txt": _text,
    "json": _json,
    **{kind: partial(_subtitles, kind) for kind in _ESCAPES},
    "rttm": _rttm,
}
