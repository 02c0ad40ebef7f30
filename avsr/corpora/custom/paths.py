"""Finding a user's files: paths typed on another system, and the transcript beside each video."""

import os
import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path

from avsr.errors import UserError
from avsr.io.folders import VIDEO_EXTENSION, entries
from avsr.text.scripts import LANGUAGE_CODES

_ABSOLUTE_ON_WINDOWS = re.compile(r"[A-Za-z]:[\\/]|\\\\")

SUBTITLES = (".srt", ".vtt", ".ass", ".ssa", ".sbv")
TRANSCRIPTS = (*SUBTITLES, ".txt")  # in order of preference

_TAG = re.compile(r"([a-z]{2,3})(?:[-_]\w+)*")
_FLAGS = {"sdh", "cc", "default", "auto", "orig", "transcript", "forced"}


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
        components = re.split(r"[\\/]+", written)
        if _ABSOLUTE_ON_WINDOWS.match(written):  # use its longest tail that exists in the folder
            attempts = [(self._folder, components[first:]) for first in range(1, len(components))]
        elif written.startswith(("/", "~/")):
            whole = Path(written).expanduser()  # tried as is, since its parents may be unlistable
            attempts = [(whole, []), (Path(components[0] + "/").expanduser(), components[1:])]
        else:
            attempts = [(self._folder, written.split("/")), (self._folder, components)]
        return next(filter(None, (self._follow(*attempt) for attempt in attempts)), None)

    def _follow(self, path: Path, components: list[str]) -> Path | None:
        for component in components:
            if path not in self._listings:
                self._listings[path] = defaultdict(list)
                for entry in entries(path) if os.path.isdir(path) else ():  # noqa: PTH112
                    self._listings[path][fold_name(entry.name)].append(entry.name)
            alike = self._listings[path].get(fold_name(component), [])
            path /= alike[0] if len(alike) == 1 else component
        # Path.is_file raises on a name that is too long.
        if not os.path.isfile(path):  # noqa: PTH113
            return None
        return path.parent.resolve() / path.name if ".." in path.parts else path


def files_beside(files: Iterable[Path], language: str = "") -> dict[Path, Path | None]:
    """Map each video among `files` to its transcript (`a.srt`, `a.mp4.srt`, `a.en.srt`) or None."""
    files = sorted(files)
    return {
        video: _choose(video, found, LANGUAGE_CODES.get(language, language))
        for video, found in candidates(files).items()
    }


def candidates(files: list[Path]) -> dict[Path, dict[Path, str]]:
    """Each video's transcripts in all languages, each with its language code if it has one."""
    videos = [each for each in files if is_video(each)]
    names = {(x.parent, fold_name(name)) for x in videos for name in (x.stem, x.name)}
    found: dict[tuple[Path, str], dict[Path, str]] = defaultdict(dict)
    for path in files:
        if path.suffix.lower() in TRANSCRIPTS:
            matches = (x for x in _possible_videos(path) if (path.parent, x[0]) in names)
            for name, code in matches:
                found[path.parent, name][path] = code
                break
    return {
        x: found[x.parent, fold_name(x.name)] or found[x.parent, fold_name(x.stem)] for x in videos
    }


def _possible_videos(path: Path) -> Iterator[tuple[str, str]]:
    """Yield (video name, language code) for each video that `path` may belong to, longest first."""
    name, code = fold_name(path.stem), ""
    yield name, code
    while True:
        rest, _, last = name.rpartition(".")
        tag = _TAG.fullmatch(last)
        if not rest or not (tag or last in LANGUAGE_CODES or last in _FLAGS):
            break
        if last not in _FLAGS:
            code = tag[1] if tag else last
            code = LANGUAGE_CODES.get(code, code)
        name = rest
        yield name, code
    suffixed = re.fullmatch(r"(.+)[ _-]([a-z]+)", name)  # as in talk_en.srt
    if suffixed and suffixed[2] in LANGUAGE_CODES and path.suffix.lower() in SUBTITLES:
        yield suffixed[1], LANGUAGE_CODES[suffixed[2]]


def _choose(video: Path, found: dict[Path, str], language: str) -> Path | None:
    def of(code: str) -> list[Path]:
        return [path for path in found if found[path] == code]

    if not (fitting := of(language) or of("")):
        names = ", ".join(each.name for each in found)
        if language and any(len(code) == 2 for code in found.values()):
            raise UserError(
                f"{video}: has no transcript in the language '{language}', only {names}; "
                "add one, or correct --language"
            )
        if len(set(found.values())) > 1:
            raise UserError(
                f"{video}: has transcripts in several languages ({names}); "
                "name the spoken one, as in --language en"
            )
        fitting = list(found)
    return min(
        fitting,
        key=lambda path: (
            ".forced." in path.name.lower(),  # these subtitle only foreign-language dialogue
            not path.name.startswith(video.stem),
            TRANSCRIPTS.index(path.suffix.lower()),
            len(path.name),
        ),
        default=None,
    )
