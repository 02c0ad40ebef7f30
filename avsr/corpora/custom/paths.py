"""Finding the file that a table means, though it was typed on another system."""

import os
import re
import unicodedata
from collections import defaultdict
from pathlib import Path

from avsr.io.folders import VIDEO_EXTENSION, entries

_ABSOLUTE_ON_WINDOWS = re.compile(r"[A-Za-z]:[\\/]|\\\\")


def is_video(name: str | Path) -> bool:
    _, dot, extension = str(name).rpartition(".")
    return bool(dot and VIDEO_EXTENSION.fullmatch(extension.lower()))


def loosely(name: str) -> str:
    """A name as Windows and macOS compare it."""
    return unicodedata.normalize("NFC", name).casefold()


class Finder:
    """Looks from `folder`, with either separator, and in any case and normal form."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._listings: dict[Path, dict[str, list[str]]] = {}

    def find(self, written: str) -> Path | None:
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
                    self._listings[path][loosely(entry.name)].append(entry.name)
            alike = self._listings[path].get(loosely(step), [])
            path /= alike[0] if len(alike) == 1 else step
        # Path.is_file raises on a name that is too long.
        if not os.path.isfile(path):  # noqa: PTH113
            return None
        return path.parent.resolve() / path.name if ".." in path.parts else path
