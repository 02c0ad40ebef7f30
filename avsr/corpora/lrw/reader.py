"""Reading LRW and LRW-AR: clips under `<word>/<set>/` or `<set>/<word>/` (train, val or test).

Each clip has a sidecar, a small text file beside it, that says when its word is spoken.
"""

import os
import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from itertools import groupby
from pathlib import Path
from typing import NamedTuple
from unicodedata import normalize

from avsr.clock import FPS
from avsr.data.directory import TimedWord, Utterance
from avsr.errors import UserError
from avsr.files import read_text
from avsr.io.folders import VIDEO_EXTENSION, walk, warn_of
from avsr.io.tables import find_delimiter, read_rows

LRW_FRAMES, LRW_AR_FRAMES = 29, 30

_DURATION = re.compile(r"^\W*duration\s*:\s*(\d*[.,]?\d+)\s*(?:s\w*)?\W*$", re.I | re.M)
_COLUMNS = ("word", "start", "end")
_LONGEST_WORD = 10  # seconds; a larger duration implies that the file uses another time unit

SETS = ("train", "val", "test")
SPEAKER = "unknown"  # neither corpus says who speaks


class Sidecar(NamedTuple):
    """A sidecar file format: its extension, and functions that parse and format it."""

    extension: str
    read: Callable[[Path, str], TimedWord]  # (file, word) -> its times; may raise UserError
    text: Callable[[TimedWord], str]


def _read_duration(path: Path, word: str) -> TimedWord:
    """Read LRW's format, which gives only the word's duration."""
    found = _DURATION.search(read_text(path))
    if not found or not 0 < (seconds := _number(found[1])) < _LONGEST_WORD:
        raise UserError(f"{path}: has no line such as 'Duration: 0.25 seconds'")
    return _centred(word, seconds, LRW_FRAMES / FPS)


def _read_table(path: Path, word: str) -> TimedWord:
    """Read LRW-AR's format. It may list neighbouring words, and the clip's word more than once.

    If all its times lie outside the clip, only the duration in its first row is used. That is
    centred in the clip, as LRW-AR's own code does with every word.
    """
    length = LRW_AR_FRAMES / FPS
    try:
        spans = [
            (_number(start), _number(end))
            for said, start, end in _rows(path)
            if normalize("NFC", said) == word
        ]
    except ValueError as error:
        raise UserError(f"{path}: cannot be read as a table of seconds ({error})") from None
    if not spans:
        raise UserError(f"{path}: has no row for '{word}'")
    if not (spans := [(start, end) for start, end in spans if 0 < end - start < _LONGEST_WORD]):
        raise UserError(f"{path}: the times of '{word}' are not a start and an end in seconds")
    if not (inside := [span for span in spans if 0 < sum(span) / 2 < length]):
        return _centred(word, spans[0][1] - spans[0][0], length)
    start, end = min(inside, key=lambda span: abs(sum(span) - length))
    return TimedWord(word, round(max(start, 0), 3), round(min(end, length), 3))


def _centred(word: str, seconds: float, clip_seconds: float) -> TimedWord:
    margin = max(0.0, clip_seconds - seconds) / 2
    return TimedWord(word, round(margin, 3), round(clip_seconds - margin, 3))


def _rows(path: Path) -> list[list[str]]:
    """The word, start and end of each row below the header."""
    text = read_text(path)
    found = find_delimiter(text, lambda row: set(_COLUMNS) <= set(map(str.lower, row.cells)))
    if not found:
        raise UserError(f"{path}: has no header such as 'confidence,end,start,word'")
    delimiter, header = found
    places = [[cell.lower() for cell in header.cells].index(name) for name in _COLUMNS]
    rows = read_rows(text, delimiter, path, header.line + 1)
    return [[cells[at] for at in places] for _, cells in rows if len(cells) > max(places)]


def _number(text: str) -> float:
    return float(text.replace(",", "."))  # a decimal comma


DURATION = Sidecar(
    "txt",
    _read_duration,
    lambda said: f"Channel: none\nDuration: {said.end - said.start:.2f} seconds\n",
)
TABLE = Sidecar(
    "csv",
    _read_table,
    lambda said: f"confidence,end,start,word\n1.0,{said.end:.2f},{said.start:.2f},{said.word}\n",
)


def set_of(utterance: Utterance) -> str:
    """Return the official set (train, val or test) that the utterance's id names."""
    return utterance.id.partition("_")[0]


def read_words(root: Path, sidecar: Sidecar) -> list[Utterance]:
    """Read the corpus. A clip's text is its folder's word. Its id is `<set>_<word>_<number>`."""
    reader = _ClipCollector(sidecar)
    files = ((path, extension) for _, path, _, extension in walk(root))
    for folder, own in groupby(files, lambda file: file[0].rpartition(os.sep)[0]):
        reader.add(Path(folder), own)
    if not reader.clips:
        raise UserError(
            f"{root}: holds no videos in folders such as WORD/train or train/WORD; "
            "give --corpus the folder of the unpacked corpus"
        )
    warn_of(
        "videos left out, since they are in no word's train, val or test folder", reader.misplaced
    )
    warn_of(f".{sidecar.extension} files without their video", reader.without_video)
    warn_of(
        f"clips kept without timings, as their .{sidecar.extension} is unusable", reader.untimed
    )
    return list(reader.clips.values())


@dataclass
class _ClipCollector:
    sidecar: Sidecar
    clips: dict[str, Utterance] = field(default_factory=dict)
    misplaced: list[str] = field(default_factory=list)
    without_video: list[str] = field(default_factory=list)
    untimed: list[str] = field(default_factory=list)

    def add(self, folder: Path, files: Iterable[tuple[str, str]]) -> None:
        """Take in one folder's files, given with their extensions."""
        videos, sidecars = [], {}
        for path, extension in files:
            if extension == self.sidecar.extension:
                sidecars[_stem(path)] = path
            elif VIDEO_EXTENSION.fullmatch(extension):
                videos.append(path)
        if (place := _set_and_word(folder)) is None:
            self.misplaced += videos
            return
        part, word = place
        spans: dict[TimedWord, tuple[TimedWord]] = {}  # equal timings share a tuple to save memory
        for path in videos:
            stem = _stem(path)
            number = stem.removeprefix(f"{word}_").removesuffix(f"_{word}")
            key = "_".join(f"{part} {word} {number}".split())
            if key in self.clips:
                raise UserError(f"{path}: is the same clip as {self.clips[key].video}; keep one")
            span = self._span(path, sidecars.pop(stem, None), word)
            words = spans.setdefault(span, (span,)) if span else ()
            self.clips[key] = Utterance(key, SPEAKER, word, Path(path), words)
        self.without_video += sidecars.values()

    def _span(self, video: str, sidecar: str | None, word: str) -> TimedWord | None:
        if sidecar is None:
            self.untimed.append(f"{video.rpartition('.')[0]}.{self.sidecar.extension}: missing")
            return None
        try:
            return self.sidecar.read(Path(sidecar), word)
        except UserError as error:
            self.untimed.append(str(error))
            return None


def _set_and_word(folder: Path) -> tuple[str, str] | None:
    """Return the set and the word that a folder stands for. A word may itself be TRAIN or TEST."""
    for spelt in (str, str.lower):
        for part, word in ((folder.name, folder.parent.name), (folder.parent.name, folder.name)):
            if spelt(part) in SETS and word.strip():
                if len(word.split()) > 1:
                    raise UserError(f"{folder}: '{word}' is not one word; rename that folder")
                return spelt(part), normalize("NFC", word.strip())
    return None


def _stem(path: str) -> str:
    return normalize("NFC", path.rpartition(os.sep)[2].rpartition(".")[0])
