"""Replacing and deleting results without destroying anything that a user would miss.

Each folder of results lists the files that avsr wrote there, with their checksums. Only those
files are ever deleted, and only while they are unchanged. A user's own files stay in place, and
an edited file or a trained model that would be overwritten is renamed with the date and time.
A new folder is written at a hidden temporary path (`draft`). The old one is first moved to another
hidden path (`displaced`), and `finish_replacement` completes a replacement that was interrupted.
"""

import json
import os
import re
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from datetime import datetime
from itertools import count
from pathlib import Path

from avsr.console import log
from avsr.errors import UserError
from avsr.files import displaced, finish_replacement, remove, replacing, write_text

FINGERPRINT = ".fingerprint"  # the file that marks a folder as finished

_CHECKSUMS = ".checksums"
# Releases up to 0.4.0 kept no checksums. These are the names of their feature and decoding files.
_UNLISTED_FILES = re.compile(
    r"(mouth|found|landmarks|anchors|points|audio)\.(ark|scp)|utt2num_frames|failed|warnings"
    r"|text|ctm|nbest|decoding\.json|\.basis"
)


def check_free(path: Path, overwrite: bool) -> None:
    """Refuse to write over an existing file unless the user asked for that."""
    if os.path.lexists(path) and not overwrite:
        raise UserError(f"{path}: exists; choose another --out, or add --overwrite")


@contextmanager
def replacing_folder(folder: Path, keep_old: bool = False) -> Iterator[Path]:
    """Yield an empty folder that, once filled, replaces `folder` atomically.

    With `keep_old`, the earlier folder is kept whole under a dated name. Otherwise the user's own
    files move to the new folder.
    """
    folder = _through_link(folder)
    finish_replacement(folder)
    _clear_displaced(folder, keep_old)  # left by a run that was killed
    with replacing(folder) as draft:
        draft.mkdir()
        yield draft
        (draft / _CHECKSUMS).unlink(missing_ok=True)  # it may have been copied with other files
        claim_files(draft, [each.name for each in draft.iterdir()])
    _clear_displaced(folder, keep_old)


def claim_files(folder: Path, names: Iterable[str]) -> None:
    """Record the checksums of these files and sub-folders, unless `folder` already has a record."""
    if not (folder / _CHECKSUMS).exists():
        tops = [folder / name for name in names if (folder / name).exists()]
        entries = sorted(path for top in tops for path in (top, *top.rglob("*")))
        checksums = {each.relative_to(folder).as_posix(): _checksum(each) for each in entries}
        write_text(folder / _CHECKSUMS, json.dumps(checksums, indent=0))


def discard(folder: Path) -> None:
    """Delete a folder of results that is out of date, apart from files that avsr did not write."""
    if folder.match(".*.draft*"):
        remove(folder)
        return
    folder = _through_link(folder)
    finish_replacement(folder)
    _clear_displaced(folder, keep_old=False)
    if (folder / _CHECKSUMS).exists() or (folder / FINGERPRINT).exists():
        folder.rename(displaced(folder))  # so a partly deleted folder never looks finished
        _clear_displaced(folder, keep_old=False)


def discard_file(path: Path) -> None:
    """Delete one file that avsr wrote, and its folder if that holds nothing else."""
    path.unlink(missing_ok=True)
    with suppress(OSError):
        path.parent.rmdir()


def set_aside(path: Path, name: Path | None = None) -> Path:
    """Rename `path` to `name` (by default its own) followed by the date; return the new path."""
    return path.rename(dated_path(name or path, path.is_dir()))


def dated_path(path: Path, is_folder: bool) -> Path:
    """An unused path that is `path` with the date and time added, before a file's extension."""
    stem, suffix = (path.name, "") if is_folder else (path.stem, path.suffix)
    dated = f"{stem}.{datetime.now():%Y-%m-%d_%H%M%S}"
    choices = (path.with_name(f"{dated}{f'_{n}' * (n > 1)}{suffix}") for n in count(1))
    return next(each for each in choices if not os.path.lexists(each))


def _through_link(folder: Path) -> Path:
    """Resolve a linked folder, so that its target is replaced and the link keeps working."""
    return folder.resolve() if folder.is_symlink() or not folder.name else folder


def _clear_displaced(folder: Path, keep_old: bool) -> None:
    """Keep or delete the earlier contents of `folder`. This is safe to repeat if interrupted."""
    old = displaced(folder)
    if not old.exists():
        return
    if not keep_old:
        _delete_own_files(old, folder)
    if not any(old.iterdir()):
        old.rmdir()
    elif keep_old:
        log.warning("%s: the earlier one is kept in %s", folder, set_aside(old, folder))
    else:
        kept = set_aside(old, folder)
        log.warning("%s: files that were added or edited there are kept in %s", folder, kept)


def _delete_own_files(old: Path, new: Path) -> None:
    """Move the user's files from `old` to `new` where they fit, and delete those of avsr."""
    entries = sorted(old.rglob("*"))
    if (old / _CHECKSUMS).exists():
        written = json.loads((old / _CHECKSUMS).read_text())
        for path in entries:
            name = path.relative_to(old).as_posix()
            if name not in written and new.exists() and not os.path.lexists(new / name):
                with suppress(OSError):  # it has moved with its folder, or has no place there
                    (new / name).parent.mkdir(parents=True, exist_ok=True)
                    path.rename(new / name)
    else:
        written = _written_without_checksums(old, new, entries)
    for name, checksum in sorted(written.items(), reverse=True):  # folders after their files
        with suppress(OSError):  # it is gone already, or is a folder that holds the user's files
            if _checksum(path := old / name) == checksum:
                path.rmdir() if path.is_dir() else path.unlink()
    (old / FINGERPRINT).unlink(missing_ok=True)
    (old / _CHECKSUMS).unlink(missing_ok=True)


def _written_without_checksums(old: Path, new: Path, entries: list[Path]) -> dict[str, int | None]:
    """The checksums of avsr's files in a folder of release 0.4.0 or earlier, which has no list.

    Those releases wrote the fingerprint last. A file counts as avsr's if it has not changed since
    then, and either has been written again in `new` or has a name that avsr uses. Times alone do
    not suffice, since copying a folder resets them.
    """
    if not (old / FINGERPRINT).exists():
        return {}
    finished = (old / FINGERPRINT).stat()

    def is_own(path: Path) -> bool:
        if path.is_dir():  # it is removed only once it is empty
            return True
        status = path.lstat()
        if status.st_ctime_ns > finished.st_ctime_ns or status.st_mtime_ns > finished.st_mtime_ns:
            return False
        if new.exists():
            return (new / path.relative_to(old)).exists()
        return _UNLISTED_FILES.fullmatch(path.name) is not None

    return {path.relative_to(old).as_posix(): _checksum(path) for path in filter(is_own, entries)}


def _checksum(path: Path) -> int | None:
    """The CRC-32 of a file; None for a folder."""
    if path.is_dir():
        return None
    checksum = 0
    with path.open("rb") as file:
        while block := file.read(2**20):
            checksum = zlib.crc32(block, checksum)
    return checksum
