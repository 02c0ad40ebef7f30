"""Making sure that a command's `--out` can be written without harm to the user's files."""

from pathlib import Path

from avsr.errors import UserError

_LITTER = ".DS_Store", "._", "Thumbs.db", "desktop.ini"  # that a file browser leaves


def check_outside(out: Path, source: Path) -> None:
    if out.resolve().is_relative_to(source.resolve()):
        raise UserError(f"{out}: lies in {source}, which is only read; choose another --out")


def check_apart(out: Path, source: Path) -> None:
    check_outside(out, source)
    if source.resolve().is_relative_to(out.resolve()):
        raise UserError(f"{out}: holds {source}, which is only read; choose another --out")


def check_empty(out: Path, command: str) -> None:
    """Refuse an `out` that exists and holds anything, for a command that has not written there."""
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
    return [name for name in names if not name.startswith(_LITTER)]
