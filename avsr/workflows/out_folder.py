"""Making sure that a command's `--out` holds nothing of the user's before it is replaced."""

from collections.abc import Set
from pathlib import Path

from avsr.errors import UserError

_LITTER = ".DS_Store", "._", "Thumbs.db", "desktop.ini"  # that a file browser leaves


def check_holds_only(out: Path, own: Set[str], command: str) -> None:
    held = {out.name} if out.is_file() else {each.name for each in out.glob("*")}
    if others := {name for name in held - own if not name.startswith(_LITTER)}:
        raise UserError(
            f"{out}: holds {min(others)}, which {command} did not make; move that away, or "
            "choose another --out"
        )
