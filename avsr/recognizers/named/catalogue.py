"""The models that have names, from `catalogue.yaml` and from a user's file in `AVSR_MODELS`."""

import os
from functools import cache
from pathlib import Path
from typing import Annotated, Literal

from pydantic import Field, PositiveFloat

from avsr.config import Section, read_yaml, validate
from avsr.data.streams import View
from avsr.errors import UserError
from avsr.io.cache import user_cache
from avsr.search.config import SearchConfig

LIP_READER = "auto-avsr"  # the model to suggest for a silent video of any English speech

_INCLUDED = Path(__file__).parents[1] / "included"

# What a file is for: the network's weights and settings, its tokens, and its language model's.
Role = Literal["weights", "settings", "tokens", "lm", "lm_settings"]


class PinnedFile(Section):
    """A published file. Only a copy with this checksum is ever opened."""

    url: Annotated[str, Field(pattern=r"^https?://.+/\w[\w.-]*$")]
    sha256: Annotated[str, Field(pattern=r"^[0-9a-f]{64}$")]
    megabytes: PositiveFloat


class NamedModel(Section):
    """An entry of the catalogue. One with no `files` is included, or can only be imported."""

    name: Annotated[str, Field(pattern=r"^\w[\w.-]*$")]
    description: str
    streams: list[View]
    language: str
    licence: str
    source: str  # whose copy of the weights it is, or where to get one
    score: str | None = None  # as its authors published it
    megabytes: PositiveFloat | None = None  # of a model with no `files`
    search: SearchConfig = SearchConfig()  # the settings of the published score
    files: dict[Role, PinnedFile] = Field({})

    @property
    def availability(self) -> Literal["included", "download", "import"]:
        if self.files:
            return "download"
        return "included" if (_INCLUDED / self.name).is_dir() else "import"

    @property
    def size(self) -> float | None:
        """The megabytes of its files."""
        return sum(file.megabytes for file in self.files.values()) or self.megabytes

    @property
    def folder(self) -> Path:
        """Where its saved model is, or will be after the download."""
        return (user_cache("models").absolute() if self.files else _INCLUDED) / self.name


def named_models() -> dict[str, NamedModel]:
    """Every model that has a name. An entry of the user's replaces a shipped one of that name."""
    own = os.environ.get("AVSR_MODELS")
    return _shipped() | (_read(Path(own).expanduser()) if own else {})


@cache
def _shipped() -> dict[str, NamedModel]:
    return _read(Path(__file__).with_name("catalogue.yaml"))


def _read(path: Path) -> dict[str, NamedModel]:
    models = {}
    for name, entry in read_yaml(path).items():
        values = entry | {"name": name} if isinstance(entry, dict) else entry
        models[name] = model = validate(NamedModel, values, path, f"{name}.")
        if model.files and "weights" not in model.files:
            raise UserError(f"{path}: {name}.files has no 'weights'; add the checkpoint")
    return models
