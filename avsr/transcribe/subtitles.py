"""Divides a transcript into timed subtitles (cues), and writes them as SubRip, WebVTT or ASS."""

import math
from collections.abc import Iterable
from itertools import accumulate, pairwise

from rich.cells import cell_len

from avsr.recognizers.base import Segment
from avsr.search.word_times import Word
from avsr.transcribe.line_breaks import MAX_CUE_MS, Cue, split_words
from avsr.transcribe.transcript import (
    Transcript,
    Unread,
    shown,
    speaker_name,
    text_of,
    uncertainty_mark,
)

MIN_CUE_MS = 1000  # the shortest display time, unless the next cue starts or the recording ends
_READING_SPEED = 17  # display columns a second; a cue stays long enough to be read
_FRAME = 40  # ms between the starts of cues whose first words have the same time

# How each format keeps text from being taken for markup. SubRip has no escapes, so an invisible
# word joiner (U+2060) breaks up what would be a tag or a time. ASS hides text in braces, and
# players disagree on how to escape them, so full-width braces replace them.
_BACKSLASH = {"\\": "\\\u2060"}
_ESCAPES = {
    "srt": _BACKSLASH | {"<": "<\u2060", "{": "{\u2060", ">": "\u2060>"},
    "vtt": _BACKSLASH | {"<": "&lt;", ">": "&gt;", "&": "&amp;"},
    "ass": _BACKSLASH | {"{": "\uff5b", "}": "\uff5d"},
}


def subtitle_file(transcript: Transcript, kind: str) -> str:
    """The text of a subtitle file. `kind` is srt, vtt or ass."""
    import pysubs2

    subtitles, escapes = pysubs2.SSAFile(), str.maketrans(_ESCAPES[kind])
    # Sizes in ASS are relative to this canvas. A full line fits its width at this font size.
    subtitles.info.update(PlayResX="384", PlayResY="288")
    subtitles.styles["Default"] = pysubs2.SSAStyle(fontsize=16, outline=1, shadow=0)
    for cue in cues(transcript.speech, transcript.has_several_people, transcript.seconds):
        text = r"\N".join(line.translate(escapes) for line in cue.lines)
        subtitles.append(pysubs2.SSAEvent(start=cue.start, end=cue.end, text=text))
    return subtitles.to_string(kind, keep_ssa_tags=True)


def cues(speech: Iterable[Segment | Unread], named: bool, seconds: float) -> list[Cue]:
    """The cues of a recording that lasts `seconds`. If `named`, each new speaker is named.

    Each starts with its first word, and ends before the next starts and within the recording.
    """
    spoken: list[Cue] = []
    speaker = None
    for each in shown(speech):
        is_new = named and each.speaker != speaker
        for cue in _split(each, f"{speaker_name(each.speaker)}: " if is_new else ""):
            if spoken and _share_a_cue(spoken[-1], cue):
                first = spoken[-1]
                spoken[-1] = Cue(first.start, max(first.end, cue.end), first.lines + cue.lines)
            else:
                spoken.append(cue)
            speaker = each.speaker
    limit = round(1000 * seconds) // 10 * 10  # ASS files count in centiseconds
    starts = _distinct([cue.start for cue in spoken], limit)
    timed = []
    for cue, (start, due) in zip(spoken, pairwise([*starts, limit]), strict=True):
        reading = max(MIN_CUE_MS, 1000 * sum(map(cell_len, cue.lines)) // _READING_SPEED)
        timed.append(
            Cue(start, min(max(cue.end, start + reading), start + MAX_CUE_MS, due), cue.lines)
        )
    return timed


def _split(speech: Segment | Unread, label: str) -> list[Cue]:
    if not isinstance(speech, Unread):
        words = speech.words or [Word(speech.text, speech.start, speech.end, 1)]
        return split_words(words, label, uncertainty_mark(speech))
    # Speech that got no words shows a note such as "[unintelligible]" for as long as it lasts.
    start, end = round(1000 * speech.start), round(1000 * speech.end)
    count = max(math.ceil((end - start) / MAX_CUE_MS), 1)
    times = [start + (end - start) * number // count for number in range(count + 1)]
    return [
        Cue(*span, (text_of(speech) if number else label + text_of(speech),))
        for number, span in enumerate(pairwise(times))
    ]


def _share_a_cue(first: Cue, second: Cue) -> bool:
    """Whether two one-line cues follow so closely that they are shown together."""
    too_soon = second.start - first.start < MIN_CUE_MS
    return (
        too_soon and len(first.lines + second.lines) == 2 and second.end - first.start <= MAX_CUE_MS
    )


def _distinct(starts: list[int], limit: int) -> list[int]:
    """Move start times apart, and back from `limit`, so that every cue is shown for a frame."""
    step = min(_FRAME, limit // max(len(starts), 1))
    rising = list(
        accumulate(starts, lambda before, start: max(start, before + step), initial=-step)
    )
    falling = accumulate(
        rising[:0:-1], lambda after, start: min(start, after - step), initial=limit
    )
    return list(falling)[:0:-1]
