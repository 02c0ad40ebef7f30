"""Resolves what a user gives as a model: a name of `avsr models`, a Whisper or a folder."""

import re
from difflib import get_close_matches
from os import PathLike, fspath
from pathlib import Path

from avsr.errors import UserError
from avsr.files import finish_replacement
from avsr.recognizers.named.cache import fetch
from avsr.recognizers.named.catalogue import named_models


def find_model(model: str | PathLike[str]) -> Path:
    """The model's folder, after any download, or else a Whisper's name on Hugging Face.

    A folder that holds a model hides a name. One that does not, such as a corpus `grid`, does not.
    """
    name, folder = fspath(model), Path(model)
    finish_replacement(folder)
    is_model = any((folder / each).is_file() for each in ("config.yaml", "config.json"))
    if not is_model and (named := named_models().get(name)):
        if named.availability == "import":
            raise UserError(
                f"{name}: cannot be downloaded, since no checksum is known; get its files from "
                f"{named.source}, and run avsr import-checkpoint with --like {name}"
            )
        fetch(named)
        return named.folder
    if not folder.exists() and (near := _nearest_name(name)):
        raise UserError(f"{name}: no such model or folder; did you mean '{near}'?")
    return folder


def _nearest_name(name: str) -> str | None:
    if re.fullmatch(r"whisper-[\w.-]+", name):
        return f"openai/{name}"
    return next(iter(get_close_matches(name.lower(), named_models(), n=1, cutoff=0.8)), None)
