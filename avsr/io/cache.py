"""Caching results in folders that are recomputed only when their inputs change.

A finished folder holds the fingerprint, a short hash, of the inputs that it was made from:

    statistics = cached(folder, version=1, inputs=[config, file_state(archive)])
    if not statistics.is_current:
        with statistics.writing() as draft:
            ...  # fill `draft`, which then becomes `folder`
"""

import hashlib
import json
import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from avsr.errors import UserError
from avsr.files import finish_replacement, remove, write_text
from avsr.io.out_folder import contents
from avsr.io.outputs import FINGERPRINT, replacing_folder


@dataclass(frozen=True)
class Cached:
    """A folder of results, and the fingerprint that it has when it is up to date."""

    folder: Path
    fingerprint: str

    @property
    def is_current(self) -> bool:
        return stored_fingerprint(self.folder) == self.fingerprint

    @contextmanager
    def writing(self, keep_old: bool = False) -> Iterator[Path]:
        """Yield an empty temporary folder that, once filled, replaces `folder` atomically.

        With `keep_old`, as for a trained model, the earlier folder is kept under a dated name.
        """
        if stored_fingerprint(self.folder) is None and contents(self.folder):
            raise UserError(
                f"{self.folder}: holds files that avsr did not make; choose another --out"
            )
        with replacing_folder(self.folder, keep_old) as draft:
            yield draft
            write_text(draft / FINGERPRINT, self.fingerprint)

    def mark_finished(self) -> None:
        """Mark a folder that was filled in place, and not through `writing`, as up to date."""
        write_text(self.folder / FINGERPRINT, self.fingerprint)


def cached(folder: Path, version: int, inputs: object) -> Cached:
    """The result in `folder` that is made from `inputs`.

    Increase `version` whenever a code change alters the result for the same inputs.
    """
    return Cached(folder, fingerprint(version, inputs))


def fingerprint(*inputs: object) -> str:
    """A short hash of the inputs as JSON. Other objects are first converted with `str`."""
    text = json.dumps(inputs, sort_keys=True, default=str)
    return hashlib.sha256(text.encode()).hexdigest()[:16]


def stored_fingerprint(folder: Path) -> str | None:
    """The fingerprint that `folder` was made with, or None if it is not finished."""
    finish_replacement(folder)
    file = folder / FINGERPRINT
    return file.read_text() if file.is_file() else None


def mark_unfinished(folder: Path) -> None:
    """Remove the folder's fingerprint. Call this before changing the folder in place."""
    remove(folder / FINGERPRINT)


def file_state(path: Path) -> tuple[int, int, bool] | None:
    """A file's size, modification time and readability, or None if it is missing.

    Fingerprints use this in place of the contents of a large file.
    """
    try:
        status = path.stat()
    except OSError:
        return None
    return status.st_size, status.st_mtime_ns, os.access(path, os.R_OK)


def user_cache(name: str) -> Path:
    """A folder for downloaded or converted models, under `AVSR_CACHE` or `~/.cache/avsr`.

    Where that cannot be written, as in a read-only container, a temporary folder is used.
    """
    home = os.environ.get("XDG_CACHE_HOME") or "~/.cache"
    folder = Path(os.environ.get("AVSR_CACHE") or Path(home, "avsr"), name).expanduser()
    with suppress(OSError):
        folder.mkdir(parents=True, exist_ok=True)
    return folder if os.access(folder, os.W_OK) else Path(_temporary_cache(name).name)


@cache
def _temporary_cache(name: str) -> "tempfile.TemporaryDirectory[str]":
    return tempfile.TemporaryDirectory(prefix=f"avsr_{name}_", ignore_cleanup_errors=True)
