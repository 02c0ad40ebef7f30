"""The spoken words of SubRip and WebVTT files.

Subtitle libraries pass over a malformed cue, or add it to the one before. Here it is named.
"""

import html
import re
from collections import Counter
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
_NEW_SPEAKER = ">>"  # in television's captions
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
    """Speech has colons too, so what stands before one is kept unless there is more to go by."""
    starts = [None if cue.speaker else _NAME.match(cue.text) for cue in cues]
    uses = Counter(start[1].strip() for start in starts if start)
    is_meeting = uses.total() == len(cues) and _are_participants(uses)
    plain = []
    for cue, start in zip(cues, starts, strict=True):
        if start:
            name, said = start[1].strip(), cue.text[start.end() :]
            is_label = uses[name] > 1 or cue.text.startswith(_NEW_SPEAKER)
            if is_meeting:
                cue = cue._replace(text=said, speaker=name)
            elif is_label and _in_capitals(name) and not said.isupper():
                cue = cue._replace(text=said)  # the cues after it name nobody
        plain.append(cue)
    return plain


def _are_participants(uses: Counter[str]) -> bool:
    """People speak again, unlike "Step 1" and "Step 2", and are not called "Say the word"."""
    if uses.total() < _FEWEST_NAMED or len(uses) > (uses.total() + 1) // 2:
        return False
    phrases = (name for name in uses if " " in name and name.split()[-1].islower())
    return 2 * sum(uses[name] for name in phrases) < uses.total()


def _in_capitals(name: str) -> bool:
    """Letter by letter, since `isupper` passes over a script that has no case."""
    return name != "OK" and all(each.isupper() for each in name if each.isalpha())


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
