"""Finding the input videos and the subtitle files beside them, and reading their audio."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from avsr.clock import SAMPLES_PER_FRAME
from avsr.corpora.custom.folder import SUBTITLES, files_beside
from avsr.corpora.custom.paths import fold_name
from avsr.data.example import framed
from avsr.errors import UserError
from avsr.io.folders import entries, videos_under
from avsr.io.out_folder import check_apart
from avsr.media.source import FileSource, Source

WORK = ".work"  # the folder of cached transcriptions; hidden, so that corpus readers skip it
_LONGEST_LABEL = 40  # characters


@dataclass(frozen=True)
class Video:
    """One input video."""

    path: Path
    name: str  # for display; unique among the input videos
    neighbours: tuple[Path, ...]  # subtitle files beside it, whose names begin as its own does
    audio_track: int | None = None  # counted from 1; by default the main track that has sound

    def open(self) -> FileSource:
        return FileSource(self.path, self.audio_track)

    @property
    def label(self) -> str:
        """A short form of the name that is safe in a folder's name."""
        return re.sub(r"[^\w-]+", "_", Path(self.name).stem)[:_LONGEST_LABEL]

    def subtitles(self, language: str | None) -> Path | None:
        """Return the subtitle file in `language` that lies beside the video, or None."""
        return files_beside([self.path, *self.neighbours], language or "").get(self.path)


def find_videos(given: Sequence[Path], out: Path, audio_track: int | None = None) -> list[Video]:
    """Return the videos in the `given` files and folders, each once even if it is linked twice."""
    names: dict[Path, tuple[Path, str]] = {}
    for each in given:
        if not each.exists():
            raise UserError(f"{each}: no such file or folder; check the path")
        check_apart(out, each)
        found = {each: each.name}
        if each.is_dir():
            paths = sorted(videos_under(each))
            found = {path: path.relative_to(each).as_posix() for path in paths}
        if not found:
            raise UserError(f"{each}: holds no videos; give another folder")
        for path, name in found.items():
            names.setdefault(path.resolve(), (path, name))
    uses = Counter(name for _, name in names.values())
    beside = {folder: _subtitles_in(folder) for folder in {x.parent for x, _ in names.values()}}
    return [
        Video(
            path,
            _printable(name if uses[name] == 1 else str(path)),
            tuple(beside[path.parent][fold_name(path.stem)]),
            audio_track,
        )
        for path, name in names.values()
    ]


def _subtitles_in(folder: Path) -> dict[str, list[Path]]:
    """Index a folder's subtitle files by each prefix of their name that a dot follows."""
    files = defaultdict(list)
    for name in (x.name for x in entries(folder) if x.name.lower().endswith(SUBTITLES)):
        for dot in re.finditer(r"\.", name):
            files[fold_name(name[: dot.start()])].append(folder / name)
    return files


def _printable(name: str) -> str:
    """Escape the bytes of a file name that are not valid UTF-8."""
    return name.encode(errors="backslashreplace").decode()


def read_audio_spans(source: Source, spans: Iterable[range]) -> Iterator[np.ndarray]:
    """Yield (T, 640) samples for each span of T video frames, zero-padded past the audio's end.

    The spans must be in order of their starts.
    """
    held, first = np.zeros(0, np.float32), 0  # the buffered samples, and the index of the first
    with closing(source.sound()) as blocks:
        for span in spans:
            start, end = span.start * SAMPLES_PER_FRAME, span.stop * SAMPLES_PER_FRAME
            while first + len(held) < end and (block := next(blocks, None)) is not None:
                spent = min(start - first, len(held))
                held, first = np.concatenate([held[spent:], block]), first + spent
            yield framed(held[start - first : end - first], len(span))
