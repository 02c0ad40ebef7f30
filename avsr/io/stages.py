"""The former home of `avsr.io.cache` and `avsr.io.locks`, until its callers have moved."""
# ruff: noqa

from pathlib import Path
from typing import Any

from avsr.io import locks
from avsr.io.cache import Cached, file_state, fingerprint, mark_unfinished, stored_fingerprint
from avsr.io.locks import *

stamp_of = stored_fingerprint


def write_stamp(folder: Path, stamp: str | None) -> None:
    Cached(folder, stamp).mark_finished() if stamp else mark_unfinished(folder)


def producing(folder: Path, stamp: str, keep_old: bool = False) -> Any:
    return Cached(folder, stamp).writing(keep_old)
