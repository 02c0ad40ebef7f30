"""Resolving file paths that were typed on another operating system."""

import os
import re
import unicodedata
from collections import defaultdict
from pathlib import Path

from avsr.io.folders import VIDEO_EXTENSION, entries

_ABSOLUTE_ON_WINDOWS = re.compile(r"[A-Za-z]:[\\/]|\\\\")


def is_video(name: str | Path) -> bool:
    """Whether the name has the extension of a video."""
    _, dot, extension = str(name).rpartition(".")
    return bool(dot and VIDEO_EXTENSION.fullmatch(extension.lower()))


def fold_name(name: str) -> str:
    """Normalise case and Unicode form, as Windows and macOS do when they compare file names."""
    return unicodedata.normalize("NFC", name).casefold()


class FileFinder:
    """Finds files from `folder`, accepting either path separator, any case and any Unicode form."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._listings: dict[Path, dict[str, list[str]]] = {}

    def find(self, written: str) -> Path | None:
        """Return the file that the path `written` refers to, or None."""
        steps = re.split(r"[\\/]+", written)
        if _ABSOLUTE_ON_WINDOWS.match(written):  # the longest end of it that is here
            ways = [(self._folder, steps[first:]) for first in range(1, len(steps))]
        elif written.startswith(("/", "~/")):
            whole = Path(written).expanduser()  # folders above it may not be open to listing
            ways = [(whole, []), (Path(steps[0] + "/").expanduser(), steps[1:])]
        else:
            ways = [(self._folder, written.split("/")), (self._folder, steps)]
        return next(filter(None, (self._follow(*way) for way in ways)), None)

    def _follow(self, path: Path, steps: list[str]) -> Path | None:
        for step in steps:
            if path not in self._listings:
                self._listings[path] = defaultdict(list)
                for entry in entries(path) if os.path.isdir(path) else ():  # noqa: PTH112
                    self._listings[path][fold_name(entry.name)].append(entry.name)
            alike = self._listings[path].get(fold_name(step), [])
            path /= alike[0] if len(alike) == 1 else step
        # Path.is_file raises on a name that is too long.
        if not os.path.isfile(path):  # noqa: PTH113
            return None
        return path.parent.resolve() / path.name if ".." in path.parts else path
