"""Checks that a command can write to its output folder (`--out`) without harming a user's files."""

from pathlib import Path

from avsr.errors import UserError

_BROWSER_FILES = ".DS_Store", "._", "Thumbs.db", "desktop.ini"


def check_outside(out: Path, source: Path) -> None:
    """Refuse an `out` that lies inside the input folder `source`."""
    if out.resolve().is_relative_to(source.resolve()):
        raise UserError(f"{out}: lies in {source}, which is only read; choose another --out")


def check_apart(out: Path, source: Path) -> None:
    """Refuse an `out` that lies inside the input folder `source`, or contains it."""
    check_outside(out, source)
    if source.resolve().is_relative_to(out.resolve()):
        raise UserError(f"{out}: holds {source}, which is only read; choose another --out")


def check_empty(out: Path, command: str) -> None:
    """Refuse an `out` that is not empty. Skip this if `out` is from an earlier run of `command`."""
    if out.exists() and not out.is_dir():
        raise UserError(f"{out}: is a file, which {command} did not make; give --out a folder")
    if others := contents(out):
        raise UserError(
            f"{out}: holds {min(others)}, which {command} did not make; move that away, or "
            "choose another --out"
        )


def contents(folder: Path) -> list[str]:
    """The names in `folder`, if it exists, apart from the files that file browsers create."""
    names = [each.name for each in folder.iterdir()] if folder.exists() else []
    return [name for name in names if not name.startswith(_BROWSER_FILES)]
