"""Locks that keep two runs from writing to the same folder."""

import fcntl
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from avsr.errors import UserError

# run.sh locks this file for a whole run, and sets this variable so that its own commands may pass.
_RUN_LOCK, _RUN_HOLDS = ".run_lock", "AVSR_HOLDS"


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
