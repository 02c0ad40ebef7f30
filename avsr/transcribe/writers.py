"""A transcript as the text of a file: plain text, JSON, SubRip, WebVTT or ASS."""

import html
import json
from collections.abc import Callable
from dataclasses import asdict

from avsr.transcribe.captions import captions
from avsr.transcribe.cues import cues
from avsr.transcribe.line_breaks import Cue
from avsr.transcribe.transcript import Transcript

# SubRip has no escapes; a word joiner stops players from taking text for a tag or a time.
_SRT_INERT = str.maketrans({"<": "<\u2060", "{": "{\u2060", "\\": "\\\u2060", ">": "\u2060>"})
# ASS hides whatever stands in braces, and players share no escape, so full-width ones stand in.
_ASS_INERT = str.maketrans({"{": "\uff5b", "}": "\uff5d", "\\": "\\\u2060"})


def _text(transcript: Transcript) -> str:
    said = captions(transcript.speech, transcript.has_several_people)
    return "".join(f"{caption.line}\n" for caption in said)


def _json(transcript: Transcript) -> str:
    result = {"segments": transcript, "unread": transcript.unread}
    return json.dumps(result, default=asdict, ensure_ascii=False) + "\n"


def _srt(transcript: Transcript) -> str:
    return "".join(
        "\n".join([str(number), _times(cue, ","), *_lines(cue, _SRT_INERT), "\n"])
        for number, cue in enumerate(_cues(transcript), 1)
    )


def _vtt(transcript: Transcript) -> str:
    return "WEBVTT\n\n" + "".join(
        "\n".join([_times(cue, "."), *(html.escape(x, quote=False) for x in cue.lines), "\n"])
        for cue in _cues(transcript)
    )


def _ass(transcript: Transcript) -> str:
    import pysubs2

    subtitles = pysubs2.SSAFile()
    # Sizes are relative to this canvas. A full line fits its width at this font size.
    subtitles.info.update(PlayResX="384", PlayResY="288")
    subtitles.styles["Default"] = pysubs2.SSAStyle(fontsize=16, outline=1, shadow=0)
    for cue in _cues(transcript):
        text = r"\N".join(_lines(cue, _ASS_INERT))
        subtitles.append(pysubs2.SSAEvent(start=cue.start, end=cue.end, text=text))
    return subtitles.to_string("ass")


def _cues(transcript: Transcript) -> list[Cue]:
    return cues(captions(transcript.speech, transcript.has_several_people), transcript.seconds)


def _lines(cue: Cue, replacements: dict[int, str]) -> list[str]:
    return [line.translate(replacements) for line in cue.lines]


def _times(cue: Cue, point: str) -> str:
    def stamp(time: int) -> str:
        whole, milliseconds = divmod(time, 1000)
        return f"{whole // 3600:02}:{whole // 60 % 60:02}:{whole % 60:02}{point}{milliseconds:03}"

    return f"{stamp(cue.start)} --> {stamp(cue.end)}"


FORMATS: dict[str, Callable[[Transcript], str]] = {
    "txt": _text,
    "json": _json,
    "srt": _srt,
    "vtt": _vtt,
    "ass": _ass,
}
