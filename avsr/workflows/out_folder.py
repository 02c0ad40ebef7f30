"""Making sure that a command's `--out` holds nothing of the user's before it is replaced."""

from collections.abc import Set
from pathlib import Path

from avsr.errors import UserError

_LITTER = ".DS_Store", "._", "Thumbs.db", "desktop.ini"  # that a file browser leaves


def check_holds_only(out: Path, own: Set[str], command: str) -> None:
    if out.exists() and not out.is_dir():
        raise UserError(f"{out}: is a file, which {command} did not make; give --out a folder")
    held = {each.name for each in out.iterdir()} if out.exists() else set()
    if others := {name for name in held - own if not name.startswith(_LITTER)}:
        raise UserError(
            f"{out}: holds {min(others)}, which {command} did not make; move that away, or "
            "choose another --out"
        )
