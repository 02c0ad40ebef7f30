"""Segments as text, JSON, SubRip or WebVTT."""

import html
import json
from collections.abc import Callable, Sequence
from dataclasses import asdict

from avsr.transcribe.segment import Segment


def as_text(segments: Sequence[Segment]) -> str:
    return "".join(f"{segment.text}\n" for segment in segments)


def as_json(segments: Sequence[Segment]) -> str:
    return json.dumps({"segments": [asdict(each) for each in segments]}, ensure_ascii=False) + "\n"


def as_srt(segments: Sequence[Segment]) -> str:
    # SubRip has no escapes; a word joiner stops players from taking text for a tag or a time.
    inert = str.maketrans({"<": "<\u2060", "{": "{\u2060", ">": "\u2060>"})
    return "".join(
        f"{number}\n{_times(segment, ',')}\n{segment.text.translate(inert)}\n\n"
        for number, segment in enumerate(segments, 1)
    )


def as_vtt(segments: Sequence[Segment]) -> str:
    cues = (f"{_times(each, '.')}\n{html.escape(each.text, quote=False)}\n\n" for each in segments)
    return "WEBVTT\n\n" + "".join(cues)


def _times(segment: Segment, point: str) -> str:
    def stamp(seconds: float) -> str:
        whole, milliseconds = divmod(round(1000 * seconds), 1000)
        return f"{whole // 3600:02}:{whole // 60 % 60:02}:{whole % 60:02}{point}{milliseconds:03}"

    return f"{stamp(segment.start)} --> {stamp(segment.end)}"


WRITERS: dict[str, Callable[[Sequence[Segment]], str]] = {
    "txt": as_text,
    "json": as_json,
    "srt": as_srt,
    "vtt": as_vtt,
}
