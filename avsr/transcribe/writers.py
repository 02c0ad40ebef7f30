"""Captions as text, JSON, SubRip or WebVTT, written piece by piece as they come."""

import html
import json
from collections.abc import Callable, Iterable, Iterator
from dataclasses import asdict
from typing import NamedTuple

from avsr.transcribe.cues import Caption, Cue, cues

# SubRip has no escapes; a word joiner stops players from taking text for a tag or a time.
_INERT = str.maketrans({"<": "<\u2060", "{": "{\u2060", "\\": "\\\u2060", ">": "\u2060>"})


class Format(NamedTuple):
    """The head, any number of the first pieces and the tail make a valid file."""

    pieces: Callable[[Iterable[Caption]], Iterator[str]]
    head: str = ""
    tail: str = ""

    def text(self, said: Iterable[Caption]) -> str:
        return self.head + "".join(self.pieces(said)) + self.tail


def _text(said: Iterable[Caption]) -> Iterator[str]:
    for each in said:
        yield f"{each.label}{each.doubt}{each.segment.text}\n"


def _json(said: Iterable[Caption]) -> Iterator[str]:
    for number, each in enumerate(said):
        yield (", " if number else "") + json.dumps(asdict(each.segment), ensure_ascii=False)


def _srt(said: Iterable[Caption]) -> Iterator[str]:
    for number, cue in enumerate(cues(said), 1):
        lines = (line.translate(_INERT) for line in cue.lines)
        yield "\n".join([str(number), _times(cue, ","), *lines, "\n"])


def _vtt(said: Iterable[Caption]) -> Iterator[str]:
    for cue in cues(said):
        lines = (html.escape(line, quote=False) for line in cue.lines)
        yield "\n".join([_times(cue, "."), *lines, "\n"])


def _times(cue: Cue, point: str) -> str:
    def stamp(time: int) -> str:
        whole, milliseconds = divmod(time, 1000)
        return f"{whole // 3600:02}:{whole // 60 % 60:02}:{whole % 60:02}{point}{milliseconds:03}"

    return f"{stamp(cue.start)} --> {stamp(cue.end)}"


FORMATS = {
    "txt": Format(_text),
    "json": Format(_json, '{"segments": [', "]}\n"),
    "srt": Format(_srt),
    "vtt": Format(_vtt, "WEBVTT\n\n"),
}
