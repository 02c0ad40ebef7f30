"""Reading users' text files, and writing files atomically."""

import errno
import os
import re
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext, suppress
from pathlib import Path

from avsr.errors import UserError

_LARGEST_TEXT = 2**31  # bytes; the word timings of the largest corpora take a tenth of this
# A symbol between two letters shows that text in another encoding was decoded as Windows-1252.
_SYMBOL_IN_WORD = re.compile(r"[^\W\d_][\xa1-\xa9\xac\xaf-\xb3\xb6\xb8\xb9\xbc-\xbf][^\W\d_]")


def read_text(path: Path) -> str:
    """The text of a UTF-8, UTF-16 or Windows-1252 file, with plain line ends."""
    try:
        if path.stat().st_size > _LARGEST_TEXT:
            raise UserError(f"{path}: is over 2 GB, which is too large for text; check the path")
        data = path.read_bytes()
    except OSError as error:
        raise UserError(f"{path}: {error.strerror}; check the path") from None
    try:
        text = data.decode()
    except UnicodeDecodeError as error:
        text = _decode_windows_text(path, data, line=data.count(b"\n", 0, error.start) + 1)
    if "\0" in text:
        raise UserError(f"{path}: not text, or UTF-16 with no byte-order mark; save it as UTF-8")
    if "\r" in text:
        text = re.sub(r"\r\r?\n|\r", "\n", text)
    if text.startswith("\ufeff"):  # a later byte-order mark starts a concatenated file
        text = re.sub("(?<=[^\n\ufeff])\ufeff(?=[^\n])", "\n", text)
    return text.replace("\ufeff", "").rstrip("\x1a")  # DOS files end in Ctrl-Z


def _decode_windows_text(path: Path, data: bytes, line: int) -> str:
    """Decode UTF-16, UTF-32 or Windows-1252. Other code pages cannot be detected reliably."""
    from charset_normalizer import from_bytes

    match = from_bytes(data, cp_isolation=["utf_16", "utf_32", "cp1252"], threshold=0.5).best()
    if match is None or (match.encoding == "cp1252" and _SYMBOL_IN_WORD.search(str(match))):
        raise UserError(
            f"{path}:{line}: not UTF-8, UTF-16 or Windows-1252 text, or damaged; save it as UTF-8"
        )
    return str(match)


def write_text(path: Path, text: str) -> None:
    """Replace `path` atomically. A file that already holds `text` is left untouched."""
    data = text.encode()
    if not path.is_file() or path.read_bytes() != data:
        with replacing(path) as draft:
            draft.write_bytes(data)


@contextmanager
def replacing(target: Path) -> Iterator[Path]:
    """Yield a temporary path (the draft) beside `target`, and then rename it to `target`.

    The caller creates a file or folder at that path. A folder that is replaced is not deleted but
    moved to `displaced(target)`; `avsr.io.outputs.replacing_folder` also cleans that up.
    """
    draft, old = _draft(target), displaced(target)
    with writing(target):
        target.parent.mkdir(parents=True, exist_ok=True)
        finish_replacement(target)
        remove(draft)
        try:
            yield draft
            # Flush before renaming, or a power cut could leave an empty file under the new name.
            # Files inside another draft folder are flushed when that folder is renamed.
            if not any(folder.match(".*.draft*") for folder in target.parents):
                for path in [*draft.rglob("*"), draft]:
                    _flush(path)
            if draft.is_dir() and target.exists():
                target.rename(old)  # a rename cannot overwrite a folder that holds files
            else:
                draft.replace(target)
        finally:
            finish_replacement(target)
            remove(draft)
        if target.is_dir():
            _flush(target.parent)  # make the rename durable before the caller deletes the inputs


def finish_replacement(target: Path) -> None:
    """Finish a replacement of the folder `target` that was interrupted between its two renames."""
    if displaced(target).exists() and not target.exists():
        with suppress(FileNotFoundError):  # another process was quicker
            _draft(target).rename(target)


@contextmanager
def writing(path: Path) -> Iterator[None]:
    """Add `path` and advice to the error of a full disk, which by itself names no file."""
    try:
        yield
    except OSError as error:
        if error.errno not in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
            raise
        cause = f"{os.strerror(error.errno)}; make room and rerun, which keeps what is finished"
        raise OSError(error.errno, cause, str(path)) from None


def remove(path: Path) -> None:
    """Delete a temporary file or folder, if it exists. For results, use `io.outputs.discard`."""
    doomed = path.with_name(f".{path.name}.deleted")
    if doomed.exists():
        shutil.rmtree(doomed)
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path.rename(doomed))
    else:
        path.unlink(missing_ok=True)


def displaced(target: Path) -> Path:
    """The hidden path to which the old `target` is moved while it is being replaced."""
    return target.parent / f".{target.name}.old"


def _draft(target: Path) -> Path:
    return target.parent / f".{target.stem}.draft{target.suffix}"


def _flush(path: Path) -> None:
    # Some file systems cannot flush a folder.
    with suppress(OSError) if path.is_dir() else nullcontext():
        descriptor = os.open(path, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
