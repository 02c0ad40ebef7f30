"""Keeping a user's transcripts and mouth crops beside their model, so that it can be shared."""

from contextlib import suppress
from pathlib import Path

from avsr.files import replacing


def private_folder(model: Path) -> Path:
    """`my_voice.private` for the model `my_voice`."""
    model = model.resolve()
    return model.with_name(f"{model.name}.private")


def write_private(model: Path, name: str | Path, data: bytes) -> None:
    """Write a file in the model's private folder. Only their owner can read either."""
    folder = private_folder(model)
    folder.mkdir(0o700, parents=True, exist_ok=True)
    if folder.stat().st_mode & 0o077:  # as after it was copied or unpacked
        with suppress(PermissionError):  # the file system has no modes, as on a memory card
            folder.chmod(0o700)
    (folder / name).parent.mkdir(0o700, parents=True, exist_ok=True)
    with replacing(folder / name) as draft:
        draft.touch(0o600)
        draft.write_bytes(data)
