"""Fingerprints, atomic result folders and locks, which make a stage safe to run again.

A folder's "stamp" is the fingerprint of the inputs that it was made from. A stage skips a folder
whose stamp matches its present inputs, and otherwise makes the folder again.
"""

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

# run.sh locks this file for a whole run, and sets this variable so that its own commands may pass.
_RUN_LOCK, _RUN_HOLDS = ".run_lock", "AVSR_HOLDS"


def fingerprint(*inputs: object) -> str:
    """A short hash of the inputs as JSON. Other values, such as paths, are converted to text."""
    text = json.dumps(inputs, sort_keys=True, default=str)
    return hashlib.sha256(text.encode()).hexdigest()[:16]


def file_state(path: Path) -> tuple[int, int, bool] | None:
    """A file's size, modification time and readability, or None if it is missing.

    Fingerprints use this in place of the contents of a large file.
    """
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
    """Lock `folder` against other runs. The lock is released even if the process is killed.

    If the folder itself will be replaced, set `beside` to put the lock file next to it.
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
    """Lock an open file until every process that shares the descriptor has closed it.

    run.sh opens the file and passes it to `avsr hold`, so the lock lasts as long as the script.
    """
    with suppress(OSError):  # without flock, only the lock of each stage applies
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise _held(folder) from None


def _held(folder: Path) -> UserError:
    return UserError(f"{folder}: another run holds it; wait, or choose another --out")
