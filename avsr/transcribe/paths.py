"""Which files avsr transcribe reads, and where their results go."""

import re
from collections import Counter
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import NamedTuple

from avsr.data.noise import SOUND_SUFFIXES
from avsr.errors import UserError
from avsr.io.folders import VIDEO_EXTENSION, walk
from avsr.io.outputs import check_free

FORMATS = "txt", "json", "srt", "vtt", "ass", "rttm"
PREVIEW_ENDING = "preview.mp4"
_PREVIEW = re.compile(r"\.preview(\.partial\d*)?\.mp4$")


class Request(NamedTuple):
    """One input file, and the files to write for it."""

    video: Path
    out: Path | None = None  # None is standard output
    preview: Path | None = None  # the annotated video that `--preview` writes


def input_files(given: Sequence[Path]) -> dict[Path, Path]:
    """Map each input file to its name relative to the output folder. Folders are searched."""
    names: dict[Path, Path] = {}
    for each in given:
        if not each.is_dir():
            names[each] = Path(each.name)
            continue
        found = [
            Path(path)
            for _, path, _, ending in walk(each)
            if VIDEO_EXTENSION.fullmatch(ending) or f".{ending}" in SOUND_SUFFIXES
            if not _PREVIEW.search(path)
        ]
        if not found:
            raise UserError(f"{each}: holds no video or sound files; give another folder")
        names |= {path: path.relative_to(each) for path in sorted(found)}
    return names


def output_format(asked: str | None, out: Path | None, several: bool, default: str = "txt") -> str:
    """The format that `--format` or else the extension of `--out` names. They must agree."""
    ending = out.suffix[1:].lower() if out else ""
    if out and ending and _is_one_file(out, several):
        if asked is None and ending not in FORMATS:
            raise UserError(
                f"--out {out}: cannot write .{ending} files; end the name in one of "
                f"{', '.join(f'.{kind}' for kind in FORMATS)}, or give --format"
            )
        if asked not in (None, ending) and ending in FORMATS:
            raise UserError(f"--out {out}: its ending contradicts --format {asked}; change one")
    return asked or (ending if ending in FORMATS else default)


def output_paths(
    videos: dict[Path, Path], place: Path | None, ending: str, several: bool
) -> Sequence[Path | None]:
    """The output path of each of `videos`, which is a result of `input_files`.

    `place` is a file or a folder. If it is None, every path is None, for standard output.
    `ending` is the file extension, and `several` says that the user gave a folder or several files.
    """
    if place is None:
        return [None] * len(videos)
    if _is_one_file(place, several):
        return [place]
    stems = Counter(name.with_suffix("") for name in videos.values())
    names = (x if stems[x.with_suffix("")] > 1 else x.with_suffix("") for x in videos.values())
    paths = [place / f"{name}.{ending}" for name in names]
    for path, count in Counter(paths).items():
        if count > 1:
            raise UserError(f"{path}: two videos would be written here; rename one")
    return paths


def check_request(request: Request, inputs: Collection[Path], overwrite: bool) -> None:
    """Refuse an output that would replace an input, or any file without `overwrite`."""
    if request.preview and request.preview.suffix.lower() != ".mp4":
        raise UserError(f"--preview {request.preview}: give a name that ends in .mp4, or a folder")
    if request.preview and request.preview == request.out:
        raise UserError(f"{request.out}: is both --out and --preview; change one")
    for path in filter(None, (request.out, request.preview)):
        if path.exists() and any(each.exists() and path.samefile(each) for each in inputs):
            raise UserError(f"{path}: is one of the inputs; choose another name")
        if path.exists() and not path.is_file():
            raise UserError(f"{path}: is a folder or a device; choose another name")
        check_free(path, overwrite)


def _is_one_file(place: Path, several: bool) -> bool:
    return not (several or place.is_dir()) and (bool(place.suffix) or place.exists())
