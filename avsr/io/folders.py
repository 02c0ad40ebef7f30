"""Finding the files under a folder, through links and past what archivers leave behind."""

import hashlib
import heapq
import os
import re
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from avsr.console import log
from avsr.errors import UserError
from avsr.io.stages import file_state

VIDEO_EXTENSION = re.compile(
    "mpe?g|mp4|m[124]v|mov|qt|mkv|webm|avi|divx|f[l4]v|wmv|asf|m?ts|m2ts|vob|og[gvm]|3g[p2]"
    "|mxf|nut|dv|y4m"
)


def walk(
    root: Path,
    speaker: str | None = None,
    speaker_named: Callable[[str], str | None] = lambda _: None,
) -> Iterator[tuple[str | None, str, str, str]]:
    """Each file's speaker and path, and its stem and extension in lower case.

    A folder is entered once. Real folders come before links, and links that name a speaker before
    other links, so that an alias cannot change whose clips they are.
    """
    visited = set(root.resolve().parents)
    pending = [(0, str(root), speaker)] if root.is_dir() else []
    while pending:
        _, folder, speaker = heapq.heappop(pending)
        real = Path(folder).resolve()
        if real in visited:
            continue
        visited.add(real)
        for entry in entries(folder):
            if is_folder(entry):
                named = speaker_named(entry.name)
                turn = (1 if named else 2) if entry.is_symlink() else 0
                heapq.heappush(pending, (turn, entry.path, named or speaker))
            else:
                stem, _, extension = entry.name.lower().rpartition(".")
                yield speaker, entry.path, stem, extension


def entries(folder: str | Path) -> list[os.DirEntry[str]]:
    """What a folder holds, by name, without the hidden files."""
    try:
        with os.scandir(folder) as found:
            kept = [each for each in found if not each.name.startswith((".", "__MACOSX"))]
    except OSError as error:
        log.warning("%s: %s; this folder is left out", folder, error.strerror)
        return []
    return sorted(kept, key=lambda entry: entry.name)


def videos_under(root: Path) -> list[Path]:
    return [Path(path) for _, path, _, kind in walk(root) if VIDEO_EXTENSION.fullmatch(kind)]


def size_of(path: Path) -> int:
    """0 for a file that is missing, as behind a broken link."""
    state = file_state(path)
    return state[0] if state else 0


def content_digest(path: Path) -> str:
    try:
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    except OSError as error:
        raise UserError(f"{path}: {error.strerror}; make it readable or remove it") from None


def is_folder(entry: os.DirEntry[str]) -> bool:
    # DirEntry.is_dir raises on a loop of links.
    return os.path.isdir(entry) if entry.is_symlink() else entry.is_dir()  # noqa: PTH112


def warn_of(what: str, cases: Sequence[object]) -> None:
    if cases:
        log.warning("%d %s (the first is %s)", len(cases), what, cases[0])
