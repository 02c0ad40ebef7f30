"""Storing takes (recordings of a phrase), so that a personal vocabulary can be retrained later.

A vocabulary is the folder of a model that recognises one user's phrases. Its `takes.json` lists
only the takes' SHA-256 digests. Each take's mouth crops, phrase and file name are stored beside it,
in `NAME.private/takes/DIGEST.safetensors`. New takes are written before the vocabulary is saved and
removed takes are deleted afterwards, so an interrupted run never loses a listed take.
"""

import json
from collections.abc import Iterable, Set
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Self

import numpy as np
from pydantic import BaseModel, StringConstraints, ValidationError
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save

from avsr.errors import UserError
from avsr.files import read_text, remove, write_text
from avsr.personalise.enrolment.takes import Take
from avsr.personalise.private_records import private_folder, write_private

TAKE_LIST = "takes.json"
EMBEDDED_TAKES = "takes.safetensors"  # up to version 0.4, the vocabulary held all takes in this

_TAKES_FOLDER = "takes"

_Digest = Annotated[str, StringConstraints(pattern="^[0-9a-f]{64}$")]


class TakeList(BaseModel):
    """The contents of `takes.json`: the SHA-256 digests of the recordings."""

    learnt: list[_Digest] = []
    forgotten: list[_Digest] = []  # removed with --forget; later runs skip these recordings

    @classmethod
    def read(cls, vocabulary: Path) -> Self:
        path = vocabulary / TAKE_LIST
        try:
            if not path.exists():
                embedded = _read_file(vocabulary / EMBEDDED_TAKES)
                return cls(learnt=[take.digest for take in embedded])
            return cls.model_validate_json(read_text(path))
        except (ValidationError, SafetensorError, OSError, ValueError):
            raise UserError(
                f"{vocabulary}: its {TAKE_LIST} or {EMBEDDED_TAKES} is missing or damaged, so the "
                "phrases learnt before would be lost; restore it, or enrol every phrase into "
                "another --out"
            ) from None

    def write(self, vocabulary: Path) -> None:
        write_text(vocabulary / TAKE_LIST, self.model_dump_json(indent=1) + "\n")


def load_takes(vocabulary: Path) -> list[Take]:
    """The vocabulary's takes, without any whose file is missing or damaged."""
    if not (vocabulary / TAKE_LIST).exists():
        return _read_file(vocabulary / EMBEDDED_TAKES)
    takes = []
    for digest in TakeList.read(vocabulary).learnt:
        with suppress(SafetensorError, OSError, ValueError):
            takes += _read_file(private_folder(vocabulary) / _file_name(digest))
    return takes


def save_takes(takes: Iterable[Take], vocabulary: Path) -> None:
    """Write each take to the vocabulary's private folder, unless it is there already."""
    for take in takes:
        label = json.dumps([take.phrase, take.name])
        data = save({take.digest: np.ascontiguousarray(take.crops)}, {take.digest: label})
        path = private_folder(vocabulary) / _file_name(take.digest)
        if not path.is_file() or path.read_bytes() != data:
            write_private(vocabulary, _file_name(take.digest), data)


def unlisted_takes(vocabulary: Path, listed: Set[str]) -> list[Take]:
    """Takes that an interrupted run, or an earlier vocabulary of this name, left behind."""
    takes = []
    for path in sorted((private_folder(vocabulary) / _TAKES_FOLDER).glob("[!.]*.safetensors")):
        if path.stem not in listed:
            with suppress(SafetensorError, OSError, ValueError):
                takes += _read_file(path)
    return takes


def delete_takes(digests: Iterable[str], vocabulary: Path) -> None:
    """Delete these takes' files, and any half-written file of an interrupted run."""
    folder = private_folder(vocabulary)
    drafts = (folder / _TAKES_FOLDER).glob(".*.draft.safetensors")
    for path in [*drafts, *(folder / _file_name(digest) for digest in digests)]:
        remove(path)


def _file_name(digest: str) -> Path:
    return Path(_TAKES_FOLDER, f"{digest}.safetensors")


def _read_file(path: Path) -> list[Take]:
    takes = []
    with safe_open(path, "numpy") as file:
        for digest, label in (file.metadata() or {}).items():
            phrase, name = json.loads(label)
            takes.append(Take(phrase, name, digest, file.get_tensor(digest)))
    return takes
