"""Listing the files under a user's folder, following links and skipping hidden files."""

import hashlib
import heapq
import os
import re
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from avsr.console import log
from avsr.errors import UserError
from avsr.io.cache import file_state

VIDEO_EXTENSION = re.compile(
    "mpe?g|mp4|m[124]v|mov|qt|mkv|webm|avi|divx|f[l4]v|wmv|asf|m?ts|m2ts|vob|og[gvm]|3g[p2]"
    "|mxf|nut|dv|y4m"
)


def walk(
    root: Path,
    speaker: str | None = None,
    speaker_named: Callable[[str], str | None] = lambda _: None,
) -> Iterator[tuple[str | None, str, str, str]]:
    """Yield the speaker, path, lower-case stem and lower-case extension of each file.

    `speaker_named` maps a folder's name to a speaker id or None. A file gets the id of its nearest
    such folder below `root`, or else `speaker`. Each folder is visited once: real folders first,
    then symbolic links that name a speaker, then other links, so a link cannot change a speaker.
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
                priority = (1 if named else 2) if entry.is_symlink() else 0
                heapq.heappush(pending, (priority, entry.path, named or speaker))
            else:
                stem, _, extension = entry.name.lower().rpartition(".")
                yield speaker, entry.path, stem, extension


def entries(folder: str | Path) -> list[os.DirEntry[str]]:
    """The folder's entries sorted by name, without hidden files and `__MACOSX`."""
    try:
        with os.scandir(folder) as found:
            kept = [each for each in found if not each.name.startswith((".", "__MACOSX"))]
    except OSError as error:
        log.warning("%s: %s; this folder is left out", folder, error.strerror)
        return []
    return sorted(kept, key=lambda entry: entry.name)


def videos_under(root: Path) -> list[Path]:
    """Every file under `root` that has the extension of a video."""
    return [Path(path) for _, path, _, kind in walk(root) if VIDEO_EXTENSION.fullmatch(kind)]


def size_of(path: Path) -> int:
    """The file's size in bytes, or 0 if it is missing, as behind a broken link."""
    state = file_state(path)
    return state[0] if state else 0


def content_digest(path: Path) -> str:
    """The SHA-256 of the file's contents, in hexadecimal."""
    try:
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    except OSError as error:
        raise UserError(f"{path}: {error.strerror}; make it readable or remove it") from None


def is_folder(entry: os.DirEntry[str]) -> bool:
    """Whether the entry is a folder or a link to one."""
    # DirEntry.is_dir raises on a loop of links.
    return os.path.isdir(entry) if entry.is_symlink() else entry.is_dir()  # noqa: PTH112


def warn_of(what: str, cases: Sequence[object]) -> None:
    """Log one warning with the number of `cases` and the first of them, if there are any."""
    if cases:
        log.warning("%d %s (the first is %s)", len(cases), what, cases[0])
