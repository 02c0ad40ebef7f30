"""Reading the text files that users give, and writing results so that none is ever half there."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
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
    target.parent.mkdir(parents=True, exist_ok=True)
    draft = target.with_name(f".{target.stem}.draft{target.suffix}")
    old = target.with_name(f".{target.name}.old")
    remove(draft)
    remove(old)
    try:
        yield draft
        if draft.is_dir() and target.exists():
            target.rename(old)  # aside, since a folder is not deleted in one step
        draft.replace(target)
        remove(old)
    finally:
        remove(draft)


def remove(path: Path) -> None:
    """Delete a file or folder, if it exists."""
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)
