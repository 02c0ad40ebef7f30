"""Reading the text files that users give, and writing results so that none is ever half there."""

import errno
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext, suppress
from pathlib import Path

from avsr.errors import UserError


def read_text(path: Path) -> str:
    """A UTF-8 file's text, without a byte-order mark and with plain line ends."""
    try:
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise UserError(f"{path}: not UTF-8 text; save it as UTF-8") from None
    except OSError as error:
        raise UserError(f"{path}: {error.strerror}; check the path") from None


def write_text(path: Path, text: str) -> None:
    """Replace `path` in one step. A file that already holds `text` is left untouched."""
    data = text.encode()
    if not path.is_file() or path.read_bytes() != data:
        with replacing(path) as draft:
            draft.write_bytes(data)


@contextmanager
def replacing(target: Path) -> Iterator[Path]:
    """Yield a free path beside `target`; the file or folder made there then takes its place."""
    draft, old = _beside(target)
    with writing(target):
        target.parent.mkdir(parents=True, exist_ok=True)
        settle(target)
        remove(old)
        remove(draft)
        try:
            yield draft
            # Or a power cut could leave the new name on an empty file.
            if not any(folder.match(".*.draft*") for folder in target.parents):  # flushed with it
                for path in [*draft.rglob("*"), draft]:
                    _flush(path)
            if draft.is_dir() and target.exists():
                target.rename(old)  # aside, since only an empty folder can be renamed over
            else:
                draft.replace(target)
        finally:
            settle(target)
            remove(draft)
        if target.is_dir():
            _flush(target.parent)  # before the caller deletes what it was made from
        remove(old)


def settle(target: Path) -> None:
    """Put a finished folder in place, if the one that it replaces has been moved aside."""
    draft, old = _beside(target)
    if old.exists() and not target.exists():
        with suppress(FileNotFoundError):  # another process was quicker
            draft.rename(target)


@contextmanager
def writing(path: Path) -> Iterator[None]:
    """Make the error of a full disk name `path`, which a failed write does not."""
    try:
        yield
    except OSError as error:
        if error.errno not in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
            raise
        cause = f"{os.strerror(error.errno)}; make room and rerun, which keeps what is finished"
        raise OSError(error.errno, cause, str(path)) from None


def remove(path: Path) -> None:
    """Delete a file or folder, if it exists. A folder is never left with half of its files."""
    doomed = path.with_name(f".{path.name}.deleted")
    if doomed.exists():
        shutil.rmtree(doomed)
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path.rename(doomed))
    else:
        path.unlink(missing_ok=True)


def _beside(target: Path) -> tuple[Path, Path]:
    folder = target.parent
    return folder / f".{target.stem}.draft{target.suffix}", folder / f".{target.name}.old"


def _flush(path: Path) -> None:
    # Some file systems cannot flush a folder.
    with suppress(OSError) if path.is_dir() else nullcontext():
        descriptor = os.open(path, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
