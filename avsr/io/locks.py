"""Locks that keep two runs from writing to the same folder.

An `avsr` command locks its output folder while it works. A recipe (a Kaldi-style `run.sh`, whose
stages are such commands) holds a second lock throughout, so that no other run can begin between
two stages. The operating system releases both if the process is killed.
"""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from avsr.errors import UserError

_RECIPE_LOCK = ".run_lock"
_OWN_RECIPE = "AVSR_RECIPE_OUT"  # tells a command that the recipe in this folder started it


@contextmanager
def locked(folder: Path, beside: bool = False) -> Iterator[None]:
    """Lock `folder` against other runs.

    If the folder itself will be replaced, set `beside` to put the lock file next to it.
    """
    place = folder.resolve()
    with _holding(place.with_name(f".{place.name}.lock") if beside else folder / ".lock", folder):
        if (folder / _RECIPE_LOCK).exists() and os.environ.get(_OWN_RECIPE) != str(place):
            with _holding(folder / _RECIPE_LOCK, folder):
                pass  # taking the lock raises an error if another recipe is running here
        yield


@contextmanager
def locked_for_recipe(folder: Path) -> Iterator[dict[str, str]]:
    """Lock `folder` for a recipe. Commands run with the yielded environment may still use it."""
    with _holding(folder / _RECIPE_LOCK, folder):
        yield {_OWN_RECIPE: str(folder.resolve())}


@contextmanager
def _holding(lock_file: Path, folder: Path) -> Iterator[None]:
    from filelock import FileLock, Timeout

    lock_file.parent.mkdir(parents=True, exist_ok=True)
    try:
        held = FileLock(lock_file, blocking=False).acquire()
    except Timeout:
        raise UserError(f"{folder}: another run holds it; wait, or choose another --out") from None
    with held:
        yield
