"""The spoken words of SubRip and WebVTT files.

Subtitle libraries pass over a malformed cue, or add it to the one before. Here it is named.
"""

import html
import re
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

from avsr.corpora.custom.written import parse_time, read_written, without_markup
from avsr.errors import UserError

_TIMING = re.compile(r"\s*(\S*)\s*-->\s*(\S*)")
_LIKE_TIMING = re.compile(r"\s*\d+:\d\d\S*\W+\d+:\d\d[\d:]*[.,]\d")
_NOT_A_CUE = re.compile(r"(WEBVTT|NOTE|STYLE|REGION)(\s|$)")
_VOICE = re.compile(r"<v(?:\.[^\s<>]*)?\s+([^<>]+)>")
_NAME = re.compile(r"^[-\u2013>\s]*([^\W\d][^:,!?]{0,39}): +(?=\S)")  # as in "Ann Lee: Hello"
_FEWEST_NAMED = 3  # cues
_WORD_TIME = re.compile(r"<\d+:\d\d[\d:.]*>")
_UNSPOKEN = re.compile(
    r"\[[^\[\]]*\]|[(\uff08][^()\uff08\uff09]*[)\uff09]|【[^【】]*】|♪[^♪]*♪?|\\[Nnh]"
)


class Cue(NamedTuple):
    start: float  # seconds
    end: float
    text: str
    speaker: str  # empty unless the cue names one voice
    line: int


def read_cues(path: Path) -> list[Cue]:
    """Those with words, in order of time. Sounds in brackets and song lines are not words."""
    text, cues, before = read_written(path), [], ""
    rolling = bool(_WORD_TIME.search(text))  # automatic captions show the last line again
    for number, timing, lines in _blocks(path, text.split("\n")):
        start, end = (parse_time(each, f"{path}:{number}") for each in timing)
        if end < start:
            raise UserError(f"{path}:{number}: the cue ends before it starts; correct its times")
        shown = [x for line in lines if (x := without_markup(line).strip())]
        repeats = rolling and shown[:1] == [before] and not _WORD_TIME.search(lines[0])
        before = shown[-1] if shown else before
        voices = {html.unescape(name).strip() for name in _VOICE.findall(" ".join(lines))}
        if said := " ".join(_UNSPOKEN.sub(" ", " ".join(shown[repeats:])).split()):
            cues.append(Cue(start, end, said, voices.pop() if len(voices) == 1 else "", number))
    return sorted(_without_names(cues))


def _without_names(cues: list[Cue]) -> list[Cue]:
    """A meeting's transcript names who speaks in every cue, and captions do so in capitals."""
    names = [_NAME.match(cue.text) for cue in cues]
    everywhere = len(cues) >= _FEWEST_NAMED and all(names)
    plain = []
    for cue, name in zip(cues, names, strict=True):
        if name and everywhere:
            cue = cue._replace(text=cue.text[name.end() :], speaker=cue.speaker or name[1])
        elif name and name[1].isupper() and not cue.text.isupper():
            cue = cue._replace(text=cue.text[name.end() :])  # the cues after it name nobody
        plain.append(cue)
    return plain


def _blocks(path: Path, lines: list[str]) -> list[tuple[int, tuple[str, ...], list[str]]]:
    """Each cue's line number, its two times and its lines of text."""
    is_vtt = path.suffix.lower() == ".vtt"
    blocks: list[tuple[int, tuple[str, ...], list[str]]] = []
    in_comment, after_blank = False, True
    for number, (line, following) in enumerate(pairwise([*lines, ""]), 1):
        is_number = line.strip().isdigit()
        if not line.strip():
            in_comment = False
        elif "-->" in line and (timing := _TIMING.match(line)):
            blocks.append((number, timing.groups(), []))
            in_comment = False
        elif in_comment or (is_vtt and after_blank and _NOT_A_CUE.match(line)):
            in_comment = True
        elif "-->" in following and (is_number or (after_blank and (is_vtt or not blocks))):
            pass  # the cue's number or name
        elif (
            not blocks or _LIKE_TIMING.match(line) or (after_blank and is_number and blocks[-1][2])
        ):
            raise UserError(
                f"{path}:{number + is_number}: expected a cue's times; "
                "write them like 00:01:02,500 --> 00:01:04,000"
            )
        else:
            blocks[-1][2].append(line)
        after_blank = not line.strip()
    return blocks
