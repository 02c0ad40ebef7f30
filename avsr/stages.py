"""What makes a stage safe to repeat: fingerprints, results that appear whole, and a lock."""

import hashlib
import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from avsr.errors import UserError
from avsr.files import remove, replacing, write_text

_STAMP = ".fingerprint"


def fingerprint(*inputs: object) -> str:
    """A short digest of values that JSON can hold (paths count as their names)."""
    text = json.dumps(inputs, sort_keys=True, default=str)
    return hashlib.sha256(text.encode()).hexdigest()[:16]


def file_state(path: Path) -> tuple[int, int, bool] | None:
    """Size, change time and readability, which stand in for a large file; None if it is missing."""
    try:
        status = path.stat()
    except OSError:
        return None
    return status.st_size, status.st_mtime_ns, os.access(path, os.R_OK)


def stamp_of(folder: Path) -> str | None:
    """The fingerprint that `folder` was made with; None if no stage has finished it."""
    stamp = folder / _STAMP
    return stamp.read_text() if stamp.is_file() else None


def write_stamp(folder: Path, stamp: str | None) -> None:
    """Mark a folder that is filled in place as finished or, with None, as unfinished."""
    if stamp is None:
        remove(folder / _STAMP)
    else:
        write_text(folder / _STAMP, stamp)


@contextmanager
def producing(folder: Path, stamp: str) -> Iterator[Path]:
    """Yield an empty folder that, once filled, becomes `folder` and carries `stamp`."""
    if folder.exists() and stamp_of(folder) is None and any(folder.iterdir()):
        raise UserError(f"{folder}: holds files that avsr did not make; choose another --out")
    with replacing(folder) as draft:
        draft.mkdir()
        yield draft
        write_stamp(draft, stamp)


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Hold `folder` for this process. The lock goes with the process, however it ends."""
    from filelock import FileLock, Timeout

    folder.mkdir(parents=True, exist_ok=True)
    lock = FileLock(folder / ".lock", blocking=False)
    try:
        lock.acquire()
    except Timeout:
        raise UserError(f"{folder}: another run holds it; wait, or choose another --out") from None
    try:
        yield
    finally:
        lock.release()
