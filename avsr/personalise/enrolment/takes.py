"""Reading the input of `avsr enrol`: finding each phrase's videos, and cropping the mouths."""

import unicodedata
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

from avsr.clock import FPS
from avsr.console import log
from avsr.corpora.grouped import map_grouped
from avsr.errors import UserError
from avsr.face.clip import read_mouths
from avsr.face.spec import CropSpec
from avsr.io.folders import VIDEO_EXTENSION, content_digest, entries, is_folder, walk, warn_of
from avsr.media.source import FileSource
from avsr.recognizers.enrolled.motion import fill_missing_frames

_LONGEST_SECONDS = 30


class Take(NamedTuple):
    """One recording of a phrase, as mouth crops of shape (frames, height, width)."""

    phrase: str
    name: str  # the phrase and the file name, for messages
    digest: str  # SHA-256 of its file, so that duplicate recordings are used only once
    crops: np.ndarray


Recordings = dict[str, tuple[str, Path]]  # each video's phrase and path, by its digest


def take_name(phrase: str, path: Path) -> str:
    """The name of a take in messages, such as `water/1.mov`."""
    return f"{phrase}/{path.name}".encode(errors="replace").decode()


def find_recordings(folder: Path) -> Recordings:
    """List the videos in `folder`, which has one sub-folder for each phrase."""
    layout = "give a folder with one sub-folder of videos for each phrase, named as the phrase"
    if not folder.is_dir():
        raise UserError(f"{folder}: not a folder; {layout}")
    found: Recordings = {}
    ignored = [each.path for each in entries(folder) if not is_folder(each)]
    for entry in filter(is_folder, entries(folder)):
        phrase, files = _phrase(Path(entry.path)), list(walk(Path(entry.path)))
        videos = [Path(path) for _, path, _, kind in files if VIDEO_EXTENSION.fullmatch(kind)]
        ignored += [path for _, path, _, kind in files if not VIDEO_EXTENSION.fullmatch(kind)]
        if not videos:
            log.warning("%s: holds no video, so nothing is learnt from it", entry.path)
        for path in videos:
            other, copy = found.setdefault(content_digest(path), (phrase, path))
            if other != phrase and path.stat().st_size:
                raise UserError(f"{path}: is the same recording as {copy}; remove the wrong one")
    if not found:
        raise UserError(f"{folder}: has no sub-folder with a video; {layout}")
    warn_of("files are not videos in a phrase's folder, and are left out", ignored)
    return found


def _phrase(folder: Path) -> str:
    phrase = " ".join(unicodedata.normalize("NFC", folder.name).split())
    if not phrase or any(unicodedata.category(each) in ("Cs", "Cc") for each in phrase):
        raise UserError(f"{str(folder)!a}: its name is not readable text; rename it")
    return phrase


def read_takes(recordings: Recordings, spec: CropSpec, workers: int | None) -> list[Take]:
    """Crop the mouth in each recording. One that cannot be used is left out, with a warning."""
    jobs = list(recordings.items())
    found = map_grouped("finding the lips", partial(_read, spec), jobs, 1, workers)
    for _, warnings in found:
        for warning in warnings:
            log.warning("%s", warning)
    return [take for take, _ in found if take]


def _read(spec: CropSpec, job: tuple[str, tuple[str, Path]]) -> tuple[Take | None, list[str]]:
    digest, (phrase, path) = job
    try:
        _check_length(path, FileSource(path).seconds)
        mouths = read_mouths(path, spec)
        _check_length(path, len(mouths.found) / FPS)
    except UserError as error:
        return None, [f"{error} (left out)"]
    if not mouths.found.any():
        return None, [f"{path}: shows no face; record it again, lit and from the front (left out)"]
    crops = fill_missing_frames(mouths.mouth, mouths.found)
    return Take(phrase, take_name(phrase, path), digest, crops), mouths.warnings


def _check_length(path: Path, seconds: float) -> None:
    if seconds > _LONGEST_SECONDS:
        raise UserError(
            f"{path}: lasts {seconds:.0f} s, and a take may last {_LONGEST_SECONDS}; "
            "record each take as its own file"
        )
