"""Finding word clips under `<word>/<set>/` or `<set>/<word>/`, in either Unicode form."""

import os
from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import groupby
from pathlib import Path
from unicodedata import normalize

from avsr.corpora.lrw.sidecars import Sidecar
from avsr.data.directory import TimedWord, Utterance
from avsr.errors import UserError
from avsr.io.folders import VIDEO_EXTENSION, walk, warn_of

SETS = ("train", "val", "test")
SPEAKER = "unknown"  # neither corpus says who speaks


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
    warn_of("videos left out, since they are in no word's train, val or test folder", reader.strays)
    warn_of(f".{sidecar.extension} files without their video", reader.orphans)
    warn_of(
        f"clips kept without timings, as their .{sidecar.extension} is unusable", reader.untimed
    )
    return list(reader.clips.values())


@dataclass
class _ClipCollector:
    sidecar: Sidecar
    clips: dict[str, Utterance] = field(default_factory=dict)
    strays: list[str] = field(default_factory=list)
    orphans: list[str] = field(default_factory=list)
    untimed: list[str] = field(default_factory=list)

    def add(self, folder: Path, files: Iterable[tuple[str, str]]) -> None:
        """Take in one folder's files, given with their extensions."""
        videos, sidecars = [], {}
        for path, extension in files:
            if extension == self.sidecar.extension:
                sidecars[_stem(path)] = path
            elif VIDEO_EXTENSION.fullmatch(extension):
                videos.append(path)
        if (place := _place(folder)) is None:
            self.strays += videos
            return
        part, word = place
        spans: dict[TimedWord, tuple[TimedWord]] = {}  # shared, since a corpus has few that differ
        for path in videos:
            stem = _stem(path)
            number = stem.removeprefix(f"{word}_").removesuffix(f"_{word}")
            key = "_".join(f"{part} {word} {number}".split())
            if key in self.clips:
                raise UserError(f"{path}: is the same clip as {self.clips[key].video}; keep one")
            span = self._span(path, sidecars.pop(stem, None), word)
            words = spans.setdefault(span, (span,)) if span else ()
            self.clips[key] = Utterance(key, SPEAKER, word, Path(path), words)
        self.orphans += sidecars.values()

    def _span(self, video: str, sidecar: str | None, word: str) -> TimedWord | None:
        if sidecar is None:
            self.untimed.append(f"{video.rpartition('.')[0]}.{self.sidecar.extension}: missing")
            return None
        try:
            return self.sidecar.read(Path(sidecar), word)
        except UserError as error:
            self.untimed.append(str(error))
            return None


def _place(folder: Path) -> tuple[str, str] | None:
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
