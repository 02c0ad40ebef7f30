"""What makes a stage safe to repeat: fingerprints, results that appear whole, and a lock."""

import fcntl
import hashlib
import json
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from avsr.errors import UserError
from avsr.files import remove, settle, write_text
from avsr.io.out_folder import contents
from avsr.io.outputs import FINGERPRINT, replacing_folder

# A recipe locks this file from its first stage to its last, and tells its own commands so.
_RUN_LOCK, _RUN_HOLDS = ".run_lock", "AVSR_HOLDS"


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
    settle(folder)
    stamp = folder / FINGERPRINT
    return stamp.read_text() if stamp.is_file() else None


def write_stamp(folder: Path, stamp: str | None) -> None:
    """Mark a folder that is filled in place as finished or, with None, as unfinished."""
    if stamp is None:
        remove(folder / FINGERPRINT)
    else:
        write_text(folder / FINGERPRINT, stamp)


@contextmanager
def producing(folder: Path, stamp: str, keep_old: bool = False) -> Iterator[Path]:
    """Yield an empty folder that, once filled, becomes `folder` and carries `stamp`.

    With `keep_old`, as for a trained model, the earlier folder is kept under a dated name.
    """
    if stamp_of(folder) is None and contents(folder):
        raise UserError(f"{folder}: holds files that avsr did not make; choose another --out")
    with replacing_folder(folder, keep_old) as draft:
        yield draft
        write_stamp(draft, stamp)


@contextmanager
def locked(folder: Path, beside: bool = False) -> Iterator[None]:
    """Hold `folder` for this process. The lock goes with the process, however it ends.

    For a folder that is itself replaced, the lock file must lie `beside` it rather than in it.
    """
    from filelock import FileLock, Timeout

    place = folder.resolve()
    lock_file = place.with_name(f".{place.name}.lock") if beside else folder / ".lock"
    lock_file.parent.mkdir(parents=True, exist_ok=True)
    lock, recipe_lock = FileLock(lock_file, blocking=False), folder / _RUN_LOCK
    try:
        lock.acquire()
    except Timeout:
        raise _held(folder) from None
    try:
        if recipe_lock.exists() and os.environ.get(_RUN_HOLDS) != str(folder.resolve()):
            with recipe_lock.open("a") as file:
                lock_open_file(file.fileno(), folder)
        yield
    finally:
        lock.release()


def lock_open_file(descriptor: int, folder: Path) -> None:
    """The lock lasts while any process has this opening of the file, a parent shell included."""
    with suppress(OSError):  # a file system without flock is left with the lock of each stage
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise _held(folder) from None


def _held(folder: Path) -> UserError:
    return UserError(f"{folder}: another run holds it; wait, or choose another --out")
